//go:build lab

package selfjoin

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/installer/installer/internal/testkit/labtest"
)

func TestWatchFollowsTheInventory(t *testing.T) {
	t.Parallel()
	kubeconfig := sharedKubeconfig(t)
	inventory := newVolume(t, workers("kept", "removed", "last"))
	approver := labtest.Start(t, "approve", "--watch", as(t, "approve-watch"),
		"-i", filepath.Join(inventory.dir, "hosts.yaml"))
	const tookUp = "watching for CSRs"
	awaitLog(t, approver, tookUp, 1)

	inventory.set(t, "workers: {hosts: [")
	awaitLog(t, approver, "the one before stays in force", 1)
	inventory.set(t, "all: {vars: {cluster_ca_hash: 'sha256:"+strings.Repeat("0", 64)+"'}}\n"+workers("foreign"))
	awaitLog(t, approver, "the one before stays in force", 2)
	foreign := ask(t, kubeconfig, "foreign")
	awaitApproved(t, ask(t, kubeconfig, "kept"))

	inventory.set(t, workers("added", "last"))
	awaitLog(t, approver, tookUp, 2)
	removed := ask(t, kubeconfig, "removed")
	awaitApproved(t, ask(t, kubeconfig, "added"))

	inventory.set(t, workers())
	awaitLog(t, approver, tookUp, 3)
	last := ask(t, kubeconfig, "last")
	inventory.set(t, workers("later"))
	awaitApproved(t, ask(t, kubeconfig, "later"))

	for _, request := range []string{foreign, removed, last} {
		if !isPending(t, request) {
			t.Errorf("CSR %s was approved", request)
		}
	}
}

func TestReplicasTakeTurns(t *testing.T) {
	t.Parallel()
	kubeconfig := sharedKubeconfig(t)
	inventory := newVolume(t, workers("first"))
	replica := func() *labtest.Process {
		return labtest.Start(t, "approve", "--watch", "--lease", "turns", "-i", inventory.dir)
	}
	leader := replica()
	awaitLog(t, leader, "holding the Lease", 1)
	standby := replica()
	awaitLog(t, standby, "standing by", 1)
	awaitApproved(t, ask(t, kubeconfig, "first"))

	inventory.set(t, workers("second", "third"))
	awaitLog(t, standby, "the inventory has changed", 1)
	if strings.Contains(standby.Stderr(), "watching") {
		t.Error("both replicas were approving")
	}
	leader.Signal(t, syscall.SIGTERM)
	if status := leader.Wait(t).ExitCode; status != 143 {
		t.Errorf("exit status %d, want 143", status)
	}
	awaitApproved(t, ask(t, kubeconfig, "second"))

	kubectl(t, "", "-n", "kube-system", "patch", "lease", "turns",
		"-p", `{"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}}`)
	awaitLog(t, standby, "lost the Lease", 1)
	third := ask(t, kubeconfig, "third")
	kubectl(t, "", "-n", "kube-system", "get", "lease", "turns") // time for an approval that must not come
	if !isPending(t, third) {
		t.Error("a replica that had lost the Lease approved")
	}
	kubectl(t, "", "-n", "kube-system", "delete", "lease", "turns")
	awaitApproved(t, third)
}
