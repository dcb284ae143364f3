//go:build lab && slow

package health

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/internal/testkit/labtest"
)

func TestTheTestPod(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "tested")
	inventory := h.Inventory(t, `node_taints: ["only=mine:NoExecute"]`)
	var refuse, blind atomic.Bool
	proxy := labtest.NewProxy(t, func(w http.ResponseWriter, r *http.Request) bool {
		refused := refuse.Load() && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods")
		refused = refused || blind.Load() && r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/events")
		if refused {
			http.Error(w, "exceeded quota", http.StatusForbidden)
		}
		return refused
	})
	pods := func(wantExit int, args ...string) (created int, r *report.Report) {
		t.Helper()
		before := len(proxy.Writes())
		r = join(t, wantExit, inventory, append(args, "--kubeconfig", proxy.Kubeconfig)...)
		wantNoTestPod(t, "tested")
		return strings.Count(strings.Join(proxy.Writes()[before:], "\n")+"\n", "/pods\n"), r
	}
	wantPods := func(want, wantExit int, args ...string) *report.Report {
		t.Helper()
		got, r := pods(wantExit, args...)
		if got != want {
			t.Errorf("with %q it created %d pods, want %d", args, got, want)
		}
		return r
	}

	wantWarning(t, wantPods(0, 0, "--no-wait-ready"), "no test pod has shown that tested runs pods")
	wantPods(0, 0, "--test-pod", "none")
	wantPods(0, 0, "--check")
	refuse.Store(true)
	_, r := pods(0)
	wantWarning(t, r, "no test pod has shown")
	refuse.Store(false)
	if wantPods(1, 0).Changed {
		t.Error("a test pod counts as a change")
	}
	before := len(proxy.Writes())
	if wantPods(0, 0); len(proxy.Writes()) > before {
		t.Errorf("an idle run wrote %q", proxy.Writes()[before:])
	}
	wantPods(1, 0, "--test-pod", "all")
	join(t, 0, inventory, "--test-pod", "all")
	if running := h.Sh(t, "ctr -n k8s.io tasks ls -q"); running != "" {
		t.Errorf("these have outlived the run: %s", running)
	}

	// A fault that comes later is found by --test-pod all, and then stays a failure.
	h.Sh(t, oldCNI)
	killed := labtest.Start(t, "join", "-i", inventory, "--test-pod", "all")
	killed.AwaitLog(t, "antrea")
	killed.Kill()
	labtest.Kubectl(t, "-n kube-system get pod installer-test-tested -o yaml | "+
		"sed 's/namespace: kube-system/namespace: strict/; /resourceVersion/d; /uid/d' >/root/pod.yaml")
	labtest.Kubectl(t, "create namespace strict")
	labtest.Kubectl(t, "label namespace strict pod-security.kubernetes.io/enforce=restricted")
	labtest.Eventually(t, 30*time.Second, func() error { // until the namespace has its service account
		_, err := labtest.ControlPlane().TrySh("kubectl --kubeconfig /etc/kubernetes/admin.conf " +
			"create --dry-run=server -f /root/pod.yaml")
		return err
	})
	wantPods(0, 0, "--test-pod", "none") // which removes the killed run's
	blind.Store(true)                    // as under a role that may only list events
	labtest.WantFailure(t, wantPods(1, 2), "tested", "pod-failed", "antrea")
}

// Neither is the node's fault, so a new pod is judged, with no wait for the kubelet's next try.
func TestAPodThatCameTooEarlyOrLeftUnseenIsReplaced(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "twice")
	h.Sh(t, "mv /usr/lib/cni/ptp /usr/lib/cni/real-ptp")
	h.WriteFile(t, "/usr/lib/cni/ptp", `#!/bin/sh
[ "$CNI_COMMAND" = ADD ] && mkdir /run/failed-once 2>/dev/null && exit 1
exec /usr/lib/cni/real-ptp
`)
	h.Sh(t, "chmod +x /usr/lib/cni/ptp")
	var snatch atomic.Bool
	proxy := labtest.NewProxy(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/pods/") && snatch.Swap(false) {
			_, _ = labtest.ControlPlane().TrySh("kubectl --kubeconfig /etc/kubernetes/admin.conf " +
				"-n kube-system delete pod --force installer-test-twice")
		}
		return false
	})
	podsOfAJoin := func() int {
		r := join(t, 0, h.Inventory(t), "--test-pod", "all", "--kubeconfig", proxy.Kubeconfig)
		if wantNoTestPod(t, "twice"); strings.Contains(strings.Join(r.Warnings, "\n"), "test pod") {
			t.Errorf("it warns: %q", r.Warnings)
		}
		return strings.Count(strings.Join(proxy.Writes(), "\n")+"\n", "/pods\n")
	}
	if pods := podsOfAJoin(); pods < 2 {
		t.Errorf("it asked for %d pods, and the first could not start", pods)
	}
	// A pod is hurried only if its event comes before its status, as it mostly does.
	for range 8 {
		if snatch.Store(true); podsOfAJoin() == 2 {
			return
		}
	}
	t.Error("no pod was ever replaced")
}

