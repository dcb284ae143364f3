package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/installer/installer/internal/report"
)

func runPlaybookText(t *testing.T, dir, text, flags string) (status int, stdout, stderr string) {
	t.Helper()
	t.Chdir(dir)
	if err := os.WriteFile("site.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errOut strings.Builder
	status = newApp(strings.NewReader(""), &out, &errOut).execute(t.Context(), strings.Fields("run site.yaml "+flags))
	return status, regexp.MustCompile(`(?m) +\**$`).ReplaceAllString(out.String(), ""), errOut.String()
}

func TestRunPrintsWhatAnsibleDoes(t *testing.T) {
	status, stdout, stderr := runPlaybookText(t, t.TempDir(), `
- name: Demo
  hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: "\e[2Jhi"}
      changed_when: true
      notify: done
      run_once: true
    - set_fact: {x: 1}
      loop: [p, q]
      when: item == 'p' and inventory_hostname == 'a'
    - fail: {msg: broken}
      when: inventory_hostname == 'b'
  handlers:
    - {name: done, set_fact: {x: 2}}
`, "-i a,b -c local -f 1")
	const want = `
PLAY [Demo]

TASK [debug]
changed: [a] => {
    "msg": "\u001b[2Jhi"
}

TASK [set_fact]
ok: [a] => (item=p)
skipping: [a] => (item=q)
skipping: [b] => (item=p)
skipping: [b] => (item=q)
skipping: [b]

TASK [fail]
skipping: [a]
fatal: [b]: FAILED! => {"changed": false, "msg": "broken"}
  [task-failed] see the task at site.yaml:13

RUNNING HANDLER [done]
ok: [a]

PLAY RECAP
a                          : ok=3    changed=1    unreachable=0    failed=0    skipped=1    rescued=0    ignored=0
b                          : ok=0    changed=0    unreachable=0    failed=1    skipped=1    rescued=0    ignored=0

`
	if status != 2 || stdout != want {
		t.Errorf("exit %d\n%s%s", status, stdout, stderr)
	}
}

func TestRunConverges(t *testing.T) {
	const book = "- {hosts: localhost, gather_facts: false, " +
		"tasks: [{name: Greet, copy: {dest: '{{ playbook_dir }}/out', content: hi}, tags: x}]}"
	dir := t.TempDir()
	for _, step := range []struct {
		flags, shows string
		status       int
		written      bool
	}{
		{"--syntax-check", "playbook: site.yaml", 0, false},
		{"--list-tasks", "Greet\tTAGS: [x]", 0, false},
		{"--skip-tags x", "PLAY RECAP", 0, false},
		{"--check --diff --fail-on-change", "+hi", 3, false},
		{"-q", "changed=1", 0, true},
		{"--fail-on-change", "changed=0", 0, true},
	} {
		status, stdout, stderr := runPlaybookText(t, dir, book, step.flags)
		_, err := os.Stat(filepath.Join(dir, "out"))
		if status != step.status || !strings.Contains(stdout, step.shows) || (err == nil) != step.written {
			t.Errorf("%s: exit %d, %v\n%s%s", step.flags, status, err, stdout, stderr)
		}
	}
	if _, stdout, stderr := runPlaybookText(t, dir, book, "-q"); stdout+stderr != "" {
		t.Errorf("--quiet printed %s%s", stdout, stderr)
	}
}

func TestRunReportsWhyItCannotStart(t *testing.T) {
	for _, test := range []struct{ book, flags, code string }{
		{"- {hosts: all, tasks: [pnig: ]}", "-i a, -c local", "playbook-invalid"},
		{"- {hosts: '{{ target }}'}", "-i a, -c local", "playbook-invalid"},
		{"- {hosts: all}", "-i missing.yaml", "inventory-invalid"},
		{"- {hosts: web}", "-i a, -c local", "usage"},
		{"- {hosts: all}", "-i a, -c local -l b", "usage"},
		{"- {hosts: all}", "-i a, -c local -e x", "usage"},
		{"- {hosts: all}", "-i a, -c winrm", "usage"},
	} {
		status, stdout, stderr := runPlaybookText(t, t.TempDir(), test.book, test.flags+" -o json")
		var got report.Report
		if err := json.Unmarshal([]byte(stdout), &got); err != nil || status != 1 || got.Error.Code != test.code {
			t.Errorf("%s %s: exit %d, %v\n%s%s", test.book, test.flags, status, err, stdout, stderr)
		}
	}
}

func TestRunShowsPlaybooksTheLimit(t *testing.T) {
	const book = "- {hosts: all, gather_facts: false, tasks: [debug: var=ansible_limit]}"
	_, stdout, stderr := runPlaybookText(t, t.TempDir(), book, "-i a,b -c local -l all:!b")
	if !strings.Contains(stdout, `"ansible_limit": "all:!b"`) {
		t.Error(stdout, stderr)
	}
}

func TestRunNeedsAClusterOnlyForNodeModules(t *testing.T) {
	const book = "- {hosts: all, gather_facts: false, tasks: [{node_ready: , tags: node}]}"
	const flags = "-i a, -c local --kubeconfig missing.conf"
	if status, stdout, stderr := runPlaybookText(t, t.TempDir(), book, flags+" --skip-tags node"); status != 0 {
		t.Errorf("exit %d\n%s%s", status, stdout, stderr)
	}
	status, stdout, stderr := runPlaybookText(t, t.TempDir(), book, flags)
	if status != 2 || !strings.Contains(stdout, "missing.conf") {
		t.Errorf("exit %d\n%s%s", status, stdout, stderr)
	}
}

func TestRunChecksTheSSHConfigBeforeDialling(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config"), []byte("Host *\n  Port many\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	status, _, stderr := runPlaybookText(t, dir, "- {hosts: all}", "-i 127.0.0.2,127.0.0.3 -F config")
	if status != 1 || strings.Count(stderr, "config:2") != 1 {
		t.Errorf("exit %d\n%s", status, stderr)
	}
}

// There is no kubeconfig, so each mistake is found before the cluster is.
func TestJoinChecksItsPlaybooksFirst(t *testing.T) {
	for _, test := range []struct{ book, flags, code, says string }{
		{"- {hosts: all, tasks: [pnig: ]}", "--post site.yaml --pre missing.yaml", "playbook-invalid", "site.yaml:1"},
		{"- {hosts: '{{ target }}'}", "--pre site.yaml", "playbook-invalid", "target"},
		{"- {hosts: all, tasks: [node_start: ]}", "--pre site.yaml", "playbook-invalid", "node_start"},
		{"", "--pre=", "usage", "--pre is empty"},
		{"", "--prepare-from .", "usage", "has no kubelet"},
		{"", "--prepare", "usage", "missing.conf"},
	} {
		t.Chdir(t.TempDir())
		if err := os.WriteFile("site.yaml", []byte(test.book), 0o600); err != nil {
			t.Fatal(err)
		}
		var out, errOut strings.Builder
		words := strings.Fields("join -i a, -c local --kubeconfig missing.conf " + test.flags)
		status := newApp(strings.NewReader(""), &out, &errOut).execute(t.Context(), words)
		said := errOut.String()
		if status != 1 || !strings.Contains(said, "["+test.code+"]") || !strings.Contains(said, test.says) {
			t.Errorf("%s: exit %d\n%s", test.flags, status, said)
		}
	}
}

func TestRunFailsIfItsOutputIsLost(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	const flags = "-i a, -c local"
	if status, _, stderr := runPlaybookText(t, t.TempDir(), "[{hosts: all, gather_facts: false, tasks: [debug: ]}]",
		flags); status != 0 {
		t.Fatal(stderr)
	}
	var stderr strings.Builder
	status := newApp(strings.NewReader(""), full, &stderr).execute(t.Context(), strings.Fields("run site.yaml "+flags))
	if status != 2 || !strings.Contains(stderr.String(), "no space left") {
		t.Errorf("exit status %d: %s", status, stderr.String())
	}
}
