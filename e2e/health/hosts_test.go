//go:build lab && slow

package health

import (
	"cmp"
	"regexp"
	"testing"
	"time"

	"github.com/installer/installer/internal/testkit/labtest"
)

// broken is a host that can't work, what its failure must say, and what its hint comes to.
type broken struct {
	name, breakIt, variable string
	code                    string
	mentions                []string
	mend                    string
}

// wantDiagnoses joins broken hosts beside a sound one, twice, and then again with each mended.
// It returns how long the first run took.
func wantDiagnoses(t *testing.T, sound string, cases []broken) time.Duration {
	names := []string{sound}
	for _, c := range cases {
		names = append(names, c.name)
	}
	hosts := labtest.Blanks(t, names...)
	entries := "workers:\n  hosts:\n" + hosts[0].Entry()
	for i, c := range cases {
		hosts[i+1].Sh(t, c.breakIt)
		entries += hosts[i+1].Entry(cmp.Or(c.variable, "node_labels: {}"))
	}
	inventory := labtest.Inventory(t, entries)
	var took time.Duration
	for range 2 {
		began := time.Now()
		r := join(t, 2, inventory)
		took = cmp.Or(took, time.Since(began))
		for _, c := range cases {
			labtest.WantFailure(t, r, c.name, c.code, c.mentions...)
			wantNoTestPod(t, c.name)
			t.Logf("%s: %+v", c.name, labtest.HostIn(t, r, c.name).Failure)
		}
		if failure := labtest.HostIn(t, r, sound).Failure; failure != nil {
			t.Errorf("the sound host failed: %+v", failure)
		}
	}
	status := labtest.Report(t, 2, "status", "-i", inventory)
	entries = "workers:\n  hosts:\n" + hosts[0].Entry()
	for i, c := range cases {
		if c.code == "pod-failed" {
			labtest.WantFailure(t, status, c.name, c.code)
		}
		if c.mend == "node_ip" {
			c.variable = "node_ip: " + hosts[i+1].IP
		} else {
			hosts[i+1].Sh(t, c.mend)
		}
		entries += hosts[i+1].Entry(cmp.Or(c.variable, "node_labels: {}"))
	}
	inventory = labtest.Inventory(t, entries)
	join(t, 0, inventory)
	labtest.Report(t, 0, "status", "-i", inventory)
	for _, h := range hosts {
		h.RunPod(t, h.Name, "on-"+h.Name)
	}
	labtest.WantIdle(t, "join", "-i", inventory)
	return took
}

// It is timed, so it does not run beside the others.
func TestSixHostsThatCanNotWork(t *testing.T) {
	took := wantDiagnoses(t, "sound", []broken{
		{
			"disk", "mount -t tmpfs -o size=64m tmpfs /var/lib/kubelet; head -c 61M /dev/zero >/var/lib/kubelet/fill",
			"kubelet_config: {evictionHard: {nodefs.available: 10%}}",
			"node-unhealthy", []string{"/var/lib/kubelet", "95% full"}, "rm /var/lib/kubelet/fill",
		},
		{
			"old-cni", oldCNI, "", "pod-failed", []string{"antrea", "/etc/cni/net.d/05-old.conflist:1"},
			"rm /etc/cni/net.d/05-old.conflist" + restartRuntime,
		},
		{
			"sandbox", "cp " + containerd + " /root/toml; " +
				`sed -i 's|sandbox_image = .*|sandbox_image = "localhost:5000/pause:3.6"|' ` + containerd +
				restartRuntime, "",
			"pod-failed", []string{"localhost:5000/pause:3.6", containerd + ":4"},
			"cp /root/toml " + containerd + restartRuntime,
		},
		{
			"override", dropIn("override.conf", "ExecStart=\nExecStart=/usr/bin/kubelet "+
				"$KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS"),
			"kubelet_config: {maxPods: 42}", "config-overridden", []string{dropIns + "/override.conf"},
			"rm " + dropIns + "/override.conf",
		},
		{
			"proxy", dropIn("proxy.conf", "Environment=HTTPS_PROXY=http://127.0.0.1:3128"), "",
			"api-unreachable-from-host",
			[]string{"127.0.0.1:3128", "NO_PROXY=10.77.0.10 in " + dropIns + "/proxy.conf"},
			"echo Environment=NO_PROXY=10.77.0.10 >>" + dropIns + "/proxy.conf",
		},
		{
			"no-route", "ip route del default; printf '127.0.0.1 localhost\n127.0.1.1 no-route\n' >/etc/hosts", "",
			"inventory-invalid", []string{"node_ip: 10.77.0.", "127.0.1.1"}, "node_ip",
		},
	})
	if t.Logf("the first run took %s", took); took > 45*time.Second {
		t.Error("want under 45 s")
	}
}

