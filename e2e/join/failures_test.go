//go:build lab

package join

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/installer/installer/internal/testkit/labtest"
)

func TestSixHostsBrokenSixWays(t *testing.T) {
	t.Parallel()
	hosts := labtest.Blanks(t, "nokubelet", "noruntime", "noroute", "badflag", "newkey", "nosudo")
	knownHosts := filepath.Join(t.TempDir(), "known_hosts")
	err := os.WriteFile(knownHosts, must(os.ReadFile(filepath.Join(labtest.Dir(), "known_hosts"))), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	cases := []struct{ breakIt, code, mention, mend string }{
		{
			"mv /usr/bin/kubelet /root/moved", "kubelet-missing", "install the kubelet",
			"mv /root/moved /usr/bin/kubelet",
		},
		{
			"systemctl stop containerd", "runtime-down", "systemctl enable --now containerd",
			"systemctl enable --now containerd",
		},
		{
			"ip route add unreachable 10.77.0.10", "api-unreachable-from-host", "TCP",
			"ip route del unreachable 10.77.0.10",
		},
		{
			"echo KUBELET_EXTRA_ARGS=--no-such-flag >/etc/default/kubelet", "kubelet-crashing",
			"unknown flag: --no-such-flag", "rm /etc/default/kubelet",
		},
		{
			"rm /etc/ssh/ssh_host_*; ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key; " +
				"systemctl restart ssh",
			"ssh-host-key", "ssh-keygen", ":",
		},
		{"mv /etc/sudoers.d/ops /root/moved", "become-failed", "sudo", "mv /root/moved /etc/sudoers.d/ops"},
	}
	entries := "workers:\n  hosts:\n"
	for i, h := range hosts {
		h.Sh(t, cases[i].breakIt)
		entries += h.Entry("ansible_ssh_common_args: -o UserKnownHostsFile=" + knownHosts)
	}
	inventory := labtest.Inventory(t, entries)
	untouched(t, func() {
		// Each must fail fast: if one waited for --timeout, the test would time out first.
		r := labtest.Report(t, 2, "join", "-i", inventory, "--timeout", "2h", "--connect-timeout", "2h")
		for i, h := range hosts {
			labtest.WantFailure(t, r, h.Name, cases[i].code, cases[i].mention)
			labtest.WantNoToken(t, h.Name)
		}
	}, hosts[0], hosts[1], hosts[2])

	for i, h := range hosts {
		h.Sh(t, cases[i].mend)
	}
	if output, err := execShell(t, `ssh-keygen -f "$0" -R "$1"`, knownHosts, hosts[4].IP); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	join(t, 0, inventory, "--accept-new-host-keys")
	labtest.WantIdle(t, "join", "-i", inventory)
}

// The lab shares the machine's clock and swap, and has one version of the kubelet, so those three are feigned.
func TestPreflightReportsEverythingAndWritesNothing(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "unfit")
	wantFailure := func(inventory, code string, texts ...string) {
		t.Helper()
		untouched(t, func() {
			labtest.WantFailure(t, join(t, 2, inventory, "--check"), "unfit", code, texts...)
			labtest.WantFailure(t, join(t, 2, inventory), "unfit", code, texts...)
		}, h)
	}
	wantFailure(h.Inventory(t, "cluster_endpoint: api.lab.invalid"), "api-unreachable-from-host", "DNS")
	wantFailure(h.Inventory(t, "cluster_endpoint: '10.77.0.10:6444'"), "api-unreachable-from-host", "TCP", "refused")
	wantFailure(h.Inventory(t, "cluster_endpoint: '10.77.0.10:2379'"), "api-unreachable-from-host", "TLS")
	wantFailure(h.Inventory(t, "node_ip: 10.77.0.9"), "inventory-invalid", "hosts.yaml:", h.IP)
	wantFailure(h.Inventory(t, "ansible_user: unknown"), "ssh-auth")
	wantFailure(h.Inventory(t, "ansible_become: false"), "become-failed", "ansible_become")
	// containerd has not been restarted since this edit, so neither driver will do.
	h.Sh(t, `cd /etc/containerd; cp config.toml /root/
printf '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]\nSystemdCgroup = true\n' >>config.toml
containerd config dump | grep -q 'SystemdCgroup = true'`)
	wantFailure(h.Inventory(t, "kubelet_config: {cgroupDriver: systemd}"), "cgroup-driver", "SystemdCgroup = true")
	wantFailure(h.Inventory(t), "cgroup-driver", "systemd from its next start")
	h.Sh(t, `cd /etc/containerd; mv config.toml /root/edited.toml; echo 'version = 2' >/root/imported.toml
sed '1a imports = ["/root/imported.toml"]' /root/config.toml >config.toml
systemctl restart containerd; cp /root/edited.toml /root/imported.toml`)
	wantFailure(h.Inventory(t), "cgroup-driver", "systemd from its next start")
	h.Sh(t, "mv /root/config.toml /etc/containerd/")

	h.Sh(t, "echo 'AllowTcpForwarding no' >/etc/ssh/sshd_config.d/noforward.conf; systemctl restart ssh")
	wantFailure(h.Inventory(t, "cluster_endpoint: '10.77.0.10:6444'"), "api-unreachable-from-host", "TCP", "refused")

	h.Sh(t, `sed -i '1a disabled_plugins = ["cri"]' /etc/containerd/config.toml
		sed -i 's/"cri"\]/"io.containerd.grpc.v1.cri"]/' /etc/containerd/config.toml; systemctl restart containerd`)
	wantFailure(h.Inventory(t), "runtime-down", "CRI")
	h.Sh(t, `sed -i /disabled_plugins/d /etc/containerd/config.toml; systemctl restart containerd`)

	h.Sh(t, `printf 'Filename Type\n/swapfile file\n' >/root/swaps; mount --bind /root/swaps /proc/swaps`)
	wantFailure(h.Inventory(t), "swap-on", "/swapfile")
	join(t, 0, h.Inventory(t, "kubelet_config: {failSwapOn: false}"), "--check")

	h.Sh(t, `rm /usr/bin/kubelet; printf '#!/bin/sh\necho Kubernetes v1.99.0\n' >/usr/bin/kubelet
		chmod +x /usr/bin/kubelet`)
	wantFailure(h.Inventory(t), "version-skew", "1.99.0", "swap-on")

	h.Sh(t, `mv /usr/bin/date /usr/bin/date.real
		printf '#!/bin/sh\nexec date.real -d "1 hour ago" "$@"\n' >/usr/bin/date; chmod +x /usr/bin/date`)
	wantFailure(h.Inventory(t), "clock-skew", "behind", "version-skew", "swap-on")
	if records := labtest.Kubectl(t, "-n kube-system get configmaps"); strings.Contains(records, "unfit") {
		t.Error("a host that failed preflight has a record")
	}
}

