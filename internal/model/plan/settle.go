package plan

import "github.com/installer/installer/internal/model/observed"

// Outcome is how a run ends on a host.
type Outcome struct {
	Steps Steps
	// Casualty says that a node which worked has not come back, which halts the rollout.
	Casualty bool
}

// Settle decides, however the run went, whether the new config is kept or the old one restored.
// node is as the API shows it now.
func Settle(a Attempt, node observed.Node) (o Outcome) {
	if !a.Identity.OwnsName() || a.Hold.Holds() {
		return o
	}
	do := func(action Action, why Reason) { o.Steps = append(o.Steps, Step{Do: action, Why: why}) }
	if a.Has(KubeadmBegun) && !a.Has(KubeadmDone) {
		do(UndoKubeadm, StayedDown)
		return o
	}
	host := a.Seen.Host
	touched := a.Has(ConfigBegun) || a.Start != nil
	unverified := touched && (a.Has(ConfigBegun) || host.Unverified)
	saved := !a.Blank && (a.Has(ConfigBegun) || host.Backup)
	cameBack := a.Has(Verified) || noWorseThanBefore(a, node)
	o.Casualty = touched && !cameBack && (a.Working || saved && host.Backup)

	restore := unverified && saved && !cameBack
	if restore {
		do(RestoreConfig, StayedDown)
	}
	if host.Bootstrap.Ours || a.TokenID != "" {
		do(RemoveToken, LeftOver)
	}
	if !a.Kubeadm && !host.KubeadmBegun.IsZero() && observed.IsControlPlane(a.Seen.Node.Object) {
		do(EndKubeadm, LeftOver)
	}
	if unverified && !restore && runs(a) {
		do(KeepConfig, CameBack)
	}
	return o
}

// runs reports whether the kubelet is up with the new config. Whatever else is wrong then, another
// restart would not mend it.
func runs(a Attempt) bool { return a.Has(Registered) && !a.Has(Crashed) }

// noWorseThanBefore keeps a fault that the node had already from stopping every rollout at it.
func noWorseThanBefore(a Attempt, node observed.Node) bool {
	if !a.Seen.Node.Ready() {
		return runs(a) && a.Has(Serving|FaultyBefore)
	}
	return runs(a) && a.Has(FaultyBefore) && node.Ready()
}

// AwaitReturn waits until a node whose config was restored is as well as it was before the run.
func AwaitReturn(a Attempt, facts observed.Facts) (*Obstacle, Need) {
	w := waitFor(a, facts)
	found := w.unheard()
	switch {
	case found != nil:
	case a.Seen.Node.Ready() && !w.Node.Ready():
		found = notReady(w.Node)
	case !w.answers() && w.Host.Serving.ValidAt(w.Now):
		found = w.notServing(w.healthz())
	}
	return conclude(w.inquiry, found)
}
