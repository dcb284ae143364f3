//go:build lab && slow

// Package health tests that join's "ok" means a node that runs pods, and that a bad change reaches one node, once.
package health

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/internal/testkit/labtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // the tests mostly wait
	labtest.Main(m)
}

func join(t *testing.T, wantExit int, inventory string, args ...string) *report.Report {
	t.Helper()
	return labtest.Report(t, wantExit, append([]string{"join", "-i", inventory, "--timeout", "150s"}, args...)...)
}

// joined returns working nodes, and their inventory.
func joined(t *testing.T, names ...string) ([]*labtest.Host, string) {
	t.Helper()
	hosts := labtest.Blanks(t, names...)
	inventory := labtest.Inventory(t, labtest.Group("workers", hosts...))
	join(t, 0, inventory)
	return hosts, inventory
}

// restarts returns the hosts whose kubelets were restarted during a call.
func restarts(t *testing.T, hosts []*labtest.Host, during func()) string {
	t.Helper()
	const show = "systemctl show kubelet -p InvocationID"
	var before, restarted []string
	for _, h := range hosts {
		before = append(before, h.Sh(t, show))
	}
	during()
	for i, h := range hosts {
		if h.Sh(t, show) != before[i] {
			restarted = append(restarted, h.Name)
		}
	}
	return strings.Join(restarted, " ")
}

func wantRestarts(t *testing.T, want string, hosts []*labtest.Host, during func()) {
	t.Helper()
	if got := restarts(t, hosts, during); got != want {
		t.Errorf("kubelets restarted: %q, want %q", got, want)
	}
}

func wantWarning(t *testing.T, r *report.Report, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(r.Warnings, "\n"), text) {
		t.Errorf("the warnings %q do not mention %q", r.Warnings, text)
	}
}

func wantNoTestPod(t *testing.T, node string) {
	t.Helper()
	if pods := labtest.Kubectl(t, "-n kube-system get pods -o name --field-selector spec.nodeName="+node); pods != "" {
		t.Errorf("left on %s: %s", node, pods)
	}
}

// dropIn returns the script that gives the kubelet's unit one.
func dropIn(name, settings string) string {
	return fmt.Sprintf("mkdir -p %[1]s; cat >%[1]s/%[2]s <<'END'\n[Service]\n%[3]s\nEND\nsystemctl daemon-reload",
		dropIns, name, settings)
}

const (
	dropIns    = "/etc/systemd/system/kubelet.service.d"
	containerd = "/etc/containerd/config.toml"
	// restartRuntime follows an edit of containerd's config.
	restartRuntime = "; systemctl restart containerd"
	oldCNI         = `echo '{"cniVersion": "0.4.0", "name": "old", "plugins": [{"type": "antrea"}]}' ` +
		">/etc/cni/net.d/05-old.conflist" + restartRuntime
)
