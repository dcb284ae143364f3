//go:build lab

// Package stock tests the built binary against a cluster as kubeadm makes it by default. The tests
// change the cluster itself, so they run one at a time.
package stock

import (
	"fmt"
	"strings"
	"testing"

	"github.com/installer/installer/internal/testkit/labtest"
)

func TestMain(m *testing.M) { labtest.MainOn(m, labtest.Stock) }

func TestJoinOnAStockCluster(t *testing.T) {
	cp, hosts := labtest.ControlPlane(), labtest.Blanks(t, "ours", "theirs")
	hosts[1].Sh(t, cp.Sh(t, "kubeadm token create --print-join-command")+" --ignore-preflight-errors all")
	args := []string{"-i", labtest.Inventory(t, labtest.Group("control_plane", cp)+labtest.Group("workers", hosts...))}
	before := cp.Fingerprint(t) + hosts[1].Fingerprint(t)
	r := labtest.Report(t, 0, append(args, "join")...)
	if cp.Fingerprint(t)+hosts[1].Fingerprint(t) != before {
		t.Error("a node that kubeadm joined was touched")
	}
	ours, theirs := labtest.HostIn(t, r, "ours"), labtest.HostIn(t, r, "theirs")
	if len(ours.CSRs) != 2 || len(theirs.CSRs) != 0 {
		t.Errorf("CSRs %+v and %+v, want two and none", ours.CSRs, theirs.CSRs)
	}
	labtest.WantWorking(t, "cp1", "ours", "theirs")
	for _, command := range []string{"join", "approve", "status"} {
		labtest.WantIdle(t, append(args, command)...)
	}

	// This API server says "ok" of any certificate, so only a look at the host finds a self-signed one.
	hosts[0].Sh(t, "cat /dev/null >/var/lib/kubelet/pki/kubelet-server-current.pem")
	hosts[0].WriteFile(t, "/var/lib/kubelet/pki/kubelet-server-current.pem",
		hosts[1].Sh(t, "cat /var/lib/kubelet/pki/kubelet.crt /var/lib/kubelet/pki/kubelet.key"))
	if csrs := labtest.HostIn(t, labtest.Report(t, 0, append(args, "join")...), "ours").CSRs; len(csrs) != 1 {
		t.Errorf("CSRs %+v, want a new serving one", csrs)
	}
	hosts[0].RunPod(t, "ours", "stock-pod")
}

func TestClusterWithNoKubeletConfigThatApprovesEveryToken(t *testing.T) {
	h := labtest.Blank(t, "plain")
	labtest.Kubectl(t, "-n kube-system get configmap kubelet-config -o yaml | "+
		"sed '/resourceVersion\\|uid/d' >/root/kubelet-config.yaml")
	labtest.Kubectl(t, "-n kube-system delete configmap kubelet-config")
	labtest.Kubectl(t,
		"create clusterrolebinding lax --clusterrole "+
			"system:certificates.k8s.io:certificatesigningrequests:nodeclient --group system:bootstrappers")
	defer labtest.Kubectl(t, "delete clusterrolebinding lax")
	defer labtest.Kubectl(t, "create -f /root/kubelet-config.yaml")

	r := labtest.Report(t, 0, "join", "-i", h.Inventory(t))
	if !strings.Contains(fmt.Sprint(r.Warnings), "approves any node name") {
		t.Errorf("warnings %q, want one that tokens are not bound", r.Warnings)
	}
	run := labtest.Installer(t, "kubeconfig", "--node", "unborn")
	if run.ExitCode != 1 || !strings.Contains(run.Stderr, "any node") {
		t.Errorf("kubeconfig hands out a token that is not bound: %s", run)
	}
	labtest.WantWorking(t, "plain")
	labtest.WantIdle(t, "join", "-i", h.Inventory(t))
}

func TestSignerThatIsDownAndAPIThatRestarts(t *testing.T) {
	cp, h := labtest.ControlPlane(), labtest.Blank(t, "unlucky")
	inventory := h.Inventory(t)
	cp.Sh(t, "pkill -STOP kube-controller")
	r := labtest.Report(t, 2, "join", "-i", inventory)
	labtest.WantFailure(t, r, "unlucky", "csr-not-issued", "kube-controller-manager")
	labtest.WantNoToken(t, "unlucky")

	run := labtest.Start(t, "join", "-i", inventory, "-o", "json")
	run.AwaitLog(t, "approved client")
	cp.Sh(t, "pkill -KILL kube-apiserver; pkill -CONT kube-controller")
	down := labtest.Report(t, 1, "join", "-i", inventory, "--connect-timeout", "100ms")
	if down.Error.Code != "api-unreachable" {
		t.Errorf("error %+v, want api-unreachable", down.Error)
	}
	run.Wait(t).Report(t, 0)
	labtest.WantWorking(t, "unlucky")
}
