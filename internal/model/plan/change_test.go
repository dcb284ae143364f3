package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
)

// failedBefore has a change, made to a healthy cp2, be in that node's record. declared is what the inventory
// says of cp2 now; nil if it no longer lists it.
func failedBefore(tried, declared change) change {
	return func(w *world) {
		failed := ChangeOf(healthy(tried).decision())
		failed.Code = "how"
		casualty := observed.Listed{Node: observed.Node{Name: "cp2", Record: &observed.Record{Failed: &failed}}}
		if declared != nil {
			casualty.Spec = healthy(declared).want.Spec.Spec
		}
		w.Casualties = &[]observed.Listed{casualty}
	}
}

func TestChangeOf(t *testing.T) {
	run(t, []row{
		{"a repair", stopped, ""},
		{"settings", wants("{maxPods: 5, evictionHard: {pid.available: 1%}}"), "evictionHard.pid.available maxPods"},
		{"one that goes", all(maxPods, applied, wants("{}")), "maxPods"},
		{"one that stays", all(maxPods, applied, wants("{maxPods: 50, port: 1}")), "port"},
		{"flags", func(w *world) { w.want.ExtraArgs, w.want.IPs = map[string]string{"v": "2"}, []string{"10.0.0.5"} },
			"--node-ip --v"},
		{"the endpoint", func(w *world) { w.want.Endpoint = "https://other" }, endpointKey},
		{"a lost file", func(w *world) { delete(w.Host.Files, nodeconfig.ConfigPath) }, otherKey},
		{"Ignition", all(adopt, withIgnition(nil)), ignitionKey},
		{"a killed run's",
			all(halfDone, func(w *world) { w.Node.Record.Trying = &observed.Change{Keys: []string{"a"}} }), "a"},
	}, func(w *world) string { return strings.Join(ChangeOf(w.decision()).Keys, " ") })
}

func TestAFailedChangeIsNotTriedAgain(t *testing.T) {
	bad, more, other := wants("maxPods: 1"), wants("{maxPods: 1, port: 1}"), wants("maxPods: 2")
	const halted, goesOn = "halted; ", "write…"
	run(t, []row{
		{"the same", all(bad, failedBefore(bad, bad)), halted},
		{"from another inventory", all(bad, failedBefore(bad, nil)), halted},
		{"with the casualty exempted", all(bad, failedBefore(bad, same)), halted},
		{"with more of this host's own", all(more, failedBefore(bad, bad)), halted},
		{"with this host's own value", all(other, failedBefore(bad, bad)), halted},
		{"corrected", all(other, failedBefore(bad, other)), goesOn},
		{"with what may be the cure", all(more, failedBefore(bad, more)), goesOn},
		{"a part of it", all(bad, failedBefore(more, more)), halted},
		{"that is left once it is corrected", all(wants("port: 1"), failedBefore(more, wants("port: 1"))), goesOn},
		{"another change", all(wants("port: 1"), failedBefore(bad, bad)), goesOn},
		{"to a node that has those values", all(bad, applied, more, failedBefore(bad, bad)), goesOn},
		{"--retry-failed", all(bad, failedBefore(bad, bad), func(w *world) { w.want.RetryFailed = true }), goesOn},

		{"a repair", all(bad, expired, failedBefore(bad, bad)),
			halted + "create a token, start the kubelet (its client…"},
		{"of a lost file", all(bad, func(w *world) { delete(w.Host.Files, nodeconfig.CAPath) }, failedBefore(bad, bad)),
			halted + "write pki/ca.crt, start…"},
		{"a blank host", all(blank, more, failedBefore(bad, bad)),
			"rollout-halted: this change to maxPods failed on cp2 (how)…--retry-failed…"},
		{"without it", all(blank, other, failedBefore(bad, bad)), goesOn},
		{"where it was an adoption", all(blank, failedBefore(all(byOtherTool, adopt), same)), goesOn},
		{"which is not tried again", all(byOtherTool, adopt, failedBefore(all(byOtherTool, adopt), same)), halted},
	}, func(w *world) string {
		if d := w.decision(); d.Halted != nil {
			return halted + showPlan(d.Plan)
		}
		return showPlan(w.decision().Plan)
	})

	d := healthy(bad).decision()
	if decide(healthy(bad, failedBefore(bad, bad)), HaltedMeanwhile, d) == nil ||
		decide(healthy(bad), HaltedMeanwhile, d) != nil {
		t.Error("what another run has tried meanwhile is not looked at")
	}
}

