package plan

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
)

func TestApply(t *testing.T) {
	run(t, []row{
		{"blank", blank, "node1 1"},
		{"joined", all(), "node1 2"},
		{"under another name", func(w *world) { w.want.Name = "new" },
			"node1 2; warning: this host joined as node1, not new…"},
		{"localhost", all(blank, func(w *world) { w.want.Name = "localhost" }),
			"usage: localhost can't be a node's name…"},
		{"another cluster's", foreign, "other-cluster: …"},
		{"another tool's", byOtherTool, "hold: joined by another tool…"},
		{"and broken", all(byOtherTool, stopped), "node-not-ready: another tool set this host up…"},
	}, func(w *world) string {
		a := Apply(w.want.Spec, w.Facts)
		return cmp.Or(showFailure(a.Refusal), showHold(a.Hold),
			fmt.Sprint(a.Name, " ", len(a.Cluster.CACerts), showWarnings(a.Warning)))
	})
	noRuntime := onHost(func(h *observed.Host) { h.Sockets = nil })
	run(t, []row{
		{"good", all(), ""},
		{"too new", kubeletIs("1.35.0"), "version-skew: …"},
		{"no runtime", noRuntime, "runtime-down: …"},
		{"which --node-config may name", all(noRuntime, nodeConfigFlag("a/b")), ""},
	}, func(w *world) string {
		blank(w)
		return showFailure(decide(w, PreflightApplication, w.want)...)
	})
}

func TestBootstrap(t *testing.T) {
	run(t, []row{
		{"blank", blank,
			allFiles + ", install the client certificate, start the kubelet (it has not joined); " +
				"warning: …default config"},
		{"healthy", all(), ""},
		{"a damaged certificate is replaced, not removed",
			onHost(func(h *observed.Host) { h.Client = observed.Certificate{Exists: true} }),
			"install the client certificate, start the kubelet (its credentials were lost or damaged)"},
		{"cordoned", all(cordoned, maxPods), "hold: cordoned…"},
		{"cordoned and down", all(cordoned, stopped), "start the kubelet (it was not running)"},
		{"an earlier -e", file(nodeconfig.SettingsPath, "maxPods: 7"), "usage: the kubelet would lose settings…"},
	}, func(w *world) string {
		noRecord(w)
		return showPlan(Bootstrap(w.want, w.Facts).WithCertificate())
	})
	runLater(t, []later{
		{"idle", same, same, ""},
		{"came back", maxPods, all(started, reached(ConfigBegun|Registered)), "keep the config"},
		{"did not", maxPods, all(started, reached(ConfigBegun)), "restore the config"},
		{"nothing to go back to", blank, all(started, reached(ConfigBegun)), ""},
	}, func(a Attempt, _ *world) string { return showSteps(SettleBootstrap(a)) })
}

func TestBootstrapWaits(t *testing.T) {
	run(t, []row{
		{"pending", request(clientCSR, csr.Pending),
			"forever timeout: client CSR csr-0 was not approved in time | …--node node1…"},
		{"approved", request(clientCSR, csr.Approved), "30s csr-not-issued: …"},
		{"denied", request(clientCSR, csr.Denied), "0s csr-refused: …"},
		{"failed", request(clientCSR, csr.Failed), "0s csr-not-issued: …"},
	}, func(w *world) string { return showObstacle(AwaitIssue(w.Node.CSRs[0].Request, w.Node)) })
	runLater(t, []later{
		{"it has one", same, same, "done"},
		{"not asked", blank, started, "45s csr-missing: …"},
		{"pending", blank, all(started, request(servingCSR, csr.Pending)),
			"forever timeout: serving CSR csr-0, for node1 and 10.0.0.5, was not…"},
		{"issued", blank, all(started, request(servingCSR, csr.Issued)), "done"},
		{"denied", blank, all(started, request(servingCSR, csr.Denied)), "2s csr-refused: …"},
	}, awaits(AwaitOwnServing))
	runLater(t, []later{
		{"issued to the kubelet before", blank, all(request(servingCSR, csr.Issued), started), "true"},
		{"to none", blank, started, "false"},
	}, func(a Attempt, w *world) string { return fmt.Sprint(InheritsServing(a, w.Facts)) })
	runLater(t, []later{{"silent", maxPods, started, "…no heartbeat…"}}, awaits(AwaitHeartbeat))
}
