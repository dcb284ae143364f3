package node

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// planConfig writes the node's config. If the kubelet is to be restarted with it, it first marks
// the config as unverified and saves the old one, so that any later run can finish or undo the change.
func (m *member) planConfig(_ context.Context, host tasks.Host) (tasks.Plan, error) {
	var changes []tasks.Change
	if m.work.ignition != nil {
		changes = slices.Clone(m.work.ignition.Changes)
	} else if !m.work.managed {
		return skip("another tool joined this node; --adopt takes over its config")
	}
	for _, file := range m.work.files {
		changes = append(changes, m.fileChange(file))
	}
	if len(changes) > 0 {
		nodespec.NoteSecrets(host)
	}
	if m.work.restart != "" && len(changes) > 0 {
		write := changes[0].Apply
		changes[0].Apply = func(ctx context.Context, host tasks.Writer) error {
			if err := m.begin(ctx, host); err != nil {
				return err
			}
			return write(ctx, host)
		}
	}
	return plan(changes...)
}

func (m *member) begin(ctx context.Context, host tasks.Writer) error {
	var paths []string
	if m.work.ignition != nil {
		paths = m.work.ignition.Replaced
	}
	for _, file := range m.work.files {
		paths = append(paths, file.Path)
	}
	m.done.begun = true
	return machine.Begin(ctx, host, !m.work.blank, paths)
}

func (m *member) fileChange(file nodeconfig.File) tasks.Change {
	found, exists := m.machine.Files[file.Path]
	write := change("create "+file.Path, func(ctx context.Context, host tasks.Writer) error { return machine.Write(ctx, host, file) })
	switch {
	case file.Path == nodeconfig.KubeconfigPath: // the old one may hold a key, so there is no diff
		endpoint, _ := m.endpoint()
		write.Summary = fmt.Sprintf("write %s, for %s", file.Path, endpoint)
		return write
	case exists && bytes.Equal(found.Content, file.Content):
		write.Summary = fmt.Sprintf("%s: mode %04o, owner %d -> mode %04o, owner 0", file.Path, found.Mode, found.UID, file.Mode)
		return write
	case exists:
		write.Summary = "update " + file.Path
	}
	write.Diff = &tasks.Diff{Path: file.Path, Before: nodeconfig.Redact(found.Content), After: nodeconfig.Redact(file.Content)}
	return write
}