func TestWhatTheRecordSaysAfterwards(t *testing.T) {
	restarted := all(reached(ConfigBegun), started)
	failedWith := func(code string) change { return func(w *world) { w.progress.Failure = code } }
	record := func(edit func(*observed.Record)) change { return func(w *world) { edit(w.Node.Record) } }
	down, passed := record(func(r *observed.Record) { r.Down = true }),
		reached(Registered|Verified|InForce|PodStarted|Back)
	remembered := record(func(r *observed.Record) { r.Failed = new(ChangeOf(healthy(maxPods).decision())) })
	runLater(t, []later{
		{"idle", same, reached(Back), ""},
		{"came back", maxPods, all(restarted, passed), ""},
		{"with no test pod", maxPods, all(restarted, reached(Registered|Back)), "unproven"},
		{"crashed", maxPods, all(restarted, failedWith("kubelet-crashing")), "unproven down failed"},
		{"interrupted", maxPods, all(restarted, failedWith("interrupted")), "unproven down"},
		{"before the restart", maxPods, all(reached(ConfigBegun), failedWith("locked")), "unproven"},
		{"was stopped anyway", all(maxPods, stopped), all(restarted, failedWith("kubelet-crashing")), "unproven"},
		{"was down since an earlier run", all(maxPods, down), all(restarted, failedWith("not-serving")),
			"unproven down"},
		{"and is back", down, passed, ""},
		{"no pod starts", unproven, all(reached(Verified), failedWith("pod-failed")), "unproven pod-failed"},
		{"and then one does", record(func(r *observed.Record) { r.Fault = "pod-failed" }), passed, ""},
		{"taken back", remembered, passed, "failed"},
		{"tried again, and it works", all(maxPods, remembered), all(restarted, passed), ""},
	}, func(a Attempt, w *world) string {
		w.Node.Record = Record(a.Decision, nil).Edit.Applied(w.Node)
		r := Settle(a, w.Node).Note.Applied(w.Node)
		marks := []string{"unproven", "trying", "down", "failed", r.Fault}
		for i, set := range []bool{r.Unproven, r.Trying != nil, r.Down, r.Failed != nil} {
			if !set {
				marks[i] = ""
			}
		}
		return strings.Join(strings.Fields(strings.Join(marks, " ")), " ")
	})
	runLater(t, []later{
		{"a node that was down works with the old config", all(maxPods, down),
			all(restarted, failedWith("kubelet-crashing")), "true"},
		{"the API was lost", maxPods, all(restarted, failedWith("api-unreachable")), "false"},
		{"which this node runs", all(maxPods, inControlPlane), all(restarted, failedWith("api-unreachable")), "true"},
	}, func(a Attempt, w *world) string {
		outcome := Restored(a)
		if r := outcome.Note.Applied(w.Node); r.IsDown() || outcome.Casualty != (r.Failed != nil) {
			t.Errorf("restored, and the record is %+v", r)
		}
		return fmt.Sprint(outcome.Casualty)
	})
}

func TestWhichHostsShareAFirstNode(t *testing.T) {
	address := func(ip string) change { return func(w *world) { w.want.IPs = []string{ip} } }
	first := TurnFor(healthy(maxPods, address("10.0.0.5")).decision()).Change
	run(t, []row{
		{"but for its address", all(maxPods, address("10.0.0.6")), "true"},
		{"another value", all(wants("maxPods: 1"), address("10.0.0.5")), "false"},
		{"the control plane", all(maxPods, address("10.0.0.5"), inControlPlane), "false"},
	}, func(w *world) string { return fmt.Sprint(TurnFor(w.decision()).Change == first) })
}
