package plan

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

func found(edit func(*observed.Prerequisites)) change {
	return func(w *world) { edit(w.Prerequisites) }
}

func kubeletIs(text string) change {
	return found(func(p *observed.Prerequisites) { p.KubeletVersion = version.MustParse(text) })
}

func preflight(w *world) []*tasks.Failure {
	d := w.decision()
	return decide(w, Preflight, d)
}

var swapOn = found(func(p *observed.Prerequisites) { p.Swaps = []string{"/swap"} })

func TestPreflight(t *testing.T) {
	host := func(edit func(*observed.Host)) change { return all(blank, onHost(edit)) }
	cgroupfs := found(func(p *observed.Prerequisites) { p.CgroupDriver = "cgroupfs" })
	noBootstrap := onDisk(kubeadmDropIn, "")
	blocked := func(layer string) change {
		return func(w *world) { w.Route = &observed.Blockage{Layer: layer, Cause: "why"} }
	}
	controlPlane := all(blank, listedInControlPlane)
	cgroupV1 := found(func(p *observed.Prerequisites) { p.CgroupV1 = true })
	at135 := all(kubeletIs("1.35.0"), func(w *world) { w.Cluster.Version = version.MustParse("1.35.0") })
	failsOnV1 := func(fails bool) change {
		return func(w *world) { w.want.Settings = nodeconfig.Settings{"failCgroupV1": fails} }
	}
	walled := func(name string, from, to int) change {
		return func(w *world) {
			w.Prerequisites.MayHaveFirewall = true
			w.Firewalls = &[]observed.Firewall{
				{Name: name, Zones: []string{"work"}, Open: []observed.Ports{{From: from, To: to}}},
			}
		}
	}
	localProxy := func(w *world) { w.ProxyServer = new("https://127.0.0.1:6443") }
	unhonoured := func(w *world) { w.want.Unhonoured = errors.New("kube_reserved") }
	run(t, []row{
		{"a good host", blank, ""},
		{"no systemd", host(func(h *observed.Host) { h.Systemd = false }), "kubelet-missing: …systemd…"},
		{"no kubelet", host(func(h *observed.Host) { h.KubeletPath = "" }),
			"kubelet-missing: … | install the kubelet package, version 1.34"},
		{"no unit", host(func(h *observed.Host) { h.Kubelet.Load = "not-found" }),
			"kubelet-missing: …no kubelet.service…"},
		{"but Ignition has one", all(host(func(h *observed.Host) {
			h.Kubelet.Load = "not-found"
		}), withIgnition(func(i *Ignition) { i.HasUnit = true })), ""},
		{"masked", host(func(h *observed.Host) { h.Kubelet.Load = "masked" }), "kubelet-missing: …unmask kubelet"},
		{"no version", all(blank, found(func(p *observed.Prerequisites) { p.KubeletVersion = nil })),
			"kubelet-missing: …--version printed…"},
		{"too new", all(blank, kubeletIs("1.35.0")), "version-skew: …"},
		{"three behind", all(blank, kubeletIs("1.31.0")), ""},
		{"four behind", all(blank, kubeletIs("1.30.0")), "version-skew: …at least 1.31…"},

		{"firewalld", all(blank, walled("firewalld", 22, 22)), "firewall-closed: …10250…firewalld | on the host: " +
			"firewall-cmd --zone=work --add-port=10250/tcp && " +
			"firewall-cmd --zone=work --add-port=10250/tcp --permanent"},
		{"ufw", all(blank, walled("ufw", 10251, 20000)), "firewall-closed: …ufw | on the host: ufw allow 10250/tcp"},
		{"an open port", all(blank, walled("ufw", 10250, 10250)), ""},
		{"not the kubelet's", all(blank, walled("ufw", 10250, 10250),
			func(w *world) { w.want.Settings = nodeconfig.Settings{"port": 10260} }), "firewall-closed: …10260…"},
		{"a node behind a firewall is repaired", all(noBootstrap, walled("ufw", 22, 22)), ""},

		{"cgroup v1", all(blank, cgroupV1), ""},
		{"cgroup v1 from 1.35", all(blank, cgroupV1, at135), "cgroup-v1: …1.35.0…failCgroupV1: false}"},
		{"cgroup v2 from 1.35", all(blank, at135), ""},
		{"cgroup v1 allowed", all(blank, cgroupV1, at135, failsOnV1(false)), ""},
		{"cgroup v1 barred early", all(blank, cgroupV1, failsOnV1(true)), "cgroup-v1: …"},
		{"a name of 63", all(blank, func(w *world) { w.Node.Name = strings.Repeat("n", 63) }), ""},
		{"a name of 64", all(blank, func(w *world) { w.Node.Name = strings.Repeat("n", 64) }),
			"inventory-invalid: …64 characters…"},
		{"kube-proxy on loopback", all(blank, localProxy), "api-unreachable-from-host: …127.0.0.1:6443…"},
		{"with Kubespray's balancer", all(blank, localProxy, func(w *world) {
			w.Exists = map[string]bool{"/etc/kubernetes/manifests/haproxy.yml": true}
		}), ""},
		{"with one that the kubelet uses",
			all(blank, localProxy, func(w *world) { w.want.Endpoint = "https://localhost:6443" }), ""},
		{"on a node that has joined", all(stopped, localProxy, unhonoured), ""},
		{"a repair that changes the config", all(stopped, maxPods, unhonoured), "inventory-invalid: kube_reserved…"},
		{"or only a flag", all(stopped, withFlag("v", "2"), unhonoured), "inventory-invalid: kube_reserved…"},
		{"a variable that can't be honoured", all(blank, unhonoured), "inventory-invalid: kube_reserved…"},

		{"no runtime", host(func(h *observed.Host) { h.Sockets = nil }), "runtime-down: …enable --now containerd"},
		{"no CRI-O", all(blank, found(func(p *observed.Prerequisites) { p.HasSocket = false }), func(w *world) {
			w.want.ExtraArgs = map[string]string{"container-runtime-endpoint": "unix:///run/crio/crio.sock"}
		}), "runtime-down: …enable --now crio"},
		{"no CRI", all(blank, found(func(p *observed.Prerequisites) { p.RuntimeProblem = "no CRI" })),
			"runtime-down: no CRI | …"},
		{"an edit that awaits the runtime's restart", all(stopped, found(func(p *observed.Prerequisites) {
			p.CgroupDriver, p.ConfiguredDriver = "systemd", "cgroupfs"
		})), "cgroup-driver: …cgroupfs from its next start…"},
		{"cgroup driver", all(stopped, cgroupfs), "cgroup-driver: the kubelet would use the systemd…"},
		{"which the runtime reports",
			all(stopped, cgroupfs, found(func(p *observed.Prerequisites) { p.DriverFromRuntime = true })), ""},
		{"swap", all(blank, swapOn), "swap-on: …/swap…"},
		{"allowed", all(blank, swapOn, func(w *world) { w.want.Settings = nodeconfig.Settings{"failSwapOn": false} }),
			""},
		{"clock ahead", host(func(h *observed.Host) { h.ClockOffset = 3 * time.Minute }),
			"clock-skew: …3m0s ahead of…"},
		{"clock behind", all(blank, func(w *world) { w.Now = now.Add(3 * time.Minute) }), "clock-skew: …3m0s behind…"},
		{"node_ip", all(blank, func(w *world) { w.want.IPs = []string{"10.0.0.6"} }),
			"inventory-invalid: …has only 10.0.0.5…"},

		{"DNS", all(blank, found(func(p *observed.Prerequisites) { p.APINameUnknown = true })),
			"api-unreachable-from-host: DNS: …api.example…"},
		{"TCP", all(blank, blocked("TCP")), "api-unreachable-from-host: TCP: …: why | give the host a route…"},
		{"TLS", all(blank, blocked("TLS")), "api-unreachable-from-host: TLS: …SANs…"},

		{"the API waits for this kubelet", all(inControlPlane, stopped, blocked("TCP")), ""},
		{"to where the kubelet goes now", all(byOtherTool, blocked("TCP"), onHost(func(h *observed.Host) {
			h.Kubeconfig.Server = "https://10.0.0.1"
		})), "…the API at 10.0.0.1:…"},
		{"not a URL", all(blank, func(w *world) { w.want.Endpoint = "https://[" }), "task-failed: …not a URL…"},

		{"another tool's kubelet would not read a token", all(byOtherTool, expired, noBootstrap),
			"csr-missing: …join --adopt…"},
		{"nor would Ignition's", all(blank, noBootstrap, withIgnition(nil)), "csr-missing: neither the config…"},

		{"kubeadm", controlPlane, ""},
		{"missing", all(controlPlane, func(w *world) { w.Kubeadm.Version = nil }),
			"kubelet-missing: there is no kubeadm…"},
		{"of another release", all(controlPlane, func(w *world) { w.Kubeadm.Version = version.MustParse("1.33.0") }),
			"version-skew: kubeadm is 1.33.0…"},
		{"not kubeadm's cluster", all(controlPlane, func(w *world) { w.Cluster.Kubeadm.KubernetesVersion = "" }),
			"task-failed: …kubeadm-config…"},
		{"no endpoint", all(controlPlane, func(w *world) { w.Cluster.Kubeadm.ControlPlaneEndpoint = "" }),
			"task-failed: …no controlPlaneEndpoint…"},

		{"all are reported", all(blank, swapOn, kubeletIs("1.35.0"), blocked("TCP")),
			"api-unreachable-from-host: …\nversion-skew: …\nswap-on: …"},
	}, func(w *world) string { return showFailure(preflight(w)...) })
}

