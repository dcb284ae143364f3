package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
)

// The kubelet's unit.

const overrideConf = "/etc/systemd/system/kubelet.service.d/override.conf"

func onDisk(path, content string) change {
	return func(w *world) { *w.Service = w.Service.With(path, content) }
}

func dropIn(settings string) change { return onDisk(overrideConf, "[Service]\n"+settings) }

func wants(settings string) change {
	return func(w *world) { w.want.Settings = must(nodeconfig.ParseSettings([]byte(settings))) }
}

// applied has the host's files, and its kubelet, already be what is wanted.
func applied(w *world) {
	c := newConfig(w.want, w.Facts)
	for _, rendered := range nodeconfig.Render(c.cluster, c.node()) {
		all(file(rendered.Path, string(rendered.Content)), onDisk(rendered.Path, string(rendered.Content)))(w)
	}
	w.Configz, w.Host.Flags = new(c.overrides()), nodeconfig.Flags(c.node())
}

func disk(directory string, edit func(*observed.Disk)) change {
	return func(w *world) {
		one := observed.Disk{Mount: "/mnt", Space: observed.Gauge{Free: 50 << 30, Total: 100 << 30}}
		edit(&one)
		w.Resources.Disks[directory] = one
	}
}

var nearlyFull = disk(nodeconfig.KubeletDir, func(d *observed.Disk) { d.Space.Free = 4 << 30 })

func TestPreflightOfTheUnit(t *testing.T) {
	blocked := func(w *world) { w.Route = &observed.Blockage{Layer: "TCP", Cause: "why"} }
	proxy := dropIn("Environment=HTTPS_PROXY=http://me:secret@proxy:3128")
	replaced := dropIn("ExecStart=\nExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml")
	run(t, []row{
		{"a later drop-in", all(blank, replaced), "config-overridden: " + overrideConf + " replaces…--config-dir…"},
		{"which must not stop a repair", all(stopped, replaced), ""},
		{"a flag", all(maxPods, onDisk("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--max-pods=7")),
			"config-overridden: --max-pods in /etc/default/kubelet overrides our maxPods | …"},
		{"the inventory's own flag",
			all(maxPods, func(w *world) { w.want.ExtraArgs = map[string]string{"max-pods": "7"} }), ""},
		{"a later file", all(maxPods, onDisk(nodeconfig.DropInDir+"/90.conf", "maxPods: 7")),
			"…/90.conf overrides our maxPods…"},
		{"an earlier one", all(maxPods, onDisk(nodeconfig.DropInDir+"/05.conf", "maxPods: 7")), ""},
		{"a flag from a drop-in's environment",
			all(blank, swapOn, dropIn("Environment=KUBELET_EXTRA_ARGS=--fail-swap-on=false")), ""},

		{"a proxy", all(blank, blocked, proxy),
			"api-unreachable-from-host: proxy: the kubelet would go through proxy:3128 " +
				"(HTTPS_PROXY in " + overrideConf + ")…: why | on the host, set NO_PROXY=api.example in " +
				overrideConf +
				"…"},
		{"with other exceptions", all(blank, blocked, proxy, onDisk("/etc/default/kubelet", "no_proxy=a,b")),
			"…set no_proxy=a,b,api.example in /etc/default/kubelet…"},
		{"that the API is exempt from", all(blank, blocked, proxy, onDisk("/etc/default/kubelet", "NO_PROXY=.example")),
			"…: TCP: …"},
		{"that looks the name up",
			all(blank, proxy, found(func(p *observed.Prerequisites) { p.APINameUnknown = true })), ""},
	}, func(w *world) string { return showFailure(preflight(w)...) })
}

