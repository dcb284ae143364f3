package node

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/tasks"
)

// checkAdoption fails if our command line, in place of another tool's, would take something from the
// running kubelet. It keeps only the flags of the usual environment files, and the config at kubeadm's path.
func (m *member) checkAdoption(ctx context.Context, host tasks.Host) (*tasks.Failure, error) {
	if !m.work.managed || m.work.blank || m.machine.Managed() {
		return nil, nil
	}
	running := m.machine.Flags
	lost := droppedFlags(running, m.needs.Flags, m.spec.ExtraArgs, len(m.spec.IPs) > 0)
	if path := running["config"]; path != "" && path != nodeconfig.ConfigPath {
		content, err := host.ReadFile(ctx, path)
		if err != nil {
			return nil, err
		}
		theirs, _ := nodeconfig.ParseSettings(content) // the kubelet runs with it
		ours := nodeconfig.Merge(nodeconfig.Base(m.config, m.nodeConfig()), m.overrides())
		for _, key := range nodeconfig.Unexplained(theirs, ours) {
			lost = append(lost, key+" in "+path)
		}
	}
	if len(lost) == 0 {
		return nil, nil
	}
	return failure.New(failure.InventoryInvalid, "with --adopt the kubelet would lose "+strings.Join(lost, ", "),
		"set them in node_ip, kubelet_extra_args or kubelet_config ("+m.spec.Where("")+"); or take them off the host, and restart its kubelet"), nil
}

// droppedFlags lists the running flags that neither the environment files, the inventory nor our unit gives.
func droppedFlags(running, inFiles, declared map[string]string, hasNodeIP bool) (lost []string) {
	for _, flag := range slices.Sorted(maps.Keys(running)) {
		_, inFile := inFiles[flag]
		_, isDeclared := declared[flag]
		_, ours := nodeconfig.ReservedFlags[flag]
		if !inFile && !isDeclared && (!ours || flag == "node-ip" && !hasNodeIP) {
			lost = append(lost, "--"+flag)
		}
	}
	return lost
}
