//go:build lab && slow

// Package controlplane tests creating, growing and shrinking a control plane, with real kubeadm and etcd.
package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/installer/installer/internal/testkit/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// The lab's kernel has no config file for kubeadm to read, and its disk is the machine's.
const labVariables = `  vars:
    kubeadm_ignore_preflight_errors: [SystemVerification]
    kubeadm_config:
      - kind: InitConfiguration
        skipPhases: [addon/coredns, addon/kube-proxy]
      - kind: ClusterConfiguration
        clusterName: tested
      - kind: KubeletConfiguration
        imageGCHighThresholdPercent: 100
        evictionHard: {nodefs.available: 0%, imagefs.available: 0%, nodefs.inodesFree: 0%}
`

const (
	pki     = "/etc/kubernetes/pki/"
	roleKey = "node-role.kubernetes.io/control-plane"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inventory(t *testing.T, worker *labtest.Host, controlPlane ...*labtest.Host) string {
	t.Helper()
	return labtest.Inventory(t,
		labtest.Group("control_plane", controlPlane...)+labVariables+labtest.Group("workers", worker))
}

// members asks cp1's etcd itself, and returns the names, with "+learner" where that applies.
func members(t *testing.T) []string {
	t.Helper()
	var list struct {
		Members []struct {
			Name      string
			IsLearner bool
		}
	}
	if err := json.Unmarshal([]byte(callEtcd(t, "list", "{}")), &list); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, member := range list.Members {
		if member.IsLearner {
			member.Name += "+learner"
		}
		names = append(names, member.Name)
	}
	slices.Sort(names)
	return names
}

func callEtcd(t *testing.T, call, body string) string {
	t.Helper()
	return labtest.ControlPlane().Sh(t, fmt.Sprintf(`cd /etc/kubernetes/pki/etcd; python3 -c '
import ssl, sys, urllib.request
tls = ssl.create_default_context(cafile="ca.crt"); tls.load_cert_chain("peer.crt", "peer.key")
print(urllib.request.urlopen("https://127.0.0.1:2379/v3/cluster/member/%s",
  sys.argv[1].encode(), context=tls).read().decode())' '%s'`, call, body))
}

func wantMembers(t *testing.T, want ...string) {
	t.Helper()
	if got := members(t); !slices.Equal(got, want) {
		t.Fatalf("etcd's members are %q, want %q", got, want)
	}
}

func editKubeadmConfig(t *testing.T, sedScript string) {
	t.Helper()
	labtest.Kubectl(t, "-n kube-system get configmap kubeadm-config -o yaml | sed '"+
		sedScript+"' | kubectl --kubeconfig /etc/kubernetes/admin.conf replace -f -")
}

// The steps run in order, as each needs the cluster that the last one left.
func TestGrowAndShrink(t *testing.T) {
	t.Parallel()
	cp1, hosts := labtest.ControlPlane(), labtest.Blanks(t, "cp2", "cp3", "worker")
	cp2, cp3, worker := hosts[0], hosts[1], hosts[2]
	cp2.ImportImages(t)
	cp3.ImportImages(t)
	all := inventory(t, worker, cp1, cp2, cp3)
	join := []string{"join", "-i", all, "--connect-timeout", "6s"}
	leave := []string{"leave", "-i", all, "--yes", "--connect-timeout", "6s", "--limit"}
	step := func(name string, do func(t *testing.T)) {
		if !t.Run(name, do) {
			t.FailNow()
		}
	}

	step("refusals change nothing", func(t *testing.T) {
		before := cp2.Fingerprint(t)
		labtest.Report(t, 0, append(join, "--check")...)
		labtest.WantFailure(t, labtest.Report(t, 2, "join", "-i", inventory(t, worker, cp2), "-l", "cp2"),
			"cp2", "inventory-invalid", "no other control-plane host")
		editKubeadmConfig(t, "s/controlPlaneEndpoint:/#&/")
		labtest.WantFailure(t, labtest.Report(t, 2, append(join, "-l", "cp2")...),
			"cp2", "task-failed", "controlPlaneEndpoint")
		editKubeadmConfig(t, "s/#controlPlaneEndpoint:/controlPlaneEndpoint:/")
		labtest.WantFailure(t, labtest.Report(t, 2, append(leave, "cp1")...), "cp1", "etcd-quorum", "last")
		if cp2.Fingerprint(t) != before {
			t.Error("cp2 was touched")
		}
	})

	step("a failed kubeadm is undone", func(t *testing.T) {
		// The cluster's own CA, written another way, is no obstacle.
		cp2.WriteFile(t, pki+"ca.crt", "The cluster's CA\n"+cp1.Sh(t, "cat "+pki+"ca.crt")+"\n")
		cp2.Sh(t, "touch /etc/kubernetes/bootstrap-kubelet.conf")
		labtest.WantFailure(t, labtest.Report(t, 2, append(join, "-l", "cp2")...), "cp2",
			"task-failed", "bootstrap-kubelet.conf", "kubeadm_ignore_preflight_errors")
		keys := cp2.Sh(t, "grep -rl 'PRIVATE KEY' /etc/kubernetes /var/lib/installer 2>/dev/null || true")
		if keys != "" {
			t.Errorf("keys are left: %s", keys)
		}
		labtest.WantNoToken(t, "cp2")
	})

	step("killed half-way, then one join grows it to three, though it loses SSH", func(t *testing.T) {
		killed := labtest.Start(t, append(join, "-l", "cp2")...)
		labtest.Eventually(t, 2*time.Minute, func() error {
			if len(members(t)) < 2 {
				return fmt.Errorf("etcd has no new member yet")
			}
			return nil
		})
		killed.Kill()
		cp2.Sh(t, "pkill -KILL -x kubeadm || true")

		restoreSSH := loseSSHAsKubeadmEnds(t, cp3)
		run := labtest.Installer(t, append(join, "-v", "--diff", "-o", "json")...)
		restoreSSH()
		labtest.WantFailure(t, run.Report(t, 2), "cp3", "ssh-unreachable", "nothing was undone")
		wantMembers(t, "cp1", "cp2", "cp3")
		labtest.WantWorking(t, "cp1", "cp2", "worker")
		if strings.Contains(run.Stdout+run.Stderr, "PRIVATE KEY") {
			t.Error("a key was printed")
		}
		if strings.LastIndex(run.Stderr, "run kubeadm join") > strings.Index(run.Stderr, "worker: enable and start") {
			t.Error("the worker did not wait for the control plane")
		}
		worker.Sh(t, "test ! -e /etc/kubernetes/pki/ca.key")
	})

	step("the next join keeps that host, and marks a Node that was deleted", func(t *testing.T) {
		labtest.Kubectl(t, "delete node cp2")
		summary := labtest.HostIn(t, labtest.Report(t, 0, join...), "cp3").Summary
		if strings.Contains(summary, "joined") {
			t.Errorf("cp3 was joined anew: %s", summary)
		}
		labtest.WantWorking(t, "cp1", "cp2", "cp3", "worker")
		for _, h := range []*labtest.Host{cp1, cp2, cp3} {
			labtest.Kubectl(t, "--server https://"+h.IP+":6443 get --raw /readyz")
		}
		if got, want := labtest.Node(t, "cp2").Labels, labtest.Node(t, "cp3").Labels; len(got) != len(want) {
			t.Errorf("cp2 has the labels %v, and kubeadm gave cp3 %v", got, want)
		}
		labtest.Kubectl(t, "taint node cp2 "+roleKey+":NoSchedule-") // fails unless it is there; and it stays off
		labtest.WantIdle(t, join...)
	})

	step("it takes writes with one host off, and keeps its quorum", func(t *testing.T) {
		cp3.PowerOff(t)
		labtest.Eventually(t, time.Minute, func() error {
			_, err := cp1.TrySh(
				"kubectl --kubeconfig /etc/kubernetes/admin.conf label --overwrite namespace default written=yes")
			return err
		})
		labtest.WantFailure(t, labtest.Report(t, 2, append(leave, "cp2")...), "cp2", "etcd-quorum", "cp3")
		// Without --force the dead host stays, so the live one must too.
		if labtest.Report(t, 2, append(leave, "cp2,cp3")...).Changed {
			t.Error("cp2 was drained, or marked as left")
		}
		wantMembers(t, "cp1", "cp2", "cp3")
		cp3.Boot(t)
		labtest.Eventually(t, 2*time.Minute, func() error {
			_, err := cp1.TrySh("kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://" +
				cp3.IP + ":6443 get --raw /readyz")
			return err
		})
	})

	step("three become two, and no fewer", func(t *testing.T) {
		// The others reach the API at a second address of cp3's, and then at one that only floats there.
		cp3.Sh(t, "ip addr add 10.78.0.1/24 dev eth0; ip addr add 10.78.0.100/32 dev eth0")
		labtest.WantFailure(t, labtest.Report(t, 2, append(leave, "cp3", "-e", "cluster_endpoint=10.78.0.1")...),
			"cp3", "task-failed", "cluster_endpoint of cp1")
		labtest.Report(t, 0, append(leave, "cp3", "-e", "cluster_endpoint=10.78.0.100")...)
		cp3.Sh(t, "ip addr flush dev eth0 to 10.78.0.0/24")
		wantMembers(t, "cp1", "cp2")
		if left := cp3.Sh(t, "find /etc/kubernetes /var/lib/etcd -type f; pgrep -l 'etcd|kube' || true"); left != "" {
			t.Errorf("left on cp3:\n%s", left)
		}
		labtest.WantIdle(t, append(leave, "cp3")...)

		before := cp2.Fingerprint(t)
		r := labtest.Report(t, 2, append(leave, "cp1,cp2")...)
		labtest.WantFailure(t, r, "cp1", "etcd-quorum")
		labtest.WantFailure(t, r, "cp2", "etcd-quorum")
		labtest.WantFailure(t, labtest.Report(t, 2, append(leave, "cp1")...), "cp1", "task-failed", "endpoint")
		if wantMembers(t, "cp1", "cp2"); r.Changed || cp2.Fingerprint(t) != before {
			t.Error("something was touched")
		}
	})

	step("a wiped member is named, and the hint removes it", func(t *testing.T) {
		// A voter with nobody at its address, as a wiped cp3 would leave.
		callEtcd(t, "add", fmt.Sprintf(`{"peerURLs": ["https://%s:2380"]}`, cp3.IP))
		labtest.WantFailure(t, labtest.Report(t, 2, append(join, "--rejoin", "-l", "cp3")...),
			"cp3", "etcd-stale-member", "installer leave --force --limit cp3")
		labtest.Report(t, 0, append(leave, "cp3", "--force")...)
		wantMembers(t, "cp1", "cp2")
	})

	const etcdFiles = "/etc/etcd-client/"
	const external = "with etcd external, a host joins once the other is inspected, and one that runs pods is refused"
	step(external, func(t *testing.T) {
		labtest.Report(t, 0, append(leave, "cp2")...)
		cp1.Sh(t,
			fmt.Sprintf("mkdir %[1]s; cd %[2]s; cp etcd/ca.crt apiserver-etcd-client.* %[1]s", etcdFiles, pki))
		editKubeadmConfig(t, fmt.Sprintf(`s|local:$|external: {endpoints: ["https://%s:2379"], caFile: %[2]sca.crt, `+
			`certFile: %[2]sapiserver-etcd-client.crt, keyFile: %[2]sapiserver-etcd-client.key}|; /dataDir:/d`,
			cp1.IP, etcdFiles))
		cp3.WriteFile(t, etcdFiles+"ca.crt", cp1.Sh(t, "cat "+etcdFiles+"ca.crt"))
		cp3.WriteFile(t, "/var/lib/etcd/member/data", "another etcd's")
		runStandalonePod(t, cp2)
		before2, before3 := cp2.Fingerprint(t), cp3.Fingerprint(t)

		cp2.Sh(t, "systemd-run --unit leftover flock /root sleep 600") // as a killed run's kubeadm holds it
		run := labtest.Start(t, append(join, "--rejoin", "-l", "cp2,cp3", "-o", "json")...)
		run.AwaitLog(t, "another run holds the host")
		time.Sleep(3 * time.Second)
		if cp3.Fingerprint(t) != before3 {
			t.Error("cp3 did not wait for cp2's inspection")
		}
		cp2.Sh(t, "systemctl stop leftover")

		labtest.WantFailure(t, run.Wait(t).Report(t, 2), "cp2", "task-failed", "runs pods")
		if cp2.Sh(t, podRuns); cp2.Fingerprint(t) != before2 {
			t.Error("cp2 was touched")
		}
		labtest.Kubectl(t, "--server https://"+cp3.IP+":6443 get --raw /readyz")
		cp3.Sh(t, "test ! -e "+pki+"etcd/ca.key")
	})

	step("of two runs that each remove a host, the second is refused", func(t *testing.T) {
		// The test acts as another leave, which holds the Lease and marks cp1 as left.
		setHolder := func(holder string) {
			labtest.Kubectl(t, `-n kube-system patch lease installer-etcd -p '{"spec": {"holderIdentity": "`+
				holder+`", "leaseDurationSeconds": 600}}'`)
		}
		setLeft := func(left bool) {
			labtest.Kubectl(t, fmt.Sprintf(`-n kube-system patch configmap installer-node-cp1 `+
				`-p '{"data": {"record.json": "{\"version\": 1, \"node\": \"cp1\", \"left\": %t}"}}'`, left))
		}
		setHolder("the first")
		second := labtest.Start(t, append(leave, "cp3", "-v", "-o", "json")...)
		second.AwaitLog(t, "inspect host")
		setLeft(true)
		setHolder("")
		r := second.Wait(t).Report(t, 2)
		setLeft(false)
		labtest.WantFailure(t, r, "cp3", "etcd-quorum", "last")
		task := labtest.HostIn(t, r, "cp3").Failure.Task
		if task != "mark record and cordon" || labtest.Node(t, "cp3").Spec.Unschedulable {
			t.Errorf("it failed at %q, or cp3 was cordoned", task)
		}
	})

	step("leave removes our copies of the external etcd's files, and nothing else of it", func(t *testing.T) {
		labtest.Report(t, 0, append(leave, "cp3")...)
		cp3.Sh(t, "test -e /var/lib/etcd/member/data; test ! -e "+pki+"ca.key; test ! -e /var/lib/installer")
		if left := cp3.Sh(t, "ls "+etcdFiles); left != "ca.crt" {
			t.Errorf("%s holds %q, want only the ca.crt that was there before", etcdFiles, left)
		}
		wantMembers(t, "cp1")
	})
}

func TestInstall(t *testing.T) {
	t.Parallel()
	hosts := labtest.Blanks(t, "initial", "follower")
	initial, follower := hosts[0], hosts[1]
	initial.ImportImages(t)
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	ca := must(cert.EncodeCertificates(must(cert.NewSelfSignedCACert(cert.Config{CommonName: "the test's own"}, key))))
	write("ca.crt", ca)
	write("ca.key", must(keyutil.MarshalPrivateKeyToPEM(key)))
	manifest := write("cni.yaml", []byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  names: {kind: Pool, plural: pools}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: example.com/v1, kind: Pool, metadata: {name: main}}
`))
	kubeconfig := filepath.Join(dir, "new", "admin.conf")
	two := inventory(t, follower, initial)
	install := []string{"install", "-i", two, "--kubeconfig", kubeconfig, "--apply", manifest}

	t.Run("a host with k3s is refused", func(t *testing.T) {
		initial.Sh(t, "mkdir -p /var/lib/rancher/k3s/server")
		defer initial.Sh(t, "rm -r /var/lib/rancher")
		labtest.WantFailure(t, labtest.Report(t, 2, append(install, "--check")...), "initial", "other-cluster", "k3s")
	})
	before := initial.Fingerprint(t)
	if r := labtest.Report(t, 1, "install", "-i", two); r.Error.Code != "other-cluster" { // $KUBECONFIG is the lab's
		t.Errorf("error %+v, want other-cluster", r.Error)
	}
	labtest.Report(t, 1, "install", "-i", two, "--kubeconfig", two)
	outage := inventory(t, follower, initial, &labtest.Host{Name: "silent", IP: labtest.UnusedIP(t)})
	r := labtest.Report(t, 2, "install", "-i", outage, "-l", "initial",
		"--kubeconfig", kubeconfig, "--connect-timeout", "5s")
	labtest.WantFailure(t, r, "initial", "task-failed", "silent could not be inspected")
	t.Run("several hosts need an endpoint", func(t *testing.T) {
		several := inventory(t, follower, initial, labtest.Blank(t, "second"))
		for _, mode := range []string{"--check", "--check=false"} {
			r := labtest.Report(t, 1, "install", "-i", several, "--kubeconfig", kubeconfig, mode)
			if !strings.Contains(r.Error.Message, "no cluster_endpoint") {
				t.Errorf("error %+v, want one that asks for cluster_endpoint", r.Error)
			}
		}
	})
	if !labtest.Report(t, 0, append(install, "--check")...).Changed || initial.Fingerprint(t) != before {
		t.Error("--check showed no plan, or the host was touched")
	}

	killed := labtest.Start(t, append(install, "-v")...)
	killed.AwaitLog(t, "look for a cluster")
	labtest.Eventually(t, time.Minute, func() error {
		_, err := initial.TrySh("test -e /etc/kubernetes/manifests/kube-apiserver.yaml")
		return err
	})
	killed.Kill()
	initial.Sh(t, "pkill -KILL -x kubeadm || true")

	mark := write("mark.yaml", []byte("[{hosts: all, gather_facts: false, tasks: [{shell: 'echo ran >>/root/mark'}]}]"))
	labtest.Report(t, 0, append(install, "--pki-dir", dir, "--pre", mark, "--post", mark)...)
	for _, h := range hosts {
		if ran := h.Sh(t, "wc -l </root/mark"); ran != "2" {
			t.Errorf("%s: --pre and --post ran %s times in all, want 2", h.Name, ran)
		}
	}
	if mode := must(os.Stat(kubeconfig)).Mode(); mode != 0o600 {
		t.Errorf("the kubeconfig has mode %s", mode)
	}
	if got := follower.Sh(t, "cat /etc/kubernetes/pki/ca.crt"); got != strings.TrimSpace(string(ca)) {
		t.Errorf("the cluster's CA is not the one given:\n%s", got)
	}
	initial.Sh(t, `export KUBECONFIG=/etc/kubernetes/admin.conf; kubectl get pool main
		kubectl -n kube-system get configmap kubeadm-config -o yaml | grep 'clusterName: tested'
		test -z "$(kubectl -n kube-system get secrets -o yaml | grep usage-bootstrap-authentication)"`)
	labtest.Report(t, 0, "status", "--kubeconfig", kubeconfig, "-i", two)
	labtest.WantIdle(t, append(install, "--pki-dir", dir)...)

	t.Run("another manager's field is taken only by consent", func(t *testing.T) {
		const kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf "
		initial.Sh(t, kubectl+"create configmap shared --from-literal owner=them")
		overlapping := append(slices.Clone(install), "--apply", write("shared.yaml", []byte(
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}\n---\n"+
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {owner: us}}")))
		labtest.WantFailure(t, labtest.Report(t, 2, overlapping...), "initial",
			"task-failed", "shared", ".data.owner", "kubectl-create", "--force-conflicts")
		initial.Sh(t, "! "+kubectl+"get configmap first")
		labtest.Report(t, 0, append(overlapping, "--force-conflicts")...)
		initial.Sh(t, kubectl+"get configmap shared -o yaml | grep 'owner: us'")
	})

	// With the cluster there, another cluster's kubeconfig must not draw the workers to that one.
	if r := labtest.Report(t, 1, "install", "-i", two); r.Error.Code != "other-cluster" {
		t.Errorf("error %+v, want other-cluster", r.Error)
	}
}

func TestInstallUsesAnInitThatWasFinishedByHand(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "rescued")
	h.ImportImages(t)
	install := []string{
		"install", "-i", labtest.Inventory(t, labtest.Group("control_plane", h)+labVariables),
		"--kubeconfig", filepath.Join(t.TempDir(), "admin.conf"),
	}
	killed := labtest.Start(t, install...)
	labtest.Eventually(t, time.Minute, func() error {
		_, err := h.TrySh("test -e /etc/kubernetes/manifests/kube-scheduler.yaml")
		return err
	})
	killed.Kill()
	// Without kubelet-finalize, only etcd shows that it was finished.
	h.Sh(t, `pkill -KILL -x kubeadm || true
		kubeadm init --config /var/lib/installer/kubeadm/config.yaml \
			--skip-phases preflight,kubelet-finalize,addon >/dev/null
		kubectl --kubeconfig /etc/kubernetes/admin.conf create configmap precious`)

	labtest.Report(t, 0, install...)
	h.Sh(t,
		"kubectl --kubeconfig /etc/kubernetes/admin.conf get configmap precious; test ! -e /var/lib/installer/kubeadm")
	labtest.WantIdle(t, install...)
}
