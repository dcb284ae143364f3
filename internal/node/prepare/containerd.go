package prepare

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

const (
	containerdConfig = "/etc/containerd/config.toml"
	containerdBackup = containerdConfig + ".before-installer"
)

// containerdTask turns on CRI and sets the cgroup driver, and keeps every other setting.
type containerdTask struct {
	Fresh bool `arg:"fresh" help:"The config came with a package just now, so nothing in it need be kept."`

	needsOf func(host string) Needs
}

// staleScript succeeds if containerd started before its config was written, as after a run that was cut short.
const staleScript = `[ -S "$2" ] && [ -n "$(find -L "$1" -newer "$2")" ]`

func (t *containerdTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	needs := t.needsOf(host.Name())
	changes, err := t.configure(ctx, host, needs)
	if err != nil {
		return tasks.Plan{}, err
	}
	stale, err := host.Probe(ctx,
		tasks.Script(staleScript, containerdConfig, observed.SocketPath(needs.RuntimeEndpoint)))
	return tasks.Plan{
		Changes: changes, Output: map[string]bool{"restart": len(changes) > 0 || stale.ExitCode == 0},
	}, err
}

func (t *containerdTask) configure(ctx context.Context, host tasks.Host, needs Needs) ([]tasks.Change, error) {
	before, err := host.ReadFile(ctx, containerdConfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	base := before
	if t.Fresh { // Debian's default config points containerd at a directory that no CNI installs into
		base = nil
	} else if works, err := containerdWorks(ctx, host, needs); works || err != nil {
		return nil, err
	}
	after, differs, err := editContainerdConfig(base, needs.CgroupDriver == "systemd")
	if err != nil {
		return nil, failure.Wrap(failure.RuntimeDown, containerdConfig, err,
			"mend the file, or remove it to start from containerd's defaults")
	}
	if !differs && !t.Fresh {
		return nil, nil
	}
	// The file may hold a registry's password, so we show no diff, and only root may read the backup.
	var changes []tasks.Change
	if len(before) > 0 {
		changes = append(changes, write("save "+containerdBackup,
			tasks.File{Path: containerdBackup, Content: bytes.NewReader(before), Mode: new(fs.FileMode(0o600))}))
	}
	// A link to the config stays a link.
	target, err := host.Probe(ctx, tasks.Script(`[ ! -L "$1" ] || readlink -f "$1"`, containerdConfig))
	if err != nil {
		return nil, err
	}
	path := cmp.Or(strings.TrimSuffix(string(target.Stdout), "\n"), containerdConfig)
	summary := fmt.Sprintf("%s: CRI on, with the %s cgroup driver", containerdConfig, needs.CgroupDriver)
	file := tasks.File{Path: path, Content: bytes.NewReader(after), MakeParents: true}
	return append(changes, write(summary, file)), nil
}

// containerdWorks asks containerd itself, whose settings may come from files that the config imports.
func containerdWorks(ctx context.Context, host tasks.Host, needs Needs) (bool, error) {
	found, err := machine.ReadPrerequisites(ctx, host, "", needs.RuntimeEndpoint, "")
	return err == nil && found.HasSocket && found.RuntimeProblem == "" && found.CgroupDriver == needs.CgroupDriver, err
}

func write(summary string, file tasks.File) tasks.Change {
	return tasks.Change{Summary: summary, Apply: func(ctx context.Context, host tasks.Writer) error {
		return host.WriteFile(ctx, file)
	}}
}

// table is a TOML table.
type table = map[string]any

var criPlugins = []any{
	"cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime", "io.containerd.cri.v1.images",
}

// editContainerdConfig returns a config in which CRI is on and has the driver, and whether it had to change for that.
func editContainerdConfig(text []byte, systemd bool) (edited []byte, differs bool, err error) {
	config := table{}
	if err := toml.Unmarshal(text, &config); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return nil, false, err
	}
	file := tomlText(text)
	disabled, _ := config["disabled_plugins"].([]any)
	stillDisabled := slices.DeleteFunc(slices.Clone(disabled),
		func(name any) bool { return slices.Contains(criPlugins, name) })
	if differs = len(stillDisabled) < len(disabled); differs {
		config["disabled_plugins"] = stillDisabled
		file = file.without("disabled_plugins", criPlugins)
	}
	// With no version the format is 1, which is deprecated: leave it if nothing is written in it.
	if config["version"] == nil && config["plugins"] == nil &&
		config["required_plugins"] == nil && len(stillDisabled) == 0 {
		config["version"] = int64(2)
		file = file.with(nil, "version", "2")
	}
	settings := descend(config, "plugins", criTable(config), "containerd")
	name, _ := settings["default_runtime_name"].(string)
	if name == "" {
		name = "runc"
	}
	runtime := descend(settings, "runtimes", name)
	path := []string{"plugins", criTable(config), "containerd", "runtimes", name}
	if runtime["runtime_type"] == nil { // naming a runtime at all drops its defaults
		runtime["runtime_type"] = "io.containerd.runc.v2"
		file = file.with(path, "runtime_type", `"io.containerd.runc.v2"`)
	}
	options := descend(runtime, "options")
	differs = differs || (options["SystemdCgroup"] == true) != systemd
	options["SystemdCgroup"] = systemd
	edited, err = file.with(append(path, "options"), "SystemdCgroup", fmt.Sprint(systemd)).orRewritten(config, text)
	return edited, differs, err
}

// criTable names the plugin that has the runtimes, in the config's format.
func criTable(config table) string {
	switch version, _ := config["version"].(int64); {
	case version >= 3:
		return "io.containerd.cri.v1.runtime"
	case version == 2:
		return "io.containerd.grpc.v1.cri"
	}
	return "cri"
}

// descend returns a table within a table, making those on the way.
func descend(from table, keys ...string) table {
	for _, key := range keys {
		next, ok := from[key].(table)
		if !ok {
			next = table{}
			from[key] = next
		}
		from = next
	}
	return from
}
