package machine

import (
	"crypto/x509"
	"slices"
	"strings"

	"github.com/installer/installer/internal/failure"
	"github.com/installer/installer/internal/nodeconfig"
)

// This file tells a machine that runs, or has run, pods that are not this cluster's.

// Distribution is a Kubernetes that brings its own kubelet, and keeps its credentials at paths of its own.
type Distribution struct {
	Name string
	// Evidence lists the paths that show it.
	Evidence string
	Running  bool
}

// parseDistributions reads the paths that inspect.sh found. Each has its owner's name in it.
func parseDistributions(text string) []Distribution {
	var found []Distribution
	for _, name := range []string{"k3s", "rke2", "k0s", "microk8s"} {
		paths := slices.DeleteFunc(strings.Fields(text), func(path string) bool { return !strings.Contains(path, name) })
		if len(paths) > 0 {
			// systemd keeps such a link for as long as a unit is active.
			running := slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(path, "/invocation:") })
			found = append(found, Distribution{Name: name, Evidence: strings.Join(paths, ", "), Running: running})
		}
	}
	return found
}

// Purpose is what a run wants of a machine.
type Purpose int

// The purposes.
const (
	ToJoin Purpose = iota
	ToRunKubeadm
	ToWipe
	// ToDismantle is ToWipe for a host of the control plane, whose etcd data goes too.
	ToDismantle
)

// Tie is how closely a machine is bound to a cluster.
type Tie int

// The ties: nothing, some file or ID, and a certificate for its kubelet.
const (
	Stranger Tie = iota
	Known
	Certified
)

// TieTo judges that by a cluster's CAs, and the machine ID in its Node, if it has one. A node's
// record is no sign: the machine at its address may have been put to another use since.
func (s *State) TieTo(cas []*x509.Certificate, machineID string) Tie {
	switch {
	case s.Client.SignedBy(cas):
		return Certified
	case s.Managed(), s.Ignited, !s.KubeadmBegun.IsZero(), machineID != "" && machineID == s.MachineID,
		ShareKey(slices.Concat(s.Kubeconfig.CA, s.Bootstrap.CA, Certificates(s.Files[nodeconfig.CAPath].Content)), cas):
		return Known
	}
	return Stranger
}

// CheckNotInOtherUse fails if the purpose would destroy what is someone else's.
func (s *State) CheckNotInOtherUse(tie Tie, purpose Purpose) error {
	const hint = "check the host's address in the inventory; if it is the right one and nothing there is needed, first "
	wiping := purpose == ToWipe || purpose == ToDismantle
	// What a distribution has left is harmless on a node of ours, or one that leave has emptied already.
	ours := tie == Certified || s.Managed() || tie == Known && wiping && !s.KubeletData
	for _, other := range s.Distributions {
		if !ours || other.Running && !s.Kubelet.Running() {
			return failure.New(failure.OtherCluster, "the host has "+other.Name+": "+other.Evidence, hint+"uninstall "+other.Name)
		}
	}
	if tie != Stranger {
		return nil
	}
	var found []string
	note := func(is bool, what string) {
		if is {
			found = append(found, what)
		}
	}
	note(s.RunsPods, "running pods")
	note(s.PodData, "pods' data in "+nodeconfig.KubeletDir)
	// A join deletes nothing, so it minds only pods: the kubelet would remove those that it does not know.
	note(wiping && s.KubeletData && !s.PodData, "files in "+nodeconfig.KubeletDir)
	note(wiping && s.APIServer, "a control plane's manifests")
	note(purpose == ToDismantle && (s.EtcdData || s.CAKey), "a control plane's keys or etcd data")
	switch {
	case len(found) == 0:
		return nil
	case purpose == ToRunKubeadm && s.RunsPods:
		return kubeletIsTaken()
	}
	return failure.New(failure.OtherCluster, "the host has "+strings.Join(found, " and ")+", and no sign of being this cluster's", hint+"run `kubeadm reset` on it")
}

func kubeletIsTaken() error {
	return failure.New(failure.TaskFailed, "the host runs pods, of a standalone kubelet or another distribution; kubeadm needs the kubelet for itself",
		"use another host; or, if the pods are not needed, run `kubeadm reset` on it")
}
