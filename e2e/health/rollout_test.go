//go:build lab && slow

package health

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/internal/testkit/labtest"
)

func wantStatuses(t *testing.T, r *report.Report, want string) {
	t.Helper()
	var got []string
	for _, host := range r.Hosts {
		if host.Failure != nil {
			host.Status = host.Failure.Code
		}
		got = append(got, host.Status)
	}
	if strings.Join(got, " ") != want {
		t.Errorf("the hosts ended as %q, want %q", got, want)
	}
}

func TestAFailedChangeIsTriedOnce(t *testing.T) {
	t.Parallel()
	hosts, inventory := joined(t, "once-c", "once-a", "once-b")
	bad := []string{"-e", `{kubelet_extra_args: {no-such-flag: "1"}}`}
	wantRestarts(t, "once-c", hosts, func() {
		wantStatuses(t, join(t, 2, inventory, bad...), "kubelet-crashing skipped skipped")
	})
	wantRestarts(t, "", hosts, func() {
		for _, more := range [][]string{nil, {"--check"}} {
			r := join(t, 2, inventory, append(more, bad...)...)
			wantStatuses(t, r, "rollout-halted rollout-halted rollout-halted")
			labtest.WantFailure(t, r, "once-a", "rollout-halted", "--no-such-flag", "once-c", "--retry-failed")
		}
		wantStatuses(t, join(t, 2, hosts[1].Inventory(t), bad...), "rollout-halted")
		labtest.WantIdle(t, "join", "-i", inventory)
	})

	// A repair goes on, with the old config. So does a blank host, unless it would get the change.
	hosts[2].Sh(t, "systemctl stop kubelet")
	blank := labtest.Blanks(t, "once-with", "once-without")
	entries := "workers:\n  hosts:\n"
	for _, h := range append(hosts, blank[0]) {
		entries += h.Entry(`kubelet_extra_args: {no-such-flag: "1"}`)
	}
	wantStatuses(t, join(t, 2, labtest.Inventory(t, entries+blank[1].Entry())),
		"rollout-halted rollout-halted rollout-halted rollout-halted changed")
	labtest.WantWorking(t, "once-b", "once-without")

	wantRestarts(t, "once-c", hosts, func() { join(t, 2, inventory, append(bad, "--retry-failed")...) })
	wantRestarts(t, "once-c once-a once-b", hosts, func() {
		join(t, 0, inventory, "-e", `{kubelet_extra_args: {v: "1"}}`, "--soak", "1s")
	})
}

func TestANodeThatDoesNotRecoverStopsLaterRuns(t *testing.T) {
	t.Parallel()
	hosts, inventory := joined(t, "down1", "down2", "down3")
	for _, h := range hosts { // any restart is its last
		h.Sh(t, dropIn("doom.conf", "ExecStartPre=/usr/bin/test ! -e /root/doomed")+"; touch /root/doomed")
	}
	change := []string{"-e", "{kubelet_config: {registryBurst: 41}}"}
	r := join(t, 2, inventory, change...)
	wantStatuses(t, r, "kubelet-crashing skipped skipped")
	if failure := r.Hosts[0].Failure; strings.Contains(failure.Hint, "--timeout") ||
		!strings.Contains(failure.Evidence["afterwards"], "not seen to work") {
		t.Errorf("failure %+v, want the cause and what became of the node", failure)
	}
	another := []string{"-e", "{kubelet_config: {eventBurst: 42}}", "--soak", "1s"}
	wantRestarts(t, "", hosts[1:], func() {
		wantStatuses(t, join(t, 2, inventory, change...), "kubelet-crashing rollout-halted rollout-halted")
		r := join(t, 2, inventory, another...)
		labtest.WantFailure(t, r, "down2", "rollout-halted", "down1 did not come back", "--max-unavailable")
		wantStatuses(t, join(t, 2, inventory, append(another, "-l", "down3")...), "rollout-halted")
	})

	hosts[1].Sh(t, "rm /root/doomed")
	wantRestarts(t, "down2", hosts[1:], func() {
		join(t, 0, inventory, append(another, "-l", "down2", "--max-unavailable", "2")...)
	})
	hosts[0].Sh(t, "rm /root/doomed")
	hosts[2].Sh(t, "rm /root/doomed")
	// The node that is down goes first. That it works with its old config shows the new one to be at fault.
	wantRestarts(t, "", hosts[1:], func() {
		wantStatuses(t, join(t, 2, inventory, "-e", "{kubelet_extra_args: {nor-this-flag: x}}"),
			"kubelet-crashing skipped skipped")
	})
	join(t, 0, inventory, append(change, "-l", "down3", "--retry-failed", "--soak", "1s")...)
	join(t, 0, inventory, another...)
	labtest.Report(t, 0, "status", "-i", inventory)
}

