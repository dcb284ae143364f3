package plan

import (
	"cmp"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
)

func withMember(name, address string, edit func(*observed.EtcdMember)) change {
	return func(w *world) {
		one := member(name, address)
		edit(&one)
		*w.Etcd = append(*w.Etcd, one)
	}
}

var ownMember = withMember("node1", "10.0.0.5", func(*observed.EtcdMember) {})

func TestClearEtcd(t *testing.T) {
	learner := func(m *observed.EtcdMember) { m.Learner, m.Trouble = true, "it has never started" }
	run(t, []row{
		{"whole", all(), ""},
		{"this host's learner", withMember("", "10.0.0.5", learner), "remove 10.0.0.5"},
		{"another listed host's", withMember("", "10.0.0.3", learner), "remove 10.0.0.3"},
		{"a stranger's", withMember("", "10.0.0.8", learner), "etcd-stale-member: …etcdctl…member remove 38"},
		{"this host's old member", ownMember,
			"etcd-stale-member: this host has been wiped… | …leave --force --limit node1…"},
		{"which the undoing removes", all(ownMember, onHost(func(h *observed.Host) { h.KubeadmBegun = now })), ""},
		{"a member that is down", troubled(0), "etcd-stale-member: …cp2…is not healthy… | …leave --force --limit cp2…"},
		{"an external etcd", externalEtcd, ""},
		{"with a member down", all(externalEtcd, troubled(0)), "etcd-stale-member: the external etcd is not whole…"},
	}, func(w *world) string {
		listedInControlPlane(w)
		learners, refusal := ClearEtcd(w.want.Spec, w.Facts)
		text := showFailure(refusal)
		for _, learner := range learners {
			text += "remove " + learner.Address()
		}
		return text
	})
}

func TestEtcdIsWhole(t *testing.T) {
	run(t, []row{
		{"with the new member", ownMember, "done"},
		{"without", all(), "1m0s etcd-stale-member: …no member for this host…"},
		{"external", externalEtcd, "done"},
		{"one is down", all(ownMember, troubled(1)), "…member cp3…it is down…"},
	}, func(w *world) string { return showObstacle(EtcdIsWhole(w.want.Spec, w.Facts)) })

	for cause, want := range map[string]string{"refused": failure.TaskFailed,
		"[-]etcd failed": failure.EtcdStaleMember} {
		if got := APIServerNotReady(healthy().decision(), errors.New(cause)); got.Code != want {
			t.Errorf("%s: %s", cause, got.Code)
		}
	}
}

func TestCheckRole(t *testing.T) {
	run(t, []row{
		{"a worker", all(), ""},
		{"in the control plane", inControlPlane, ""},
		{"listed there, but joined as a worker", listedInControlPlane,
			"inventory-invalid: node1 is listed in the control plane but…"},
		{"by another tool", all(listedInControlPlane, byOtherTool),
			"; warning: node1 is listed in the control plane but…"},
	}, func(w *world) string {
		warning, refusal := CheckRole(w.decision())
		return showFailure(refusal) + showWarnings(warning)
	})
}

func TestPeers(t *testing.T) {
	stays := func(w *world) { w.leave.Leaving = nil }
	run(t, []row{
		{"in order", all(inControlPlane, stays), "cp2 cp3 "},
		{"a silent one last", func(w *world) {
			w.Inventory.Hosts[1].Node.Object.Status.Conditions[0].Status = corev1.ConditionUnknown
		}, "cp3 cp2 "},
		{"one that has not joined", func(w *world) { w.Inventory.Hosts[1].Node.Object = nil }, "cp3 "},
		{"a host that leaves is its own last resort", inControlPlane, "cp2 cp3 node1 "},
	}, func(w *world) (text string) {
		for _, spec := range Peers(w.want.Spec, w.Facts, w.leave.Leaving) {
			text += spec.Name + " "
		}
		return text
	})
}

func TestOwnMember(t *testing.T) {
	holds := func(address string) change {
		return onHost(func(h *observed.Host) { h.Addresses = append(h.Addresses, address) })
	}
	as := func(name, address string) change { return withMember(name, address, func(*observed.EtcdMember) {}) }
	unlisted := func(w *world) {
		w.Inventory.Unlisted = []observed.Node{{Name: "cp9", Object: newNode("cp9", "10.0.0.9")}}
	}
	run(t, []row{
		{"by name and address", ownMember, "node1"},
		{"by name, on a network of etcd's own", all(as("node1", "10.1.0.5"), noSSH), "node1"},
		{"by address, under another tool's name", as("etcd1", "10.0.0.5"), "etcd1"},
		{"by an address that only the host knows", all(as("etcd1", "10.1.0.5"), holds("10.1.0.5")), "etcd1"},
		{"none", all(), ""},
		{"the host holds another's address", holds("10.0.0.2"), ""},
		{"and has a member too", all(holds("10.0.0.2"), ownMember), "node1"},
		{"or an unlisted node's", all(unlisted, as("cp9", "10.0.0.9"), holds("10.0.0.9")), ""},
		{"an unlisted node's member is at the host's listed address", all(unlisted, as("cp9", "10.0.0.5")), ""},
		{"a member of its name is at another node's address", all(unlisted, as("node1", "10.0.0.9")), ""},
	}, func(w *world) string {
		return cmp.Or(OwnMember(w.want.Spec, w.Facts), &observed.EtcdMember{}).Name
	})
}
