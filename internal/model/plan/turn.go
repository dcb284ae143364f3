package plan

import "github.com/installer/installer/internal/model/observed"

// Turn is what a host has to wait for before it is changed.
type Turn int

// The turns.
const (
	// NoTurn is for a host that is idle, or down already.
	NoTurn Turn = iota
	// JoinControlPlane changes etcd's membership, so it goes one at a time.
	JoinControlPlane
	// JoinWorker waits for the new control-plane hosts.
	JoinWorker
	// RestartWorker and RestartControlPlane disturb a working kubelet, so they go a few at a time.
	RestartWorker
	RestartControlPlane
)

// TurnFor says which turn a plan needs.
func TurnFor(d Decision) Turn {
	switch {
	case d.Kubeadm:
		return JoinControlPlane
	case d.Blank:
		return JoinWorker
	case d.Restart() == "" || !d.Working:
		return NoTurn
	case d.Seen.Host.APIServer:
		return RestartControlPlane
	}
	return RestartWorker
}

// MustFinish reports whether an earlier run left the host half-way through a change. It then has to be
// finished or restored, whatever has become of the rollout.
func MustFinish(d Decision) bool { return d.Seen.Host.Backup }

// Reconsider decides again on a restart, once the host's wait for its turn is over. haltedAt is the
// host that did not come back from one, if there is such a host.
func Reconsider(d Decision, node observed.Node, haltedAt string) Hold {
	switch {
	case MustFinish(d):
		return Hold{}
	case haltedAt != "":
		return Hold{Reason: "not restarted: the rollout stopped at " + haltedAt, Skipped: true, Renews: true}
	case d.Seen.Node.Cordoned(): // Join has seen that, and --rejoin has let it go on
		return Hold{}
	}
	return cordonHold(d.Want.Spec, node)
}

// IsFaulty reports whether a node fails to serve before its restart. Failing after it is then no fault
// of the new config.
func IsFaulty(d Decision, facts observed.Facts) (bool, Need) {
	q := inquire(d.Want.Spec, facts)
	_, fault := certificateFault(d.Setup, facts)
	return conclude(q, !MustFinish(d) && (!q.answers() || facts.Host.Serving.Exists && fault != ""))
}