func TestMissingRightsAreNamed(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "rightless")
	kubeconfig := labtest.KubeconfigAs(t, "reader")
	if r := join(t, 1, h.Inventory(t), "--kubeconfig", kubeconfig); r.Error.Code != "api-forbidden" {
		t.Errorf("error %+v, want api-forbidden", r.Error)
	}
	labtest.Kubectl(t,
		"create clusterrole reader --verb get,list,watch --resource nodes,configmaps,certificatesigningrequests,leases")
	labtest.Kubectl(t, "create clusterrolebinding reader --clusterrole reader --user reader")
	untouched(t, func() {
		labtest.WantFailure(t, join(t, 2, h.Inventory(t), "--kubeconfig", kubeconfig), "rightless", "api-forbidden",
			"create secrets in kube-system", "update certificatesigningrequests/approval", "get nodes/proxy")
	}, h)
}

func TestAddressAddedAfterTheFirstJoinIsRefusedUntilListed(t *testing.T) {
	t.Parallel()
	h, _ := joined(t, "mover")
	added := labtest.UnusedIP(t)
	// The kubelet, as if broken into, starts to report an address that the inventory does not give it.
	h.Sh(t, fmt.Sprintf(`ip addr del %[1]s/24 dev eth0; ip addr add %[2]s/24 dev eth0; ip addr add %[1]s/24 dev eth0
		ip route replace default via 10.77.0.1; echo '%[2]s mover' >/etc/hosts; systemctl restart kubelet`,
		h.IP, added))
	awaitPendingCSR(t, "mover")
	r := join(t, 2, h.Inventory(t))
	labtest.WantFailure(t, r, "mover", "csr-refused", added, "hosts.yaml:")
	line := regexp.MustCompile(`node_extra_sans: \[.*\]`).FindString(r.Hosts[0].Failure.Hint)
	wantDecisions(t,
		labtest.Report(t, 0, "approve", "-i", h.Inventory(t), "--trust-node-addresses", "--check").Hosts[0],
		"would-approve serving")
	wantRepair(t, "mover", h.Inventory(t, line))
}

