//go:build lab

package join

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/installer/installer/internal/testkit/labtest"
)

// create adds objects to the cluster until the test ends.
func create(t *testing.T, manifests string) {
	t.Helper()
	input := " -f - <<'END'\n" + manifests + "\nEND"
	labtest.Kubectl(t, "apply"+input)
	t.Cleanup(func() { labtest.Kubectl(t, "delete --wait=false --ignore-not-found"+input) })
}

// wantRefusal checks that a command is refused, under --check too, with no write to the API or the hosts.
func wantRefusal(t *testing.T, args []string, h *labtest.Host, code string, texts ...string) (message string) {
	t.Helper()
	proxy := labtest.NewProxy(t, nil)
	untouched(t, func() {
		for _, mode := range []string{"--check", "--check=false"} {
			r := labtest.Report(t, 2,
				append(slices.Clone(args), mode, "--kubeconfig", proxy.Kubeconfig, "--timeout", "1m")...)
			labtest.WantFailure(t, r, h.Name, code, texts...)
			said := labtest.HostIn(t, r, h.Name).Failure.Message
			if message != "" && said != message {
				t.Errorf("--check said %q, and the real run %q", message, said)
			}
			message = said
		}
	}, h)
	if writes := proxy.Writes(); len(writes) > 0 {
		t.Errorf("a refused %s wrote to the API: %q", args[0], writes)
	}
	return message
}

