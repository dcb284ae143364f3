// Package packages holds the modules that install and remove software.
package packages

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/module"
)

// Modules returns the package's modules.
func Modules() []tasks.Module {
	return []tasks.Module{
		module.Builtin[packageTask]("package", "Install or remove packages with apt or dnf, whichever the host has."),
		module.Builtin[aptTask]("apt", "Install, upgrade or remove Debian packages."),
		module.Builtin[dnfTask]("dnf", "Install, upgrade or remove RPM packages, with dnf or else yum.", "yum", "dnf5"),
		module.Builtin[repositoryTask]("apt_repository", "Add or remove a one-line source of Debian packages."),
		module.Builtin[selectionTask]("dpkg_selections", "Hold a Debian package at its version, or release it."),
		module.Builtin[factsTask]("package_facts", "Gather the fact packages: what dpkg or rpm has installed."),
	}
}

type packageTask struct {
	Name           []string `arg:"name,required" help:"The packages."`
	State          string   `arg:"state" choices:"present,installed,latest,absent,removed" default:"present" help:"Whether they must be installed."`
	UpdateCache    bool     `arg:"update_cache" help:"Refresh the lists of packages first."`
	AllowDowngrade bool     `arg:"allow_downgrade" help:"Allow an older version."`
	Use            string   `arg:"use" choices:"auto,apt,dnf,dnf5,yum" default:"auto" help:"The package manager."`
}

const managerScript = `if [ -e /etc/debian_version ] && command -v apt-get >/dev/null; then printf apt
elif command -v dnf >/dev/null || command -v yum >/dev/null; then printf dnf
else echo 'the host has none of apt-get, dnf and yum' >&2; exit 1; fi`

func (t *packageTask) Plan(ctx context.Context, host tasks.Host) (plan tasks.Plan, err error) {
	if t.Use == "auto" {
		t.Use, err = hostcmd.Check(ctx, host.Probe, "finding the package manager", hostcmd.AdminScript(managerScript))
		if err != nil {
			return tasks.Plan{}, err
		}
	}
	if t.Use != "apt" {
		dnf := &dnfTask{Name: t.Name, State: t.State, UpdateCache: t.UpdateCache, InstallWeakDeps: true}
		dnf.AllowDowngrade = t.AllowDowngrade
		return dnf.Plan(ctx, host)
	}
	apt := &aptTask{}
	if err := args.Decode(apt, nil); err != nil { // for the defaults
		return tasks.Plan{}, err
	}
	apt.Name, apt.State, apt.UpdateCache = t.Name, plainState(t.State), t.UpdateCache
	apt.AllowDowngrade = t.AllowDowngrade
	return apt.Plan(ctx, host)
}

func plainState(state string) string {
	return strings.NewReplacer("installed", "present", "removed", "absent").Replace(state)
}

// cleanNames drops the spaces and blanks of a comma-separated list.
func cleanNames(names []string) ([]string, error) {
	var cleaned []string
	var errs []error
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" {
			cleaned, errs = append(cleaned, name), append(errs, hostcmd.CheckName("package", name))
		}
	}
	return cleaned, errors.Join(errs...)
}

type result struct {
	hostcmd.Streams
	// Changed says whether a package changed. Refreshing the lists first does not count.
	Changed      bool   `json:"changed"`
	CacheUpdated bool   `json:"cache_updated"`
	Msg          string `json:"msg"`
}

func newResult() *result { return &result{Streams: hostcmd.NewStreams(tasks.Output{})} }

// transaction runs a package manager. It compares the output of the script "installed" before and
// after, as the manager's own words differ by version. If opaque, it may find nothing to do.
func (r *result) transaction(summary, installed string, command tasks.Command, opaque bool) tasks.Change {
	command.Repeatable = false
	list := hostcmd.AdminScript(installed + " | sort | sha1sum")
	return tasks.Change{Summary: summary, Opaque: opaque, Apply: func(ctx context.Context, host tasks.Writer) error {
		before, err := hostcmd.Check(ctx, host.Probe, "listing packages", list)
		if err != nil {
			return err
		}
		output, err := host.Run(ctx, command)
		if err != nil {
			return err
		}
		after, err := hostcmd.Check(ctx, host.Probe, "listing packages", list)
		r.Streams, r.Changed = hostcmd.NewStreams(output), r.Changed || err == nil && after != before
		if output.ExitCode != 0 {
			return fmt.Errorf("%s: %s", summary, hostcmd.Cause(output))
		}
		return err
	}}
}

// options returns the options whose condition holds, in a fixed order.
func options(conditions map[string]bool) []string {
	maps.DeleteFunc(conditions, func(_ string, holds bool) bool { return !holds })
	return slices.Sorted(maps.Keys(conditions))
}