func TestPreflightOfResources(t *testing.T) {
	const etc = "/etc/kubernetes"
	readOnly := disk(etc, func(d *observed.Disk) { d.ReadOnly = true })
	half := disk(nodeconfig.KubeletDir, func(*observed.Disk) {})
	run(t, []row{
		{"read-only", all(blank, readOnly),
			"node-unhealthy: /etc/kubernetes is on the mount /mnt, which is read-only | …"},
		{"where a restart writes nothing", all(stopped, readOnly), ""},
		{"full", all(blank, disk(etc, func(d *observed.Disk) { d.Space.Free = 0 })), "…which is full | …"},
		{"but for root", all(blank, disk(etc, func(d *observed.Disk) { d.Space.Free, d.Reserved = 0, 1<<30 })), ""},
		{"no inodes", all(blank, disk(etc, func(d *observed.Disk) { d.Inodes.Total = 9 })), "…no inode left…"},

		{"below the default threshold", all(blank, nearlyFull),
			"node-unhealthy: …/var/lib/kubelet (mounted at /mnt) is 96% full, " +
				"with 4.0 GiB of 100.0 GiB free, and evictionHard nodefs.available is 10% | …"},
		{"which is turned off", all(blank, nearlyFull, wants("evictionHard: {nodefs.available: 100%}")), ""},
		{"or replaced by a flag", all(blank, nearlyFull, func(w *world) {
			w.want.ExtraArgs = map[string]string{"eviction-hard": "nodefs.available<1Gi"}
		}), ""},
		{"or by config.yaml", all(blank, nearlyFull, func(w *world) {
			const text = "{cgroupDriver: systemd, evictionHard: {pid.available: 1%}}"
			w.Config.Kubelet = must(nodeconfig.ParseSettings([]byte(text)))
		}), ""},
		{"the runtime's disk", all(blank, found(func(p *observed.Prerequisites) { p.RuntimeRoot = "/images" }),
			disk("/images", func(d *observed.Disk) { d.Inodes = observed.Gauge{Free: 1, Total: 100} })),
			"…/images…99% of its inodes…"},
		{"another root directory", all(blank, disk("/data", func(d *observed.Disk) {
			d.Space.Free = 1 << 30
		}), dropIn("Environment=KUBELET_EXTRA_ARGS=--root-dir=/data")), "…the disk of /data…"},
		{"memory", all(blank, func(w *world) { w.Resources.Memory = observed.Gauge{Free: 50 << 20, Total: 1 << 30} }),
			"…50 MiB of memory…"},
		{"a new threshold", all(half, wants("evictionHard: {nodefs.available: 99.9%}")),
			"node-unhealthy: the kubelet would evict…"},
		{"a soft one", all(half, wants("evictionSoft: {nodefs.available: 60Gi}")),
			"…evictionSoft nodefs.available is 60Gi…"},
		{"one that it is below already", all(nearlyFull, maxPods), ""},
	}, func(w *world) string { return showFailure(preflight(w)...) })
}

func TestChosenAddress(t *testing.T) {
	picks := func(named, routed string) change {
		return all(blank, func(w *world) {
			w.Host.Addresses = []string{"10.0.2.15", "10.0.0.5"}
			w.Addressing = &observed.Addressing{Known: true, Named: strings.Fields(named),
				Routed: strings.Fields(routed)}
		})
	}
	other := func(ready corev1.ConditionStatus) change {
		return func(w *world) {
			w.Reporters = &[]observed.Node{{Name: "node2", Object: newNode("node2", "10.0.2.15")}}
			(*w.Reporters)[0].Object.Status.Conditions[0].Status = ready
		}
	}
	flag := func(text string) change { return onDisk("/etc/default/kubelet", "KUBELET_EXTRA_ARGS="+text) }
	run(t, []row{
		{"a node that has one", stopped, " false "},
		{"by name", picks("127.0.1.1 10.9.9.9 10.0.0.5", "10.0.2.15"), "10.0.0.5 true "},
		{"by route", picks("127.0.1.1", "10.0.2.15"), "10.0.2.15 false "},
		{"none", picks("127.0.1.1", ""),
			" false inventory-invalid: …node1 resolves to 127.0.1.1 there | …node_ip: 10.0.0.5"},
		{"with node_ip", all(picks("", ""), func(w *world) { w.want.IPs = []string{"10.0.0.5"} }), " false "},
		{"with a cloud provider", all(picks("", ""), flag("--cloud-provider=external")), " false "},
		{"told loopback", all(picks("", ""), flag("--node-ip=127.0.0.1")), "…loopback address 127.0.0.1…"},
		{"not known", all(blank, func(w *world) { w.Addressing.Known = false }), " false "},
		{"a working Node's", all(picks("", "10.0.2.15"), other("True")),
			"…of node1…10.0.2.15, which is also that of node2 | …"},
		{"a dead one's", all(picks("", "10.0.2.15"), other("Unknown")), "10.0.2.15 false "},
	}, func(w *world) string {
		chosen := decide(w, ChosenAddress, w.decision())
		return fmt.Sprint(chosen.IP, " ", chosen.Listed, " ", showFailure(chosen.Refusal))
	})
}

