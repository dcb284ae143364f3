package prepare

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

// containerdTask makes containerd fit the cluster, and keeps every other setting.
type containerdTask struct {
	needsOf func(host string) Needs
}

//go:embed containerd.sh
var containerdScript string

func (t *containerdTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	needs := t.needsOf(host.Name())
	// containerd itself is asked, as its settings may come from files that the config imports.
	current, err := machine.ReadRuntimeAsConfigured(ctx, host, needs.RuntimeEndpoint)
	if err != nil {
		return tasks.Plan{}, err
	}
	path := current.ContainerdConfig()
	output, err := host.Probe(ctx, hostcmd.AdminScript(containerdScript,
		path, observed.SocketPath(needs.RuntimeEndpoint), needs.Version, cmp.Or(needs.ImageRepository, stockRegistry)))
	if err != nil {
		return tasks.Plan{}, err
	}
	found := parseValues(output.Stdout)
	before, err := host.ReadFile(ctx, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return tasks.Plan{}, err
	}
	want := wishFor(needs, current, found)
	after, edits, err := editContainerdConfig(before, want)
	switch {
	case err != nil:
		return tasks.Plan{}, failure.Wrap(failure.RuntimeDown, path, err,
			"mend the file, or remove it to start from containerd's defaults")
	case len(edits) == 0:
		return tasks.Plan{Output: map[string]bool{"restart": found["stale"] != ""}}, nil
	}
	summary := path + ": " + strings.Join(edits, ", ")
	if found["read-only"] != "" { // preflight and the test pod tell whether it will do
		return tasks.Plan{Output: map[string]bool{"restart": false}, Warnings: []string{
			"cannot change the read-only " + summary + "; to have that done, start containerd with a copy in /etc",
		}}, nil
	}
	// The file may hold a registry's password, so we show no diff, and only root may read the backup.
	var changes []tasks.Change
	if backup := path + ".before-installer"; len(before) > 0 {
		changes = append(changes, write("save "+backup,
			tasks.File{Path: backup, Content: bytes.NewReader(before), Mode: new(fs.FileMode(0o600))}))
	}
	// A link to the config stays a link.
	file := tasks.File{Path: cmp.Or(found["target"], path), Content: bytes.NewReader(after), MakeParents: true}
	return tasks.Plan{Changes: append(changes, write(summary, file)), Output: map[string]bool{"restart": true}}, nil
}

// wishFor decides what the config must say, from what it says now and what containerd.sh has found.
func wishFor(needs Needs, current *observed.Prerequisites, found map[string]string) wish {
	want := wish{cniDir: !needs.CNIInDebianDir, debianDefault: found["debian-cni"] != ""}
	want.format, _ = strconv.ParseInt(found["format"], 10, 64)
	if !current.HasSocket || current.RuntimeProblem != "" || current.CgroupDriver != needs.CgroupDriver {
		want.driver = needs.CgroupDriver
	}
	// A host with no registry may have been given the image that containerd names, and not the cluster's.
	images, has, wants := strings.Fields(found["images"]), current.SandboxImage, found["sandbox"]
	if has != wants && isStockSandbox(has) && (slices.Contains(images, wants) || !slices.Contains(images, has)) {
		want.sandbox = wants
	}
	return want
}

func write(summary string, file tasks.File) tasks.Change {
	return tasks.Change{Summary: summary, Apply: func(ctx context.Context, host tasks.Writer) error {
		return host.WriteFile(ctx, file)
	}}
}
