package node

import (
	"slices"
	"strings"

	"github.com/installer/installer/internal/failure"
	"github.com/installer/installer/internal/machine"
	"github.com/installer/installer/internal/nodeconfig"
)

// checkNotInOtherUse fails for a machine that runs, or has run, pods that are not this cluster's.
// It follows checkCluster, which deals with a kubelet that names its cluster.
func (m *member) checkNotInOtherUse() error {
	state, ours := m.machine, m.info.CACerts
	certified := state.Client.SignedBy(ours)
	// A record is no sign: the machine at its address may have been put to another use since.
	known := certified || state.Managed() || state.Ignited || !state.KubeadmBegun.IsZero() ||
		machine.ShareKey(slices.Concat(state.Kubeconfig.CA, state.Bootstrap.CA, machine.Certificates(state.Files[nodeconfig.CAPath].Content)), ours) ||
		m.node != nil && state.MachineID != "" && state.MachineID == m.node.Status.NodeInfo.MachineID
	evidence, remedy := otherUse(state, certified, known, len(m.Leaving) > 0)
	if evidence == "" {
		return nil
	}
	m.approver.Unlist(m.name)
	return failure.New(failure.OtherCluster, evidence, "check the host's address in the inventory; if it is the right one and nothing there is needed, first "+remedy)
}

// otherUse says what shows that a machine is another's, and how its owner would clear it. certified
// says that its kubelet has this cluster's certificate, and known that anything ties it to this cluster.
func otherUse(state *machine.State, certified, known, wiping bool) (evidence, remedy string) {
	for _, other := range state.Distributions {
		// What one has left on a node of ours is harmless. But they share the kubelet's directory.
		if !certified || other.Running && !state.Kubelet.Running() {
			return "the host has " + other.Name + ": " + other.Evidence, "uninstall " + other.Name
		}
	}
	var found []string
	note := func(is bool, what string) {
		if is {
			found = append(found, what)
		}
	}
	note(state.RunsPods, "running pods")
	note(state.PodData, "pods' data in "+nodeconfig.KubeletDir)
	// A join deletes nothing, so it minds only pods: the kubelet would remove those that it does not know.
	note(wiping && state.KubeletData && !state.PodData, "files in "+nodeconfig.KubeletDir)
	note(wiping && (state.APIServer || state.EtcdData || state.CAKey), "a control plane's manifests, keys or etcd data")
	if known || len(found) == 0 {
		return "", ""
	}
	return "the host has " + strings.Join(found, " and ") + ", and no sign of being this cluster's", "run `kubeadm reset` on it"
}