func TestAwaitSettings(t *testing.T) {
	ours := all(maxPods, applied)
	runsWith := func(key string, value any) change { return func(w *world) { (*w.Configz)[key] = value } }
	runLater(t, []later{
		{"in force", ours, same, "done"},
		{"another tool's", all(maxPods, byOtherTool), same, "done"},
		{"overridden", ours, all(runsWith("maxPods", 7), onDisk(nodeconfig.DropInDir+"/90.conf", "maxPods: 7")),
			"0s config-overridden: …90.conf…"},
		{"by a file that has gone", ours, runsWith("maxPods", 7),
			"0s config-overridden: the kubelet was started with other settings…"},
		{"a flag is lost", ours, onHost(func(h *observed.Host) { delete(h.Flags, "config-dir") }),
			"0s config-overridden: …"},
		{"unknown to this kubelet", ours, runsWith("maxPods", nil), "done"},
		{"turned off, which configz does not show", ours, all(runsWith("serverTLSBootstrap", nil),
			dropIn("Environment=KUBELET_EXTRA_ARGS=--rotate-server-certificates=false")),
			"0s config-overridden: --rotate-server…"},
		{"CPUs that it counts", all(wants("systemReserved: {cpu: 500m}"), applied),
			all(runsWith("reservedSystemCPUs", "0,1"), runsWith("systemReserved", map[string]any{"cpu": "2"})), "done"},
		{"0 stands for the default", all(wants("maxPods: 0"), applied), runsWith("maxPods", 110), "done"},
		{"the runtime's driver", all(wants("cgroupDriver: cgroupfs"), applied), runsWith("cgroupDriver", "systemd"),
			"done"},
	}, awaits(AwaitSettings))
}

func under(condition corev1.NodeConditionType) change {
	return func(w *world) {
		status := &w.Node.Object.Status
		status.Conditions = append(status.Conditions,
			corev1.NodeCondition{Type: condition, Status: "True", Message: "why"})
	}
}

func unproven(w *world) { w.Node.Record.Unproven = true }

func hasPod(text string) change {
	return func(w *world) {
		var pod corev1.Pod
		if err := yaml.Unmarshal([]byte(text), &pod); err != nil {
			panic(err)
		}
		w.Pods.Items = append(w.Pods.Items, pod)
	}
}

func ranBefore(status string) change {
	return all(hasPod("{metadata: {namespace: ns, name: web, uid: u}, status: "+status+"}"),
		func(w *world) { w.progress.Before.Pods = w.Pods.Items })
}

