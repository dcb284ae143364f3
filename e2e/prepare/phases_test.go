//go:build lab

package prepare

import (
	"slices"
	"strings"
	"testing"

	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/internal/testkit/labtest"
)

const prePlaybook = `
- hosts: workers
  gather_facts: false
  tasks:
    - name: refuse
      fail: {msg: not this one}
      when: inventory_hostname == refused | default('')
    - shell: "! systemctl is-active kubelet && echo {{ word }} >>/var/log/phases"
`

const postPlaybook = `
- hosts: workers
  gather_facts: false
  tasks:
    - name: refuse
      fail: {msg: not yet}
      when: postponed | default(false) | bool
    - node_ready:
    - shell: echo post >>/var/log/phases
`

func TestPreAndPost(t *testing.T) {
	t.Parallel()
	hosts := labtest.Blanks(t, "first", "second", "foreign")
	first, second, foreign := hosts[0], hosts[1], hosts[2]
	foreign.Sh(t, "mkdir -p /etc/kubernetes/pki; cp \"$(ls /usr/share/ca-certificates/mozilla/*.crt | "+
		"head -n 1)\" /etc/kubernetes/pki/ca.crt")
	dir := t.TempDir()
	// Without the hash, the foreign host would keep the blank ones out.
	words := strings.Fields(labtest.ControlPlane().Sh(t, "kubeadm token create --print-join-command"))
	write(t, dir, "group_vars/workers.yaml", "word: pre")
	pre, post := write(t, dir, "pre.yaml", prePlaybook), write(t, dir, "post.yaml", postPlaybook)
	all := []string{
		"join", "-i", labtest.Inventory(t, labtest.Group("workers", hosts...)), "--pre", pre, "--post", post,
		"-e", "cluster_ca_hash=" + words[len(words)-1],
	}
	ours := slices.Clip(append(all, "--limit", "first,second"))
	const log = "cat /var/log/phases 2>/dev/null || true"

	labtest.Report(t, 0, append(ours, "--check")...)
	run := labtest.Report(t, 2, append(all, "-e", "refused=second postponed=true")...)
	labtest.WantFailure(t, run, "first", "task-failed", "not yet")
	labtest.WantFailure(t, run, "second", "task-failed", "not this one")
	labtest.WantFailure(t, run, "foreign", "other-cluster")
	task := labtest.HostIn(t, run, "second").Failure.Task
	if task != "pre "+pre+": refuse" || labtest.Node(t, "second") != nil {
		t.Errorf("second failed in %q, and has the Node %v", task, labtest.Node(t, "second"))
	}
	labtest.WantWorking(t, "first")
	want(t, first, log, "pre")
	want(t, foreign, log, "")

	// A cordoned node's pending --post playbooks wait.
	labtest.Kubectl(t, "cordon first")
	labtest.WantIdle(t, append(all, "--limit", "first")...)
	labtest.Kubectl(t, "uncordon first")
	labtest.Report(t, 3, append(all, "--limit", "first", "--check", "--fail-on-change")...)
	want(t, first, log, "pre")

	one, other := labtest.Start(t, append(ours, "-o", "json")...), labtest.Start(t, append(ours, "-o", "json")...)
	one.Wait(t).Report(t, 0)
	other.Wait(t).Report(t, 0)
	labtest.WantWorking(t, "first", "second")
	if idle := labtest.Installer(t, append(ours, "--quiet")...); idle != (labtest.Result{}) {
		t.Errorf("with nothing to join: %s", idle)
	}
	want(t, first, log, "pre\npost")
	want(t, second, log, "pre\npost")
}

const renewPlaybook = `
- hosts: workers
  gather_facts: false
  tasks:
    - shell: rm /var/lib/kubelet/pki/kubelet-server-*.pem
    - systemd: {name: kubelet, state: restarted}
    - node_client_csr:
    - node_serving_csr:
      delegate_to: localhost
    - node_ready:
    - node_labels:
`

func TestPlaybookApprovesCSRs(t *testing.T) {
	t.Parallel()
	host := labtest.Blank(t, "byhand")
	labtest.Report(t, 0, "join", "-i", host.Inventory(t))
	book := write(t, t.TempDir(), "site.yaml", renewPlaybook)
	run := labtest.Report(t, 0, "run", book, "-i", host.Inventory(t, "node_labels: {rack: r1}"),
		"--kubeconfig", labtest.Kubeconfig())
	csrs := labtest.HostIn(t, run, host.Name).CSRs
	if len(csrs) != 1 || csrs[0].Kind != "serving" || csrs[0].Decision != report.Approved || run.Cluster == "" {
		t.Errorf("the report has the cluster %q and the CSRs %+v", run.Cluster, csrs)
	}
	if label := labtest.Node(t, host.Name).Labels["rack"]; label != "r1" {
		t.Errorf("the label is %q", label)
	}
	labtest.WantWorking(t, host.Name)
}