func localVolume(node string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s-disk}
spec:
  capacity: {storage: 1Mi}
  accessModes: [ReadWriteOnce]
  local: {path: /srv/disk}
  nodeAffinity: {required: {nodeSelectorTerms:
    [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[1]s]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[1]s-data}
spec: {volumeName: %[1]s-disk, storageClassName: "", accessModes: [ReadWriteOnce],
  resources: {requests: {storage: 1Mi}}}`, node)
}

func awaitBound(t *testing.T, node string) {
	t.Helper()
	labtest.Eventually(t, time.Minute, func() error {
		return mentions(labtest.Kubectl(t, "get pv "+node+"-disk"), "Bound")
	})
}

func TestLeaveNeedsConsentForEachLoss(t *testing.T) {
	t.Parallel()
	hosts := labtest.Blanks(t, "holder", "empty")
	h, inventory := hosts[0], labtest.Inventory(t, labtest.Group("workers", hosts...))
	join(t, 0, inventory)
	h.RunPod(t, "holder", "lone")
	h.Sh(t, "mkdir /srv/disk; echo precious >/srv/disk/file")
	pod := func(command, restart string) string {
		return fmt.Sprintf(
			`{nodeName: holder, restartPolicy: %s, terminationGracePeriodSeconds: 1,
      volumes: [{name: scratch, emptyDir: {}}],
      containers: [{name: main, image: %q, imagePullPolicy: Never, command: [%s]}]}`,
			restart, labtest.BusyboxImage, command)
	}
	controller := func(kind, name string) string {
		return fmt.Sprintf(
			`{apiVersion: apps/v1, kind: %s, metadata: {name: %[2]s}, spec: {selector: {matchLabels: {app: %[2]s}},
    template: {metadata: {labels: {app: %[2]s}}, spec: %s}}}`, kind, name, pod(`sleep, "3600"`, "Always"))
	}
	create(t, strings.Join([]string{
		localVolume("holder"), controller("ReplicaSet", "cache"), controller("DaemonSet", "agent"),
		`{apiVersion: v1, kind: Pod, metadata: {name: finished}, spec: ` + pod(`"true"`, "Never") + "}",
		`{apiVersion: v1, kind: Pod, metadata: {name: expendable,
    annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}},
    spec: ` + pod(`sleep, "3600"`, "Always") + "}",
	}, "\n---\n"))
	awaitBound(t, "holder")
	labtest.Eventually(t, time.Minute, func() error {
		return errors.Join(mentions(labtest.Kubectl(t, "get pod finished -o jsonpath={.status.phase}"), "Succeeded"),
			mentions(labtest.Kubectl(t, "get pod -l app=cache"), "Running"))
	})

	leave := []string{"leave", "-i", inventory, "--limit", "holder,empty", "--yes", "--force"}
	const data, pods, volumes = "--delete-emptydir-data", "--delete-unmanaged-pods", "--abandon-local-volumes"
	message := wantRefusal(t, leave, h, "drain-blocked", "default/cache-",
		"default/lone", "default/holder-data", data, pods, volumes)
	for _, harmless := range []string{"agent", "finished", "expendable"} {
		if strings.Contains(message, harmless) {
			t.Errorf("the pod %s needs no consent:\n%s", harmless, message)
		}
	}
	wantRefusal(t, append(leave, pods, volumes), h, "drain-blocked", "default/cache-", data)
	wantRefusal(t, append(leave, data, volumes), h, "drain-blocked", "default/lone", pods)
	wantRefusal(t, append(leave, data, pods), h, "local-volumes", "default/holder-data", volumes)

	labtest.Report(t, 0, append(leave, data, pods, volumes)...)
	if labtest.Node(t, "holder") != nil || h.Sh(t, "cat /srv/disk/file") != "precious" {
		t.Error("the Node is still there, or the abandoned volume's data is not")
	}
	labtest.WantIdle(t, leave...)
}

func TestLeaveWaitsForVolumesToBeDetached(t *testing.T) {
	t.Parallel()
	h, inventory := joined(t, "attached")
	// No driver runs, so this stays until the test deletes it, as a driver would.
	create(t, `{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: slow},
  spec: {attacher: disk.example.com, nodeName: attached, source: {persistentVolumeName: cloud-disk}}}`)
	leave := []string{"leave", "-i", inventory, "--limit", "attached", "--yes"}
	labtest.WantFailure(t, labtest.Report(t, 2, append(leave, "--timeout", "10s")...),
		"attached", "drain-blocked", "cloud-disk", "join --rejoin")
	h.Sh(t, "systemctl is-active kubelet")

	waiting := labtest.Start(t, append(leave, "-v", "-o", "json")...)
	waiting.AwaitLog(t, "mark record")
	labtest.Kubectl(t, "delete volumeattachment slow")
	if waiting.Wait(t).Report(t, 0); labtest.Node(t, "attached") != nil {
		t.Error("the Node is still there")
	}
}

func TestAnotherMachineDoesNotTakeOverLocalVolumes(t *testing.T) {
	t.Parallel()
	old, _ := joined(t, "db1")
	create(t, localVolume("db1"))
	awaitBound(t, "db1")
	old.PowerOff(t)
	h := labtest.Blank(t, "db1-new")
	inventory := h.Inventory(t, "node_name: db1")
	wantRefusal(t, []string{"join", "-i", inventory, "--rejoin"}, h,
		"local-volumes", "default/db1-data", "--abandon-local-volumes")
	wantRefusal(t, []string{"approve", "-i", inventory, "--rejoin"}, h, "local-volumes", "default/db1-data")
	wantRepair(t, "db1", inventory, "--rejoin", "--abandon-local-volumes")

	// With its Node deleted, only the volume's directory tells a host that was reset from one that was installed
	// afresh.
	h.Wipe(t)
	labtest.Kubectl(t, "delete node db1")
	wantRefusal(t, []string{"join", "-i", inventory}, h, "local-volumes", "default/db1-data")
	h.Sh(t, "mkdir /srv/disk")
	wantRepair(t, "db1", inventory)
}

func TestHostInOtherUseIsNeitherJoinedNorWiped(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "stranger")
	inventory := h.Inventory(t)
	commands := [][]string{
		{"join", "-i", inventory, "--rejoin", "--adopt"},
		{"leave", "-i", inventory, "-l", "stranger", "--yes", "--force"},
	}
	for _, use := range []struct{ setUp, evidence, tearDown string }{
		{"systemd-run --unit k3s-agent sleep 600", "k3s", "systemctl stop k3s-agent"},
		{"mkdir -p /var/lib/rancher/rke2/server", "rke2", "rm -r /var/lib/rancher"},
		{"mkdir -p /var/lib/kubelet/pods/1/volumes", "pods' data", "rm -r /var/lib/kubelet/pods"},
	} {
		h.Sh(t, use.setUp)
		for _, command := range commands {
			wantRefusal(t, command, h, "other-cluster", use.evidence)
		}
		h.Sh(t, use.tearDown)
	}
	h.Sh(t, "echo theirs >/var/lib/kubelet/cpu_manager_state")
	wantRefusal(t, commands[1], h, "other-cluster", "files in /var/lib/kubelet")
}