func TestAwaitConditions(t *testing.T) {
	threshold := func(w *world) { w.Configz = new(withDefaultThresholds(nil)) }
	runLater(t, []later{
		{"well", maxPods, same, "done"},
		{"left alone", under("DiskPressure"), same, "done"},
		{"unproven", all(unproven, under("PIDPressure")), same,
			"0s node-unhealthy: Node node1 has PIDPressure (why) | …five minutes…"},
		{"changed", maxPods, all(under("DiskPressure"), threshold, nearlyFull),
			"0s node-unhealthy: …DiskPressure (why): the disk…96% full…"},
		{"before the kubelet says so", maxPods, all(threshold, nearlyFull),
			"0s node-unhealthy: Node node1 takes no pods: the disk…"},
		{"no network yet", maxPods, under("NetworkUnavailable"), "forever node-unhealthy: …"},
		{"nor is one expected", all(unproven, func(w *world) { w.want.NoWaitReady = true }),
			under("NetworkUnavailable"), "done"},
		{"a pod is ended", maxPods, ranBefore("{phase: Failed, reason: OutOfpods}"),
			"0s node-unhealthy: …ended pods…ns/web is OutOfpods…"},
		{"and deleted", all(maxPods, allocatable("{pods: 1}")), all(allocatable("{pods: 0}"), ranBefore("{}")),
			"…it lacks pods: …"},
		{"or fails by itself", maxPods, ranBefore("{phase: Failed}"), "done"},
		{"or outgrows its limit", maxPods,
			ranBefore("{phase: Failed, reason: Evicted, message: usage exceeds the limit}"), "done"},
	}, awaits(AwaitConditions))
	if got := ConditionsWarning(healthy(under("DiskPressure")).Node) +
		ConditionsWarning(healthy().Node); got != "Node node1 has DiskPressure (why), so it takes no new pods" {
		t.Errorf("warning %q", got)
	}
}

func TestAwaitSoak(t *testing.T) {
	over := func(w *world) { w.LocalNow = now.Add(time.Second) }
	runLater(t, []later{
		{"watching", maxPods, same, "forever timeout: …"},
		{"pressure", maxPods, under("MemoryPressure"), "0s node-unhealthy: …"},
		{"not Ready", maxPods, notReadyFor(""), "0s node-not-ready: …"},
		{"well to the end", maxPods, over, "done"},
		{"no answer", maxPods, all(over, mute), "20s not-serving: …"},
		{"no heartbeat", maxPods, all(over, staleBeat), "15s node-not-ready: …"},
		{"a pod is evicted", maxPods, all(over, ranBefore("{phase: Failed, reason: Evicted}")), "0s node-unhealthy: …"},
	}, awaits(func(a Attempt, facts observed.Facts) (*Obstacle, Need) {
		return AwaitSoak(a, facts, now.Add(time.Second))
	}))
}

func TestControlPlaneHealth(t *testing.T) {
	silent := func(w *world) { w.Leaders.Silent = map[string]time.Time{"kube-scheduler": now} }
	ends := func(days time.Duration) []observed.Expiring {
		return []observed.Expiring{{Name: "a.crt", NotAfter: now.Add(days * 24 * time.Hour)}}
	}
	state := func(state corev1.ContainerState) change {
		return func(w *world) {
			w.Components.Pods[1].Status.ContainerStatuses = []corev1.ContainerStatus{{State: state}}
		}
	}
	run(t, []row{
		{"well", inControlPlane, "done"},
		{"no pods", all(inControlPlane, func(w *world) { w.Components.Pods = nil }),
			"10s control-plane-unhealthy: node1 has no kube-controller-manager pod; …kube-scheduler pod | …"},
		{"not kubeadm's", all(inControlPlane, func(w *world) {
			w.Components.Pods, w.Cluster.Kubeadm.KubernetesVersion = nil, ""
		}), "done"},
		{"crashing", all(inControlPlane, maxPods,
			state(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoop"}})),
			"1m0s …the kube-scheduler of node1 does not run: CrashLoop…"},
		{"exited", all(inControlPlane,
			state(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}})), "…status 1…"},
		{"no leader", all(inControlPlane, silent), "10s control-plane-unhealthy: no kube-scheduler is at work…"},
		{"seen from a worker", silent, "done; warning: no kube-scheduler is at work…"},
		{"no rights", all(inControlPlane, func(w *world) {
			w.Components, w.Leaders.Forbidden = &observed.Components{Forbidden: true}, true
		}),
			"done; warning: …list pods…; warning: …list leases…"},
		{"expired", all(inControlPlane, func(w *world) { *w.PKI = ends(-1) }),
			"0s control-plane-unhealthy: a.crt expired on 2029-12-31 | …certs renew…"},
		{"in 29 days", all(inControlPlane, func(w *world) { *w.PKI = ends(29) }),
			"done; warning: certificates expire on node1 from 2030-01-30: a.crt…"},
		{"in 31", all(inControlPlane, func(w *world) { *w.PKI = ends(31) }), "done"},
		{"the kubeconfig's", func(w *world) { w.Cluster.Certificates = ends(1) },
			"done; warning: certificates expire from 2030-01-02…"},
	}, func(w *world) string {
		finding := decide(w, ControlPlaneHealth, w.want.Spec)
		return showObstacle(ControlPlaneObstacle(Attempt{Decision: w.decision()}, finding)) +
			showWarnings(finding.Warnings...)
	})
}

