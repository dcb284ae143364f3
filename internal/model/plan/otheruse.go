package plan

import (
	"crypto/x509"
	"slices"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// purpose is what a run wants of a machine.
type purpose int

// The purposes.
const (
	toJoin purpose = iota
	toRunKubeadm
	toWipe
	// toDismantle is toWipe for a host of the control plane, whose etcd data goes too.
	toDismantle
)

// tie is how closely a machine is bound to a cluster.
type tie int

// The ties: nothing, some file or ID, and a certificate for its kubelet.
const (
	noTie tie = iota
	someTie
	certified
)

// tieTo judges that by a cluster's CAs, and the machine ID in its Node, if it has one. A node's
// record is no sign: the machine at its address may have been put to another use since.
func tieTo(host *observed.Host, cas []*x509.Certificate, machineID string) tie {
	fileCA := observed.Certificates(host.Files[nodeconfig.CAPath].Content)
	switch {
	case host.Client.SignedBy(cas):
		return certified
	case host.Managed(), host.Ignited, !host.KubeadmBegun.IsZero(), machineID != "" && machineID == host.MachineID,
		observed.ShareKey(slices.Concat(host.Kubeconfig.CA, host.Bootstrap.CA, fileCA), cas):
		return someTie
	}
	return noTie
}

// checkNotInOtherUse fails if the purpose would destroy what is someone else'host.
func checkNotInOtherUse(host *observed.Host, tie tie, purpose purpose) *tasks.Failure {
	const hint = "check the host's address in the inventory; if it is the right one and nothing there is needed, first "
	wiping := purpose == toWipe || purpose == toDismantle
	// What a distribution has left is harmless on a node of ours, or one that leave has emptied already.
	ours := tie == certified || host.Managed() || tie == someTie && wiping && !host.KubeletData
	for _, other := range host.Distributions {
		if !ours || other.Running && !host.Kubelet.Running() {
			return failure.New(failure.OtherCluster, "the host has "+other.Name+": "+other.Evidence,
				hint+"uninstall "+other.Name)
		}
	}
	if tie != noTie {
		return nil
	}
	var found []string
	note := func(is bool, what string) {
		if is {
			found = append(found, what)
		}
	}
	note(host.RunsPods, "running pods")
	note(host.PodData, "pods' data in "+nodeconfig.KubeletDir)
	// A join deletes nothing, so it minds only pods: the kubelet would remove those that it does not know.
	note(wiping && host.KubeletData && !host.PodData, "files in "+nodeconfig.KubeletDir)
	note(wiping && host.APIServer, "a control plane's manifests")
	note(purpose == toDismantle && (host.EtcdData || host.CAKey), "a control plane's keys or etcd data")
	switch {
	case len(found) == 0:
		return nil
	case purpose == toRunKubeadm && host.RunsPods:
		return KubeletIsTaken()
	}
	return failure.New(failure.OtherCluster,
		"the host has "+strings.Join(found, " and ")+", and no sign of being this cluster's",
		hint+"run `kubeadm reset` on it")
}

// CheckFreeForInit fails if running kubeadm init on a host would destroy what is someone else's.
func CheckFreeForInit(host *observed.Host) *tasks.Failure {
	return checkNotInOtherUse(host, tieTo(host, nil, ""), toRunKubeadm)
}

// KubeletIsTaken is the refusal to run kubeadm on a host that runs pods.
func KubeletIsTaken() *tasks.Failure {
	return failure.New(failure.TaskFailed,
		"the host runs pods, of a standalone kubelet or another distribution; kubeadm needs the kubelet for itself",
		"use another host; or, if the pods are not needed, run `kubeadm reset` on it")
}

// CheckRoot fails unless the host was inspected as root.
func CheckRoot(host *observed.Host) *tasks.Failure {
	if host.Root {
		return nil
	}
	return failure.New(failure.BecomeFailed, "the login user is not root, and was not told to become root",
		"set ansible_become: true in the inventory, or pass --become")
}
