//go:build lab

package labtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestMain(m *testing.M) { Main(m) }

// ssh uses OpenSSH's client, with the host key checked.
func ssh(h *Host, command string) (string, error) {
	output, err := exec.Command("ssh", "-F", "none", "-i", filepath.Join(Dir(), "id_ed25519"),
		"-o", "UserKnownHostsFile="+filepath.Join(Dir(), "known_hosts"), "-o", "StrictHostKeyChecking=yes",
		"-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "ops@"+h.IP, command).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func wantOverSSH(t *testing.T, h *Host, command, want string) {
	t.Helper()
	if got, err := ssh(h, command); err != nil || got != want {
		t.Fatalf("ssh %s %q = %q, %v; want %q", h.Name, command, got, err, want)
	}
}

// The seal is shown from links and routes, so that no packet is aimed outside the lab.
func TestNetworkIsSealed(t *testing.T) {
	routes, err := exec.Command("ip", "-4", "route").Output()
	if err != nil {
		t.Fatal(err)
	}
	got := strings.TrimSpace(string(routes))
	if !strings.HasPrefix(got, "10.77.0.0/24 dev br0") || strings.Contains(got, "\n") {
		t.Errorf("routes = %q, want only the lab's subnet", got)
	}
	links, err := exec.Command("ip", "-oneline", "link").Output()
	if err != nil {
		t.Fatal(err)
	}
	toHost := "link-netns lab-" + os.Getenv("LAB_NAME") + "-"
	for link := range strings.Lines(string(links)) {
		if strings.Contains(link, ",UP") && !strings.Contains(link, " lo: ") && !strings.Contains(link, " br0: ") &&
			!strings.Contains(link, toHost) {
			t.Errorf("a link leads elsewhere than to a host: %s", link)
		}
	}
	got = ControlPlane().Sh(t, "findmnt -no OPTIONS -T /proc/sys/kernel/hostname")
	if !strings.Contains("\n"+got, "\nro,") {
		t.Errorf("a host's /proc/sys is mounted %q, want read-only", got)
	}
}

func TestHostLife(t *testing.T) {
	t.Parallel()
	h := Blank(t, "NUC-1.example.test")
	wantOverSSH(t, h, "hostname; sudo id -u; systemctl is-active containerd", h.Name+"\n0\nactive")
	if failed := h.Sh(t, "systemctl --failed --no-legend"); failed != "" {
		t.Errorf("failed units: %s", failed)
	}
	if _, err := h.TrySh("echo broken >&2; false; true"); err == nil || !strings.Contains(err.Error(), "\nbroken") {
		t.Errorf("TrySh of a failing script = %v", err)
	}

	h.WriteFile(t, "/srv/a b/kept", "it's here")
	h.PowerOff(t)
	if conn, err := net.DialTimeout("tcp", h.IP+":22", 300*time.Millisecond); err == nil {
		conn.Close()
		t.Error("a host that is off answers")
	}
	if _, err := h.TrySh("true"); err == nil {
		t.Error("a host that is off ran a command")
	}
	h.Boot(t)
	wantOverSSH(t, h, "cat '/srv/a b/kept'", "it's here")
	h.Wipe(t)
	wantOverSSH(t, h, "ls /srv", "")
}

func TestBareHost(t *testing.T) {
	t.Parallel()
	const list = `for f in /usr/bin/kubelet /usr/bin/kubeadm /usr/bin/python3 /etc/containerd/config.toml; do
		if [ -e $f ]; then basename $f; fi; done`
	wantOverSSH(t, Bare(t, "bare"), list, "")
	wantOverSSH(t, ControlPlane(), list, "kubelet\nkubeadm\npython3\nconfig.toml")
}

func TestKubeadmJoinsAHostWhichIsThenForgotten(t *testing.T) {
	t.Parallel()
	csrs := func() string {
		return ControlPlane().Sh(t, "kubectl --kubeconfig /etc/kubernetes/admin.conf get csr")
	}
	t.Run("join", func(t *testing.T) {
		h := Blanks(t, "joiner")[0]
		h.ImportImages(t, "pause", "busybox")
		h.Sh(t, ControlPlane().Sh(t, "kubeadm token create --print-join-command")+
			" --skip-phases preflight --node-name renamed")
		runPod(t, "renamed")
		if got := csrs(); !strings.Contains(got, "system:node:renamed") {
			t.Errorf("the node asked for no serving certificate:\n%s", got)
		}
	})
	_, err := Client().CoreV1().Nodes().Get(t.Context(), "renamed", metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		t.Errorf("getting the Node after its test = %v, want not found", err)
	}
	if got := csrs(); strings.Contains(got, "system:node:renamed") || !strings.Contains(got, "system:node:cp1") {
		t.Errorf("want cp1's CSRs only:\n%s", got)
	}
}

func runPod(t *testing.T, node string) {
	t.Helper()
	pods := Client().CoreV1().Pods("default")
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "smoke"},
		Spec: corev1.PodSpec{
			NodeName:      node,
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main", Image: BusyboxImage, Command: []string{"echo", "hello"}}},
		},
	}
	Eventually(t, time.Minute, func() error { // the namespace's service account comes a little after the API
		_, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
		return err
	})
	defer func() {
		if err := pods.Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)); err != nil {
			t.Error(err)
		}
	}()
	Eventually(t, 2*time.Minute, func() error {
		got, err := pods.Get(t.Context(), pod.Name, metav1.GetOptions{})
		if err == nil && got.Status.Phase != corev1.PodSucceeded {
			return fmt.Errorf("pod is %s: %+v", got.Status.Phase, got.Status.ContainerStatuses)
		}
		return err
	})
}

func TestInventory(t *testing.T) {
	text, err := os.ReadFile(Inventory(t, Group("control_plane", ControlPlane())+Group("workers", newHost("w", 21))))
	if err != nil {
		t.Fatal(err)
	}
	var got struct {
		All struct {
			Children map[string]struct{ Hosts map[string]map[string]string }
		}
	}
	if err := yaml.Unmarshal(text, &got); err != nil {
		t.Fatal(err)
	}
	groups := got.All.Children
	if groups["control_plane"].Hosts["cp1"]["ansible_host"] != "10.77.0.10" ||
		groups["workers"].Hosts["w"]["ansible_host"] != "10.77.0.21" {
		t.Errorf("inventory:\n%s", text)
	}
}

func TestProcess(t *testing.T) {
	t.Setenv(binaryVariable, "/bin/sh")
	if got, want := Installer(t, "-c", "echo out; echo err >&2; exit 3"), (Result{"out\n", "err\n", 3}); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	sleeper := Start(t, "-c", "exec sleep 60")
	sleeper.Signal(t, os.Interrupt)
	if got := sleeper.Wait(t); got.ExitCode != 130 {
		t.Errorf("after SIGINT: %s", got)
	}
}