func TestAChangeThatWouldCostPods(t *testing.T) {
	t.Parallel()
	hosts, inventory := joined(t, "busy1", "busy2")
	for _, h := range hosts {
		for i := range runtime.NumCPU() + 1 {
			h.RunPod(t, h.Name, fmt.Sprint(h.Name, "-", i))
		}
	}
	running := func() string {
		return labtest.Kubectl(t, "get pods -o name --field-selector status.phase=Running | grep -c busy")
	}
	wantRestarts(t, "", hosts, func() {
		for _, signal := range []string{"nodefs.available", "memory.available"} {
			r := join(t, 2, inventory, "-e", "{kubelet_config: {evictionHard: {"+signal+": 99.9%}}}")
			labtest.WantFailure(t, r, "busy1", "node-unhealthy", "would evict", signal)
		}
		labtest.WantFailure(t, join(t, 2, inventory, "-e", "{kubelet_config: {maxPods: 1}}"), "busy1", "node-unhealthy",
			"would end pods")
	})
	if got := running(); got != fmt.Sprint(2*(runtime.NumCPU()+1)) {
		t.Errorf("only %s pods run", got)
	}

	// This one can't be foreseen.
	wantRestarts(t, "busy1", hosts, func() {
		r := join(t, 2, inventory, "-e", "{kubelet_config: {podsPerCore: 1}}", "--max-unavailable", "100%")
		wantStatuses(t, r, "node-unhealthy skipped")
		labtest.WantFailure(t, r, "busy1", "node-unhealthy", "ended pods", "restored, and the node works")
	})
	labtest.Report(t, 0, "status", "-i", inventory)
}

func TestTheFirstNodeIsWatched(t *testing.T) {
	t.Parallel()
	hosts := labtest.Blanks(t, "soak1", "soak2", "soak3")
	hosts[0].Sh(t, "mount -t tmpfs -o size=64m tmpfs /var/lib/kubelet")
	inventory := labtest.Inventory(t, labtest.Group("workers", hosts...))
	join(t, 0, inventory)
	wantRestarts(t, "soak1", hosts, func() {
		run := labtest.Start(t, "join", "-i", inventory, "-o", "json", "--max-unavailable", "3", "--soak", "2m",
			"-e", "{kubelet_config: {evictionHard: {nodefs.available: 8Mi}}}")
		run.AwaitLog(t, "so it is watched")
		hosts[0].Sh(t, "head -c 61M /dev/zero >/var/lib/kubelet/fill")
		r := run.Wait(t).Report(t, 2)
		wantStatuses(t, r, "node-unhealthy skipped skipped")
		labtest.WantFailure(t, r, "soak1", "node-unhealthy", "DiskPressure", "restored, and the node works")
	})

	// A run that is killed there has not seen the change work, so the next one watches that node again.
	change := []string{"join", "-i", inventory, "-e", "{kubelet_config: {maxPods: 43}}", "--max-unavailable", "70%"}
	wantRestarts(t, "soak1", hosts, func() {
		killed := labtest.Start(t, change...)
		killed.AwaitLog(t, "so it is watched")
		killed.Kill()
	})
	run := labtest.Installer(t, append(change, "--soak", "2s")...)
	if run.ExitCode != 0 || strings.Count(run.Stderr, "so it is watched") != 1 ||
		!strings.Contains(run.Stderr, "soak1: it is the first") {
		t.Errorf("want soak1 alone to be watched: %s", run)
	}
}

func TestNodeModulesOnACordonedNode(t *testing.T) {
	t.Parallel()
	hosts, inventory := joined(t, "patched")
	playbook := filepath.Join(t.TempDir(), "patch.yaml")
	if err := os.WriteFile(playbook,
		[]byte("[{hosts: all, gather_facts: false, tasks: [node_ready: , node_serving_csr: ]}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	labtest.Kubectl(t, "cordon patched")
	for _, task := range labtest.Report(t, 0, "run", "-i", inventory, playbook).Hosts[0].Tasks {
		if task.Status != "ok" {
			t.Errorf("%s is %s", task.Name, task.Status)
		}
	}
	hosts[0].Sh(t, "systemctl stop kubelet") // the Node says Ready for most of a minute
	labtest.WantFailure(t, labtest.Report(t, 2, "run", "-i", inventory, playbook, "--timeout", "25s"), "patched",
		"node-not-ready")
}