func TestNodeWithNoCNI(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "nocni")
	h.Sh(t, "rm /etc/cni/net.d/*; systemctl restart containerd")
	inventory := h.Inventory(t)
	labtest.WantFailure(t, join(t, 2, inventory, "--timeout", "2h"), "nocni",
		"node-not-ready", "NetworkPluginNotReady", "--no-wait-ready")
	untouched(t, func() { labtest.WantIdle(t, "join", "-i", inventory, "--no-wait-ready") }, h)
	labtest.WantFailure(t, labtest.Report(t, 2, "status", "-i", inventory), "nocni", "node-not-ready")
}

func TestCloudProviderThatNeverComes(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "cloudy")
	r := join(t, 2, h.Inventory(t, "node_ip: "+h.IP, "kubelet_extra_args: {cloud-provider: external}"))
	labtest.WantFailure(t, r, "cloudy", "node-not-ready", "cloud provider")
}

func TestFirewalledKubelet(t *testing.T) {
	t.Parallel()
	h, inventory := joined(t, "walled")
	h.Sh(t, "iptables -A INPUT -p tcp --dport 10250 -j REJECT --reject-with tcp-reset")
	labtest.WantFailure(t, join(t, 2, inventory), "walled", "not-serving", "10250")
	labtest.WantFailure(t, labtest.Report(t, 2, "status", "-i", inventory), "walled", "not-serving")

	// The fault was there before, so it is no reason to undo a new config.
	labtest.WantFailure(t, join(t, 2, h.Inventory(t, "kubelet_config: {maxPods: 44}")), "walled", "not-serving")
	h.Sh(t, "grep 'maxPods: 44' /etc/kubernetes/kubelet.conf.d/20-installer.conf")
}

func TestRuntimeAndKubeletThatAreStillStarting(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "slowstart")
	inventory := h.Inventory(t)
	h.WriteFile(t, "/run/systemd/system/containerd.service.d/slow.conf",
		"[Unit]\nBefore=kubelet.service\n[Service]\nExecStartPre=/bin/sleep 4\n")
	h.Sh(t, "systemctl daemon-reload; systemctl stop containerd; systemctl start --no-block containerd")
	join(t, 0, inventory)

	h.Sh(t, "systemctl stop kubelet containerd; systemctl start --no-block containerd kubelet")
	labtest.WantIdle(t, "join", "-i", inventory)
}

func TestHostThatAnotherRunHolds(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "held")
	h.Sh(t, "systemd-run --unit holder flock /root sleep 600")
	labtest.Eventually(t, 10*time.Second, func() error {
		_, err := h.TrySh("! flock -n /root true")
		return err
	})
	labtest.WantFailure(t, join(t, 2, h.Inventory(t), "--timeout", "15s"), "held", "locked")
}