func TestWrongCluster(t *testing.T) {
	unknown := func(w *world) {
		blank(w)
		w.Inventory.Hosts[1].Node, w.Inventory.Hosts[2].Node = observed.Node{}, observed.Node{}
	}
	run(t, []row{
		{"it has their Nodes", blank, "false"},
		{"or nothing", unknown, "true"},
		{"or a Node of the same name", all(unknown, func(w *world) { w.Node.Object = newNode("node1", "10.7.7.7") }),
			"true"},
		{"or a record", all(unknown, func(w *world) { w.Node.Record = &observed.Record{Address: "10.0.0.5"} }),
			"false"},
		{"or the inventory has its hash", all(unknown, func(w *world) { w.want.CAHash = "sha256:00" }), "false"},
	}, func(w *world) string { return fmt.Sprint(NeedsWitness(*w.Inventory)) })

	for want, hosts := range map[string][]change{"other-cluster": {blank, foreign}, "": {blank, foreign, same}} {
		var witnesses []Witness
		for _, host := range hosts {
			witnesses = append(witnesses, decide(healthy(host), Testimony, "a"))
		}
		if got, _, _ := strings.Cut(showFailure(WrongCluster(healthy().Cluster, witnesses)), ":"); got != want {
			t.Errorf("%+v give %q, want %q", witnesses, got, want)
		}
	}
}

func allocatable(text string) change {
	return func(w *world) {
		if err := yaml.Unmarshal([]byte(text), &w.Node.Object.Status.Allocatable); err != nil {
			panic(err)
		}
	}
}

func TestCheckRoom(t *testing.T) {
	pod := hasPod("{spec: {containers: [{resources: {requests: {cpu: 600m}}}]}, status: {phase: Running}}")
	busy := all(pod, pod, allocatable("{pods: 110, cpu: 2}"))
	run(t, []row{
		{"room enough", all(busy, wants("{maxPods: 2, kubeReserved: {cpu: 800m}}")), ""},
		{"maxPods", all(busy, wants("maxPods: 1")),
			"node-unhealthy: …pods: the pods there need 2, and the node has room for 1 | …"},
		{"reserved", all(busy, wants("{systemReserved: {cpu: 500m}, kubeReserved: {cpu: 500m}}")),
			"…cpu: …need 1200m…room for 1 | …"},
		{"as much as before",
			all(busy, wants("kubeReserved: {cpu: 1}"), applied, wants("{kubeReserved: {cpu: 1}, port: 1}")), ""},
		{"by a flag", all(busy, func(w *world) { w.want.ExtraArgs = map[string]string{"kube-reserved": "cpu=1"} }),
			"…cpu: …"},
	}, func(w *world) string {
		return showFailure(CheckRoom(w.decision(), decide(w, BaselineOf, w.decision())))
	})
}
