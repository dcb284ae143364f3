package plan

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
)

// Turn is what a host has to wait for before it is changed.
type Turn struct {
	Kind TurnKind
	// Node is the host's node.
	Node string
	// MustFinish says that an earlier run left the node half-way through a change, or down. It then has to
	// be seen to, whatever has become of the rollout.
	MustFinish bool
	// Change tells one config change from another; "" for a restart that makes none.
	Change string
}

// TurnKind is a kind of turn.
type TurnKind int

// The kinds.
const (
	// NoTurn is for a host that is idle, or down by no doing of ours.
	NoTurn TurnKind = iota
	// JoinControlPlane changes etcd's membership, so it goes one at a time.
	JoinControlPlane
	// JoinWorker waits for the new control-plane hosts.
	JoinWorker
	// RestartWorker and RestartControlPlane disturb a working kubelet, so they go a few at a time.
	RestartWorker
	RestartControlPlane
)

// Restarts reports whether the turn is one in a rollout.
func (t Turn) Restarts() bool { return t.Kind == RestartWorker || t.Kind == RestartControlPlane }

// TurnFor says which turn a plan needs. A node that counts as unavailable takes one whatever its plan, so
// that the others wait to see whether it is back.
func TurnFor(d Decision) Turn {
	down := d.Seen.Node.Record.IsDown()
	turn := Turn{Node: d.Seen.Node.Name, MustFinish: d.Seen.Host.Backup || down}
	switch {
	case d.Kubeadm:
		turn.Kind = JoinControlPlane
	case d.Blank:
		turn.Kind = JoinWorker
	case !down && (d.Restart() == "" || !d.Working):
	case d.Seen.Host.APIServer:
		turn.Kind = RestartControlPlane
	default:
		turn.Kind = RestartWorker
	}
	if turn.Restarts() && d.Restart() != "" {
		turn.Change = likeness(d, ChangeOf(d).Keys)
	}
	return turn
}

// Reconsider decides again on a restart, once the host's wait for its turn is over. haltedAt is the
// host that did not come back from one, if there is such a host.
func Reconsider(d Decision, node observed.Node, haltedAt string) Hold {
	switch {
	case TurnFor(d).MustFinish:
		return Hold{}
	case haltedAt != "":
		return Hold{Reason: "not restarted: the rollout stopped at " + haltedAt, Skipped: true, Renews: true}
	case d.Seen.Node.Cordoned(): // Join has seen that, and --rejoin has let it go on
		return Hold{}
	}
	return cordonHold(d.Want.Spec, node)
}

// Baseline is how a node was doing before its restart.
type Baseline struct {
	// Faults has the codes that it would have failed with. Failing so afterwards is no fault of the new config.
	Faults []string
	// Pods are those that ran there.
	Pods []corev1.Pod
}

// BaselineOf reads that. What an earlier run did to a node excuses nothing.
func BaselineOf(d Decision, facts observed.Facts) (b Baseline, need Need) {
	q := inquire(d.Want.Spec, facts)
	for _, pod := range q.podsHere() {
		if pod.Status.Phase == corev1.PodRunning {
			b.Pods = append(b.Pods, pod)
		}
	}
	if TurnFor(d).MustFinish {
		return conclude(q, b)
	}
	if _, fault := certificateFault(d.Setup, facts); !q.answers() || facts.Host.Serving.Exists && fault != "" {
		b.Faults = []string{failure.NotServing, failure.CSRMissing, failure.CSRRefused, failure.CSRNotIssued}
	}
	if len(troubles(q.Node)) > 0 {
		b.Faults = append(b.Faults, failure.NodeUnhealthy)
	}
	if record := q.Node.Record; record != nil && record.Fault != "" {
		b.Faults = append(b.Faults, record.Fault)
	}
	if q.runsControlPlane() && q.controlPlaneHealth(true).Failure != nil {
		b.Faults = append(b.Faults, failure.ControlPlaneUnhealthy)
	}
	return conclude(q, b)
}
