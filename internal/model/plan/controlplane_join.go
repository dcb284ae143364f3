package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// kubeadm is the preflight of a host that is to join the control plane.
func (c checks) kubeadm(q *inquiry) (found []*tasks.Failure) {
	cluster := c.Cluster.Kubeadm
	wanted, err := version.ParseGeneric(cluster.KubernetesVersion)
	if err != nil {
		return failed(failure.New(failure.TaskFailed,
			"the cluster has no ConfigMap kube-system/kubeadm-config that can be read, "+
				"so kubeadm can't join its control plane",
			"grow the control plane with the tool that made it"))
	}
	if cluster.ControlPlaneEndpoint == "" {
		found = append(found, failure.New(failure.TaskFailed,
			"the cluster has no controlPlaneEndpoint, so it can have only one control-plane host",
			"give it a stable address: set controlPlaneEndpoint in the ConfigMap kube-system/kubeadm-config, "+
				"and renew the API server's certificate with that name"))
	}
	install := fmt.Sprintf("install the kubeadm package, version %s", wanted)
	if have := known(q, c.Kubeadm, NeedKubeadm{}).Version; have == nil {
		found = append(found,
			failure.New(failure.KubeletMissing, "there is no kubeadm on the host, which a control-plane host needs",
				install))
	} else if have.Minor() != wanted.Minor() {
		found = append(found,
			failure.New(failure.VersionSkew, fmt.Sprintf("kubeadm is %s, and the cluster %s", have, wanted), install))
	}
	if _, err := JoinConfig(Decision{Want: c.want, Seen: c.Facts, Plan: c.plan}); err != nil {
		found = append(found, failure.Wrap(failure.InventoryInvalid, c.want.Where("kubeadm_config"), err, "correct it"))
	}
	return found
}

// JoinConfig returns the config for `kubeadm join`.
func JoinConfig(d Decision) ([]byte, error) {
	return d.Want.Kubeadm(d.Seen.Node.Name, d.Seen.Cluster.Kubeadm.APIVersion, d.RuntimeEndpoint).JoinConfig()
}

// CheckRole finds a host that is listed in the control plane but joined as a worker. It comes last in a
// join, so that the host is still kept working as what it is. Another tool's gets only a warning: it may
// run its API server in a way that we can't see.
func CheckRole(d Decision) (warning string, refusal *tasks.Failure) {
	want, host := d.Want, d.Seen.Host
	if want.Role != nodespec.ControlPlane || d.Blank || host.APIServer || observed.IsControlPlane(d.Seen.Node.Object) {
		return "", nil
	}
	mismatch := want.Host.Name() + " is listed in the control plane but joined as a worker"
	if !host.Managed() {
		return mismatch + "; to promote it, leave and then join --rejoin", nil
	}
	return "", failure.New(failure.InventoryInvalid, mismatch,
		"list it as a worker; or, to promote it: "+want.Command("leave")+"; then: "+want.Command("join --rejoin"))
}

// APIServerNotReady is the obstacle of a host whose own API server is not, for a cause.
func APIServerNotReady(d Decision, cause error) *Obstacle {
	code, name := failure.TaskFailed, d.Seen.Node.Name
	if strings.Contains(cause.Error(), "[-]etcd") {
		code = failure.EtcdStaleMember
	}
	return &Obstacle{Patience: time.Minute, Failure: failure.Wrap(code, "the host's own API server is not ready", cause,
		"see the logs of kube-apiserver-"+name+" and etcd-"+name+" in kube-system; "+
			"to start the host afresh: "+d.Want.Command("leave")+"; then: "+d.Want.Command("join --rejoin"))}
}

// Peers returns the hosts through which to reach etcd and the key pairs, with those first that are Ready and
// will stay. A host that is leaving may be its own peer, as a last resort.
func Peers(want Spec, facts observed.Facts, leaving []*nodespec.Spec) []*nodespec.Spec {
	var best, rest []*nodespec.Spec
	for _, host := range facts.Inventory.Hosts {
		switch node := host.Node.Object; {
		case host.Spec == want.Spec || host.Spec.Role != nodespec.ControlPlane || node == nil:
		case observed.ReadyCondition(node).Status == corev1.ConditionUnknown, !observed.IsControlPlane(node),
			slices.Contains(leaving, host.Spec):
			rest = append(rest, host.Spec)
		default:
			best = append(best, host.Spec)
		}
	}
	if slices.Contains(leaving, want.Spec) && facts.Host != nil && facts.Host.APIServer {
		rest = append(rest, want.Spec)
	}
	return append(best, rest...)
}
