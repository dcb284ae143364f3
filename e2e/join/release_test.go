//go:build lab

package join

import (
	"testing"

	"github.com/installer/installer/internal/testkit/labtest"
	"github.com/installer/installer/internal/testkit/releasetest"
)

// Upgrading the installer must not be an event for a cluster that the last release looks after.
func TestNodesOfTheLastRelease(t *testing.T) {
	t.Parallel()
	released := func(args ...string) {
		t.Helper()
		labtest.StartProgram(t, releasetest.Binary(t), append(args, "-o", "json")...).Wait(t).Report(t, 0)
	}
	hosts := labtest.Blanks(t, "veteran", "tuned", "retired")
	veteran, tuned, retired := hosts[0], hosts[1], hosts[2]
	entries := func(settings string) string {
		return labtest.Inventory(t, "workers:\n  hosts:\n"+tuned.Entry()+retired.Entry()+
			veteran.Entry("node_ip: "+veteran.IP, "node_labels: {tier: web}",
				`node_taints: ["old=yes:PreferNoSchedule"]`, "kubelet_extra_args: {v: 1}", "kubelet_config: "+settings))
	}
	inventory := entries("{maxPods: 44}")
	labtest.Kubectl(t, "-n default create configmap tuning --from-literal kubelet='{podPidsLimit: 4321}'")
	released("join", "-i", inventory, "--limit", "veteran,retired")
	released("join", "-i", inventory, "--limit", "tuned", "--node-config", "default/tuning")
	released("leave", "-i", inventory, "--limit", "retired", "--yes")

	untouched(t, func() {
		proxy := labtest.NewProxy(t, nil)
		for _, command := range []string{"join", "approve", "status"} {
			r := labtest.WantIdle(t, command, "-i", inventory,
				"--limit", "veteran,retired", "--kubeconfig", proxy.Kubeconfig)
			if status := labtest.HostIn(t, r, "retired").Status; status != "skipped" {
				t.Errorf("%s: the host that was removed is %s", command, status)
			}
		}
		if writes := proxy.Writes(); len(writes) > 0 {
			t.Errorf("the API was written to: %q", writes)
		}

		// That release did not note --node-config. Its settings are guarded until a run names it.
		labtest.WantFailure(t, join(t, 2, inventory, "--limit", "tuned"),
			"tuned", "usage", "podPidsLimit", "--node-config ''")
		labtest.WantIdle(t, "join", "-i", inventory, "--limit", "tuned", "--node-config", "default/tuning")
		labtest.WantIdle(t, "join", "-i", inventory)
		// Going back to the last release changes nothing either.
		released("join", "-i", inventory, "--limit", "tuned", "--node-config", "default/tuning", "--fail-on-change")
	}, hosts...)
	labtest.WantWorking(t, "veteran", "tuned")
	if labtest.Node(t, "retired") != nil {
		t.Error("the Node that was removed is back")
	}
	wantRepair(t, "veteran", entries("{maxPods: 45}"))
}
