package system

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type systemdTask struct {
	Name         string `arg:"name" alias:"service,unit" help:"The unit. With no suffix, a service."`
	State        string `arg:"state" choices:"started,stopped,restarted,reloaded" help:"restarted and reloaded always change, and start a stopped unit."`
	Enabled      *bool  `arg:"enabled" help:"Whether it starts at boot."`
	Masked       *bool  `arg:"masked" help:"Whether it is barred from starting."`
	DaemonReload bool   `arg:"daemon_reload" alias:"daemon-reload" help:"Have systemd read its unit files again first. This alone is no change."`
	DaemonReexec bool   `arg:"daemon_reexec" alias:"daemon-reexec" help:"Have systemd execute itself again first."`
	Force        bool   `arg:"force" help:"Replace links that are in the way."`
	NoBlock      bool   `arg:"no_block" help:"Don't wait for the unit to start or stop."`
	Scope        string `arg:"scope" choices:"system,user" default:"system" help:"The service manager: the system's, or the user's own."`
}

type unitResult struct {
	Name    string            `json:"name"`
	Changed bool              `json:"changed"`
	Status  map[string]string `json:"status"`
	State   string            `json:"state,omitempty"`
	Enabled *bool             `json:"enabled,omitempty"`
}

// systemctlPrelude lets systemctl --user find its manager after sudo.
const systemctlPrelude = `command -v systemctl >/dev/null ||
	{ echo 'the host has no systemctl, and only systemd is supported' >&2; exit 1; }
[ "$1" != --user ] || export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}"
`

// unitScript asks is-enabled too: it knows of SysV scripts and of templates, which show does not.
const unitScript = systemctlPrelude + `case $2 in *@ | *@.*) ;; *) systemctl "$1" show -- "$2" || exit ;; esac
echo "is-enabled=$(systemctl "$1" is-enabled -- "$2" 2>/dev/null | tail -n 1)"`

func (t *systemdTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if err := t.check(); err != nil {
		return tasks.Plan{}, err
	}
	result := &unitResult{Name: t.Name, Status: map[string]string{}, Enabled: t.Enabled, State: t.State}
	if t.State != "" && t.State != "stopped" {
		result.State = "started"
	}
	plan := tasks.Plan{Output: result}
	for _, refresh := range []struct {
		wanted bool
		verb   string
	}{{t.DaemonReload, "daemon-reload"}, {t.DaemonReexec, "daemon-reexec"}} {
		if refresh.wanted {
			change := hostcmd.Change("systemctl "+refresh.verb, t.systemctl(refresh.verb))
			change.Opaque = true
			plan.Changes = append(plan.Changes, change)
		}
	}
	if t.Name == "" {
		return plan, nil
	}
	output, err := hostcmd.Check(ctx, host.Probe, "looking at the unit "+t.Name,
		hostcmd.AdminScript(unitScript, "--"+t.Scope, t.Name))
	if err != nil {
		return tasks.Plan{}, err
	}
	result.Status = hostcmd.Assignments(output)
	verbs, err := t.verbs(result.Status, len(plan.Changes) > 0)
	delete(result.Status, "is-enabled")
	for _, verb := range verbs {
		plan.Changes = append(plan.Changes, t.change(verb, result))
	}
	return plan, err
}

func (t *systemdTask) check() error {
	actsOnUnit := t.State != "" || t.Enabled != nil || t.Masked != nil
	switch {
	case !actsOnUnit && !t.DaemonReload && !t.DaemonReexec && t.Name == "":
		return errors.New("one of name, daemon_reload or daemon_reexec is required")
	case actsOnUnit && t.Name == "":
		return errors.New("name is required with state, enabled or masked")
	case strings.ContainsAny(t.Name, "*?[\n"):
		return fmt.Errorf("%q is a pattern; name one unit, and use a loop for several", t.Name)
	}
	return nil
}

// verbs returns what systemctl has to do. A reload may yet reveal a unit that is unknown now.
func (t *systemdTask) verbs(status map[string]string, reloading bool) ([]string, error) {
	var verbs []string
	enablement := status["is-enabled"]
	masked := status["LoadState"] == "masked" || strings.HasPrefix(enablement, "masked")
	if t.Masked != nil && *t.Masked != masked {
		verbs = append(verbs, map[bool]string{true: "mask", false: "unmask"}[*t.Masked])
	}
	running := slices.Contains([]string{"active", "activating", "reloading"}, status["ActiveState"])
	missing := status["LoadState"] == "not-found" && (enablement == "" || enablement == "not-found") && !running
	if missing && (t.State != "" || t.Enabled != nil) && !slices.Contains(verbs, "mask") {
		if !reloading || t.State == "stopped" || t.State == "" && !*t.Enabled {
			//nolint:staticcheck // playbooks test for Ansible's words
			return nil, fmt.Errorf("Could not find the requested service %s: host", t.Name)
		}
	}
	// Units such as static ones can be neither enabled nor disabled.
	switchable := !slices.Contains([]string{"static", "generated", "transient"}, enablement)
	enabled := enablement == "enabled" || enablement == "alias" && status["UnitFileState"] == "enabled"
	if t.Enabled != nil && switchable && *t.Enabled != enabled {
		verbs = append(verbs, map[bool]string{true: "enable", false: "disable"}[*t.Enabled])
	}
	switch {
	case t.State == "stopped" && (running || status["ActiveState"] == "deactivating"):
		verbs = append(verbs, "stop")
	case t.State == "" || t.State == "stopped":
	case !running:
		verbs = append(verbs, "start")
	case t.State != "started":
		verbs = append(verbs, strings.TrimSuffix(t.State, "ed"))
	}
	return verbs, nil
}

func (t *systemdTask) systemctl(args ...string) tasks.Command {
	return hostcmd.AdminScript(systemctlPrelude+`exec systemctl "$@"`, append([]string{"--" + t.Scope}, args...)...)
}

func (t *systemdTask) change(verb string, result *unitResult) tasks.Change {
	args := []string{verb}
	if t.NoBlock {
		args = append(args, "--no-block")
	}
	if t.Force {
		args = append(args, "--force")
	}
	command := t.systemctl(append(args, "--", t.Name)...)
	command.Repeatable = verb != "restart" && verb != "reload"
	summary := verb + " " + t.Name
	return tasks.Change{Summary: summary, Apply: func(ctx context.Context, host tasks.Writer) error {
		output, err := host.Run(ctx, command)
		if err != nil || output.ExitCode == 0 {
			result.Changed = result.Changed || err == nil
			return err
		}
		failed := failure.New(failure.TaskFailed, summary+": "+hostcmd.Cause(output), "")
		journal := hostcmd.Admin("journalctl", "--quiet", "--no-pager", "--output=cat", "--lines=15", "--unit="+t.Name)
		if log, err := hostcmd.Check(ctx, host.Probe, "reading the journal", journal); err == nil && log != "" {
			failed.Evidence = map[string]string{"journal": strings.TrimSpace(log)}
		}
		return failed
	}}
}