// No code knows any of these faults: each is named by the runtime's words, and the setting that they repeat.
func TestReadyHostsThatStartNoPod(t *testing.T) {
	t.Parallel()
	const cni = "/etc/cni/net.d/10-lab.conflist"
	save := "cp " + containerd + " /root/toml; cp " + cni + " /root/cni; "
	back := "cp /root/toml " + containerd + "; cp /root/cni " + cni + restartRuntime
	add := func(toml string) string {
		return save + "cat >>" + containerd + " <<'END'\n" + toml + "\nEND\n:" + restartRuntime
	}
	const cri = `plugins."io.containerd.grpc.v1.cri"`
	wantDiagnoses(t, "able", []broken{
		{
			"no-runc", add("[" + cri + ".containerd.runtimes.runc]\nruntime_type = \"io.containerd.runc.v2\"\n" +
				"[" + cri + ".containerd.runtimes.runc.options]\nBinaryName = \"/usr/bin/nvidia-container-runtime\""),
			"",
			"pod-failed", []string{"(BinaryName: /usr/bin/nvidia-container-runtime)"}, back,
		},
		{
			"no-plugins", save + "sed -i s,/usr/lib/cni,/opt/cni/empty, " + containerd + restartRuntime, "",
			"pod-failed", []string{"(bin_dir: /opt/cni/empty)"}, back,
		},
		{
			"bad-subnet", save + `sed -i 's,10.88.[0-9]*.0/24,10.99.0.0/32,' ` + cni + restartRuntime, "",
			"pod-failed", []string{cni, "10.99.0.0/32"}, back,
		},
		{
			"snapshotter", add("[" + cri + ".containerd]\nsnapshotter = \"zfs\""), "",
			"runtime-down", []string{"zfs"}, back,
		},
		{
			"no-resolv", ":", "kubelet_config: {resolvConf: /run/resolvconf/resolv.conf}",
			"pod-failed", []string{"(resolvConf: /run/resolvconf/resolv.conf)"},
			"mkdir /run/resolvconf; touch /run/resolvconf/resolv.conf",
		},
		{
			"no-shim", "mv /usr/bin/containerd-shim-runc-v2 /root/shim", "",
			"pod-failed", []string{"containerd-shim-runc-v2"}, "mv /root/shim /usr/bin/containerd-shim-runc-v2",
		},
	})
}

func TestHostsThatAreRefusedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	nat := "ip link add nat type veth peer name outside; ip addr add 10.0.2.15/24 dev nat; ip link set outside up; " +
		"ip link set nat up; ip route replace default via 10.0.2.2; echo '127.0.0.1 localhost' >/etc/hosts"
	wantDiagnoses(t, "plain", []broken{
		{"nat1", nat, "", "inventory-invalid", []string{"nat1", "nat2", "10.0.2.15", "node_ip"}, "node_ip"},
		{"nat2", nat, "", "inventory-invalid", []string{"nat1", "nat2", "10.0.2.15", "node_ip"}, "node_ip"},
		{
			"read-only", "mkdir -p /etc/kubernetes; mount -t tmpfs -o ro tmpfs /etc/kubernetes", "",
			"node-unhealthy", []string{"the mount /etc/kubernetes, which is read-only"},
			"mount -o remount,rw /etc/kubernetes",
		},
		{
			"full", "mkdir -p /var/lib/installer; mount -t tmpfs -o size=4m tmpfs /var/lib/installer; " +
				"head -c 4M /dev/zero >/var/lib/installer/fill", "",
			"node-unhealthy", []string{"the mount /var/lib/installer, which is full"}, "rm /var/lib/installer/fill",
		},
		{
			"flagged", "echo 'KUBELET_EXTRA_ARGS=\"--max-pods 7\"' >/etc/default/kubelet",
			"kubelet_config: {maxPods: 42}",
			"config-overridden", []string{"--max-pods in /etc/default/kubelet"}, "rm /etc/default/kubelet",
		},
		{
			"all-proxied", "systemctl set-environment https_proxy=http://user:hunter2@127.0.0.1:3128", "",
			"api-unreachable-from-host", []string{"through 127.0.0.1:3128", "systemctl show-environment"},
			"systemctl set-environment no_proxy=10.77.0.0/24",
		},
	})
}

func TestCopyOfAnotherNodesDisk(t *testing.T) {
	t.Parallel()
	hosts, _ := joined(t, "original")
	original, clone := hosts[0], labtest.Blank(t, "clone")
	clone.WriteFile(t, "/root/disk", original.Sh(t, "tar -C / -cz etc/kubernetes etc/machine-id "+dropIns[1:]+
		" var/lib/kubelet/pki var/lib/kubelet/config.yaml var/lib/kubelet/kubeadm-flags.env | base64"))
	clone.Sh(t, "base64 -d /root/disk | tar -C / -xz --overwrite; systemctl daemon-reload")
	both := labtest.Inventory(t, labtest.Group("workers", original, clone))
	var hint string
	for _, inventory := range []string{both, clone.Inventory(t)} {
		r := join(t, 2, inventory)
		labtest.WantFailure(t, r, "clone", "name-taken", "credentials of Node original", "rm -rf")
		hint = labtest.HostIn(t, r, "clone").Failure.Hint
	}
	labtest.WantFailure(t, labtest.Report(t, 2, "leave", "-i", clone.Inventory(t), "-l", "clone", "--yes"), "clone",
		"name-taken")

	clone.Sh(t, regexp.MustCompile(`systemctl [^;]*`).FindString(hint))
	wantRestarts(t, "", hosts, func() { join(t, 0, both) })
	labtest.WantWorking(t, "original", "clone")
}

func TestHostThatLosesPowerInMidJoin(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "unplugged")
	h.Sh(t, dropIn("slow.conf", "ExecStartPre=/bin/sh -c 'iptables -A OUTPUT -p tcp --dport 6443 -j DROP'"))
	run := labtest.Start(t, "join", "-i", h.Inventory(t), "--timeout", "25s", "-v", "-o", "json")
	run.AwaitLog(t, "start kubelet: changed")
	h.PowerOff(t)
	labtest.WantFailure(t, run.Wait(t).Report(t, 2), "unplugged", "ssh-unreachable")
	labtest.WantNoToken(t, "unplugged")
}