func TestATroubledPodThatFillsTheQuotaIsJudged(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "rationed")
	h.Sh(t, oldCNI)
	var full atomic.Bool
	proxy := labtest.NewProxy(t, func(w http.ResponseWriter, r *http.Request) bool {
		refused := r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods") && full.Swap(true)
		if refused {
			http.Error(w, "exceeded quota", http.StatusForbidden)
		}
		return refused
	})
	labtest.WantFailure(t, join(t, 2, h.Inventory(t), "--kubeconfig", proxy.Kubeconfig), "rationed", "pod-failed")
	wantNoTestPod(t, "rationed")
}

func TestSettingsThatStopBeingInForce(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "drifter")
	// The kubelet spells several of these its own way, or leaves them out.
	inventory := h.Inventory(t,
		"kubelet_config: {maxPods: 42, syncFrequency: 2m, containerLogMaxSize: 20Mi, readOnlyPort: 0, "+
			"failSwapOn: false, oomScoreAdj: 0, kubeAPIBurst: 0, podPidsLimit: 1000000, clusterDNS: [10.96.0.10], "+
			"memoryThrottlingFactor: 0.80, featureGates: {GracefulNodeShutdown: false}, kubeReserved: {cpu: 100m}, "+
			"logging: {verbosity: 1, flushFrequency: 10s}, registryBurst: 5}",
		"kubelet_extra_args: {registry-burst: 6}")
	join(t, 0, inventory)
	if r := labtest.Report(t, 0, "status", "-i", inventory); len(r.Warnings) > 0 {
		t.Errorf("status warns: %q", r.Warnings)
	}

	const later = "/etc/kubernetes/kubelet.conf.d/90-tuning.conf"
	h.WriteFile(t, later, "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 7\n")
	h.Sh(t, "systemctl restart kubelet")
	labtest.WantFailure(t, join(t, 2, inventory), "drifter", "config-overridden", later, "maxPods")
	labtest.WantFailure(t, labtest.Report(t, 2, "status", "-i", inventory), "drifter", "config-overridden")
	h.Sh(t, "rm "+later)
	labtest.WantFailure(t, join(t, 2, inventory), "drifter", "config-overridden", "systemctl restart kubelet")
	h.Sh(t, "systemctl restart kubelet")
	labtest.WantIdle(t, "join", "-i", inventory)
	labtest.Report(t, 0, "status", "-i", inventory)
}

func TestPressureOnANodeThatHasWorked(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "filling")
	h.Sh(t, "mount -t tmpfs -o size=64m tmpfs /var/lib/kubelet")
	inventory := h.Inventory(t, "kubelet_config: {evictionHard: {nodefs.available: 10%}}")
	join(t, 0, inventory)
	h.Sh(t, "head -c 61M /dev/zero >/var/lib/kubelet/fill")
	labtest.Kubectl(t, "wait --for condition=DiskPressure node/filling --timeout 90s")
	wantWarning(t, labtest.WantIdle(t, "join", "-i", inventory), "DiskPressure")
	labtest.WantFailure(t, labtest.Report(t, 2, "status", "-i", inventory), "filling", "node-unhealthy", "DiskPressure")

	// It is repaired all the same, and then fails, although the new kubelet has yet to notice.
	h.Sh(t, "systemctl stop kubelet")
	labtest.WantFailure(t, join(t, 2, inventory), "filling", "node-unhealthy", "/var/lib/kubelet", "% full")
	h.Sh(t, "systemctl is-active kubelet")
}