func TestARuntimeThatIsDownGetsOneMoreLook(t *testing.T) {
	w := healthy(blank, onHost(func(h *observed.Host) { h.Sockets = nil }))
	preflight(w)
	if fmt.Sprint(w.asked) != "[Prerequisites Runtime Prerequisites Service Route Resources ProxyServer]" {
		t.Errorf("it asked for %v", w.asked)
	}
}

func TestMendable(t *testing.T) {
	run(t, []row{
		{"one", swapOn, "swap-on true"},
		{"two", all(swapOn, kubeletIs("1.35.0")), "version-skew, swap-on true"},
		{"one of them not", all(swapOn, func(w *world) { w.want.IPs = []string{"10.0.0.6"} }),
			"swap-on, inventory-invalid false"},
	}, func(w *world) string {
		blank(w)
		codes, mendable := Mendable(failure.From(Together(preflight(w)), ""))
		return fmt.Sprint(codes, " ", mendable)
	})
	if err := Together(nil); err != nil {
		t.Errorf("no failure makes %v", err)
	}
}

func TestLooksWell(t *testing.T) {
	run(t, []row{
		{"healthy", all(), "true"},
		{"to be changed", maxPods, "false"},
		{"silent", staleBeat, "false"},
		{"not Ready", notReadyFor(""), "false"},
		{"no runtime", onHost(func(h *observed.Host) { h.Sockets = nil }), "false"},
	}, func(w *world) string {
		d := w.decision()
		return fmt.Sprint(decide(w, LooksWell, d))
	})
}

func TestKubeletSetting(t *testing.T) {
	run(t, []row{
		{"the default", all(), "systemd"},
		{"a setting", func(w *world) { w.want.Settings = nodeconfig.Settings{"cgroupDriver": "a"} }, "a"},
		{"a flag", func(w *world) { w.want.ExtraArgs = map[string]string{"cgroup-driver": "b"} }, "b"},
	}, func(w *world) string { return w.decision().KubeletSetting("cgroupDriver", "cgroup-driver") })
}
