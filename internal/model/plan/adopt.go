package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/tasks"
)

// adoption fails if our command line, in place of another tool's, would take something from the running
// kubelet. Ours keeps only the flags of the usual environment files, and the config at kubeadm's path.
func (c checks) adoption(q *inquiry) *tasks.Failure {
	if !c.plan.Managed || c.plan.Blank || c.Host.Managed() {
		return nil
	}
	lost := droppedFlags(c.Host.Flags, c.Prerequisites.Flags, c.want.ExtraArgs, len(c.want.IPs) > 0)
	if path := c.Host.Flags["config"]; path != "" && path != nodeconfig.ConfigPath {
		theirs := known(q, c.OtherConfig, NeedOtherConfig{Path: path})
		ours := nodeconfig.Merge(nodeconfig.Base(c.cluster, c.node()), c.overrides())
		for _, key := range nodeconfig.Unexplained(theirs, ours) {
			lost = append(lost, key+" in "+path)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return failure.New(failure.InventoryInvalid, "with --adopt the kubelet would lose "+strings.Join(lost, ", "),
		"set them in node_ip, kubelet_extra_args or kubelet_config ("+c.want.Where("")+"); "+
			"or take them off the host, and restart its kubelet")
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
