package machine

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/installer/installer/internal/remote/hostshell"
	"github.com/installer/installer/tasks"
)

// Unit is the state of the kubelet's systemd unit.
type Unit struct {
	Load, Active, Sub, File string
	// Invocation identifies one start of it.
	Invocation string
	// PID is its main process, or "0".
	PID, ExitStatus string
	// Job is what systemd has queued for it: "" or "0" for nothing.
	Job string
	// Started is when Start began that invocation, by the machine's clock, in whole seconds.
	Started time.Time
}

func parseUnit(text string) Unit {
	var unit Unit
	var started string
	fields := map[string]*string{
		"LoadState": &unit.Load, "ActiveState": &unit.Active, "SubState": &unit.Sub, "UnitFileState": &unit.File,
		"InvocationID": &unit.Invocation, "ExecMainStatus": &unit.ExitStatus, "MainPID": &unit.PID, "Job": &unit.Job, "Started": &started,
	}
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); fields[name] != nil {
			*fields[name] = value
		}
	}
	if seconds, err := strconv.ParseInt(started, 10, 64); err == nil {
		unit.Started = time.Unix(seconds, 0)
	}
	return unit
}

// Running reports whether the kubelet's process is up, or on its way up.
func (u Unit) Running() bool {
	queued := u.Active == "inactive" && u.Job != "" && u.Job != "0" // as at boot, behind its runtime
	return queued || u.Active == "active" || u.Active == "reloading" || u.Active == "activating" && !strings.HasPrefix(u.Sub, "auto-restart")
}

// Disabled reports whether the unit could start at boot, and will not.
func (u Unit) Disabled() bool { return u.File == "disabled" || u.File == "enabled-runtime" }

func (u Unit) String() string {
	state := fmt.Sprintf("%s (%s)", u.Active, u.Sub)
	if !u.Running() {
		state += ", exit status " + u.ExitStatus
	}
	return state
}

// KubeletUnit reads the unit's state.
func KubeletUnit(ctx context.Context, host tasks.Host) (Unit, error) {
	output, err := host.Probe(ctx, tasks.Command{Args: []string{"systemctl", "show", "kubelet", "-p", "LoadState,ActiveState,SubState,InvocationID,MainPID,Job,ExecMainStatus"}})
	if err == nil && output.ExitCode != 0 {
		err = fmt.Errorf("cannot read the kubelet's state: %s", complaint(output))
	}
	return parseUnit(string(output.Stdout)), err
}

// StillRuns reports whether an invocation of the kubelet is sure to be running, at a fraction of
// KubeletUnit's cost to the host.
func StillRuns(ctx context.Context, host tasks.Host, unit Unit) (bool, error) {
	if unit.PID == "" || unit.PID == "0" {
		return false, nil
	}
	output, err := host.Probe(hostshell.Direct(ctx), tasks.Command{Args: []string{"grep", "-qsx", "kubelet", "/proc/" + unit.PID + "/comm"}})
	return err == nil && output.ExitCode == 0, err
}

// Start enables and restarts the kubelet. lastHeartbeat is that of its Node, if it has one.
func Start(ctx context.Context, host tasks.Writer, lastHeartbeat time.Time) (Unit, error) {
	output, err := run(hostshell.Direct(ctx), host, "start the kubelet", "start", strconv.FormatInt(max(lastHeartbeat.Unix(), 0), 10))
	return parseUnit(output), err
}

// Enable has the kubelet start at boot.
func Enable(ctx context.Context, host tasks.Writer) error {
	return command(ctx, host, "enable the kubelet", "systemctl", "enable", "--quiet", "kubelet")
}

func command(ctx context.Context, host tasks.Writer, doing string, args ...string) error {
	output, err := host.Run(hostshell.Direct(ctx), tasks.Command{Args: args, Repeatable: true})
	if err == nil && output.ExitCode != 0 {
		err = fmt.Errorf("cannot %s: %s", doing, complaint(output))
	}
	return err
}

// Journal is what one invocation of the kubelet logged that is worth showing.
type Journal struct {
	// Fatal is why it exited, and LastError its last complaint. Either may be "".
	Fatal, LastError string
}

// ReadJournal reads an invocation's log, or with no invocation the unit's. It is evidence, so what
// can't be read is left out.
func ReadJournal(ctx context.Context, host tasks.Host, invocation string) Journal {
	// A process that exits at once is gone before journald can tag its lines with the invocation.
	output, _ := host.Probe(ctx, tasks.Script(`
		lines() { journalctl --quiet --no-pager --output cat --lines 200 "$@" | grep .; }
		journalctl --sync 2>/dev/null
		{ [ -n "$1" ] && lines "_SYSTEMD_INVOCATION_ID=$1"; } || lines --unit kubelet --since -2min`, invocation))
	return parseJournal(string(output.Stdout))
}

var (
	klogHeader  = regexp.MustCompile(`^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] `)
	fatalLine   = regexp.MustCompile(`^F\d{4} |^Error: |^panic: |"command failed"|Failed to start ContainerManager|Failed at step `)
	bearerToken = regexp.MustCompile(`\b([a-z0-9]{6})\.[a-z0-9]{16}\b`)
)

func parseJournal(text string) Journal {
	var journal Journal
	var last string
	for _, entry := range entries(text) {
		message := shorten(hideTokens(klogHeader.ReplaceAllString(entry, "")))
		switch {
		case fatalLine.MatchString(entry):
			journal.Fatal = message
		case entry[0] == 'E' && klogHeader.MatchString(entry):
			journal.LastError = message
		case !klogHeader.MatchString(entry) && !strings.HasPrefix(entry, "Flag --"):
			last = message
		}
	}
	journal.LastError = cmp.Or(journal.Fatal, journal.LastError, last)
	return journal
}

func hideTokens(text string) string { return bearerToken.ReplaceAllString(text, "$1.****") }

// entries joins each of klog's multi-line values, which it indents, to the line that starts it.
func entries(text string) []string {
	var all []string
	for line := range strings.Lines(text) {
		if indented := strings.IndexAny(line, " \t") == 0; indented && len(all) > 0 {
			all[len(all)-1] += " " + strings.TrimSpace(line)
		} else {
			all = append(all, strings.TrimSpace(line))
		}
	}
	return slices.DeleteFunc(all, func(entry string) bool { return entry == "" })
}
