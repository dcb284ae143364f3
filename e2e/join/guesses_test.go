//go:build lab

package join

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/installer/installer/internal/testkit/labtest"
)

func TestApproveLeavesAnotherMachinesNodeAlone(t *testing.T) {
	t.Parallel()
	h, _ := joined(t, "node1")
	const taint = `node_taints: ["team=two:NoExecute"]`
	elsewhere := &labtest.Host{Name: "node1", IP: labtest.UnusedIP(t)}
	theirs := elsewhere.Inventory(t, taint)
	wantRefusal(t, []string{"approve", "-i", theirs}, h, "name-taken", h.IP, "node_name")
	wantRefusal(t, []string{"approve", "-i", theirs, "--trust-node-addresses"}, h, "name-taken", h.IP)

	watch := labtest.Start(t, "approve", "-i", theirs, "--watch")
	watch.AwaitLog(t, "name-taken")
	watch.Kill()
	if taints := labtest.Kubectl(t, "get node node1 -o jsonpath={.spec.taints}"); strings.Contains(taints, "team") {
		t.Errorf("the Node has the taints %s", taints)
	}

	// Behind NAT the addresses differ too, and the inventory can say so.
	labtest.Report(t, 0, "approve", "-i", elsewhere.Inventory(t, "node_ip: "+h.IP, "node_labels: {nat: behind}"))
	if labtest.Node(t, "node1").Labels["nat"] != "behind" {
		t.Error("the Node did not get its label")
	}
}

func TestCredentialsAreKeptFromOthers(t *testing.T) {
	t.Parallel()
	_, inventory := joined(t, "alive")
	render := []string{"render", "-i", inventory, "--host", "alive"}
	run := labtest.Installer(t, render...)
	if run.ExitCode != 1 || run.Stdout != "" || !strings.Contains(run.Stderr, "--force") {
		t.Errorf("render for a live node: %s", run)
	}
	labtest.WantNoToken(t, "alive")
	run = labtest.Installer(t, append(render, "--force")...)
	if run.ExitCode != 0 || len(labtest.Tokens(t, "alive")) != 1 {
		t.Errorf("render --force: %s", run)
	}

	file := filepath.Join(t.TempDir(), "bootstrap.conf")
	output, err := execShell(t, `umask 022; "$0" kubeconfig --node unborn --ttl 1m >"$1"`, labtest.Binary(), file)
	if err != nil {
		t.Fatal(err, string(output))
	}
	if info := must(os.Stat(file)); info.Mode() != 0o600 || info.Size() == 0 {
		t.Errorf("the kubeconfig has mode %s and %d bytes", info.Mode(), info.Size())
	}
}

func TestWorkerListedInTheControlPlaneIsNoSuccess(t *testing.T) {
	t.Parallel()
	h, _ := joined(t, "hopeful")
	untouched(t, func() {
		r := join(t, 2, labtest.Inventory(t, labtest.Group("control_plane", h)))
		labtest.WantFailure(t, r, "hopeful", "inventory-invalid", "joined as a worker", "installer leave")
	}, h)
}

func TestAnsiblesTagsDoNotReachTheBuiltInSteps(t *testing.T) {
	t.Parallel()
	inventory := labtest.Blank(t, "untagged").Inventory(t)
	output, err := execShell(t, `ANSIBLE_SKIP_TAGS=all,untagged ANSIBLE_RUN_TAGS=other "$0" join -i "$1" --timeout 2m`,
		labtest.Binary(), inventory)
	if err != nil {
		t.Fatal(err, string(output))
	}
	labtest.WantWorking(t, "untagged")
}
