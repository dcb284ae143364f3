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
	lost := droppedFlags(c.Host.Flags, c.launch.flags)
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

// droppedFlags lists the running flags that the new command line lacks, less those that it has no more use for.
func droppedFlags(running, kept map[string]string) (lost []string) {
	for _, flag := range slices.Sorted(maps.Keys(running)) {
		_, isKept := kept[flag]
		if _, ours := nodeconfig.ReservedFlags[flag]; !isKept && (!ours || flag == "node-ip") {
			lost = append(lost, "--"+flag)
		}
	}
	return lost
}
