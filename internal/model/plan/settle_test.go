package plan

import (
	"fmt"
	"testing"

	"github.com/installer/installer/internal/model/observed"
)

func TestSettle(t *testing.T) {
	restarted, token := all(reached(ConfigBegun), started), func(w *world) { w.progress.TokenID = "abcdef" }
	kubeadm := all(blank, listedInControlPlane)
	asBefore := func(w *world) { w.progress.Failure, w.progress.Before.Faults = "not-serving", []string{"not-serving"} }
	runLater(t, []later{
		{"idle", same, same, ""},
		{"held", cordoned, same, ""},
		{"joined", blank, all(restarted, token, reached(Registered|Back)), "remove the token, keep the config"},
		{"a join that failed stays unverified", blank, all(restarted, token), "remove the token"},
		{"a killed run's token", onHost(func(h *observed.Host) { h.Bootstrap.Ours = true }), same, "remove the token"},
		{"came back", maxPods, all(restarted, reached(Registered|Back)), "keep the config"},
		{"did not", maxPods, restarted, "restore the config; casualty"},
		{"crashed later", maxPods, all(restarted, reached(Registered|Crashed), asBefore),
			"restore the config; casualty"},
		{"does not serve", maxPods, all(restarted, reached(Registered)), "restore the config; casualty"},
		{"nor did it before", maxPods, all(restarted, reached(Registered), asBefore), "keep the config"},
		{"but it has another fault now", maxPods, all(restarted, reached(Registered), asBefore, func(w *world) {
			w.progress.Failure = "pod-failed"
		}), "restore the config; casualty"},
		{"or another condition", maxPods, all(restarted, reached(Registered), asBefore, under("PIDPressure")),
			"restore the config; casualty"},
		{"or has lost pods", maxPods, all(restarted, reached(Registered|LostPods), asBefore),
			"restore the config; casualty"},
		{"but it was Ready", maxPods, all(restarted, reached(Registered), asBefore, notReadyFor("")),
			"restore the config; casualty"},
		{"was not Ready before either", all(maxPods, notReadyFor("")), all(restarted, reached(Registered|Serving)),
			"keep the config"},
		{"was down already", all(maxPods, stopped), restarted, "restore the config"},
		{"a killed run's change", all(halfDone, stopped), started, "restore the config; casualty"},
		{"a repair has nothing to restore", stopped, started, ""},
		{"kubeadm failed", kubeadm, reached(KubeadmBegun | ConfigBegun), "undo kubeadm"},
		{"kubeadm finished after a kill", all(inControlPlane, onHost(func(h *observed.Host) { h.KubeadmBegun = now })),
			same, "remove kubeadm's mark"},
	}, func(a Attempt, w *world) string {
		if outcome := Settle(a, w.Node); outcome.Casualty {
			return showSteps(outcome.Steps) + "; casualty"
		}
		return showSteps(Settle(a, w.Node).Steps)
	})
}

func TestAwaitReturn(t *testing.T) {
	runLater(t, []later{
		{"back", maxPods, all(started, reports), "done"},
		{"silent", maxPods, started, "…sends no heartbeat…"},
		{"no longer Ready", maxPods, notReadyFor(""), "forever node-not-ready: …"},
		{"as it was not before", all(maxPods, notReadyFor("")), same, "done"},
		{"not serving", maxPods, mute, "20s not-serving: …"},
	}, awaits(AwaitReturn))
}

func TestTurns(t *testing.T) {
	for want, change := range map[TurnKind]change{
		NoTurn: stopped, JoinWorker: blank, JoinControlPlane: all(blank, listedInControlPlane),
		RestartWorker: maxPods, RestartControlPlane: all(maxPods, inControlPlane),
	} {
		a := Attempt{Decision: healthy(change).decision()}
		if got := TurnFor(a.Decision).Kind; got != want || !a.StartIsPending() {
			t.Errorf("turn %d, want %d; the start is pending: %t", got, want, a.StartIsPending())
		}
	}
	damaged := onHost(func(h *observed.Host) { h.Client = observed.Certificate{Exists: true} })
	run(t, []row{
		{"a working node whose certificate file is damaged", damaged, "true"},
		{"or is from a CA that has been retired", onHost(func(h *observed.Host) { h.Client = foreignClientCert }),
			"true"},
		{"one that is down", all(damaged, notReadyFor("")), "false"},
		{"or has expired", expired, "false"},
		{"unless an earlier run took it down", func(w *world) { w.Node.Record.Down = true }, "true"},
	}, func(w *world) string { return fmt.Sprint(TurnFor(w.decision()).Restarts()) })
	runLater(t, []later{
		{"cordoned before, and let in", all(damaged, cordoned, rejoin), same, " / …"},
		{"go on", maxPods, same, " / hold: not restarted: the rollout stopped at n2, skipped true, renews true"},
		{"cordoned meanwhile", maxPods, cordoned, "hold: cordoned… / …"},
		{"half-way", halfDone, cordoned, " / "},
	}, func(a Attempt, w *world) string {
		return showHold(Reconsider(a.Decision, w.Node, "")) + " / " + showHold(Reconsider(a.Decision, w.Node, "n2"))
	})
	run(t, []row{
		{"well", hasPod("{metadata: {uid: u}, status: {phase: Running}}"), "[] 1"},
		{"not serving", mute, "[not-serving …] 0"},
		{"with an expired certificate", onHost(func(h *observed.Host) { h.Serving = expiredClientCert }),
			"[not-serving …] 0"},
		{"by the fault of a killed run", all(mute, halfDone), "[] 0"},
		{"unfit", all(under("DiskPressure"), func(w *world) { w.Node.Record.Fault = "pod-failed" }),
			"[node-unhealthy pod-failed] 0"},
		{"no scheduler", all(inControlPlane, func(w *world) { w.Components.Pods = nil }),
			"[control-plane-unhealthy] 0"},
	}, func(w *world) string {
		before := decide(w, BaselineOf, w.decision())
		return fmt.Sprint(before.Faults, len(before.Pods))
	})
}
