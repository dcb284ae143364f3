package main

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
)

const idlePlaybook = "[{hosts: 'all,ghost', gather_facts: false, tasks: [{debug: {msg: hello}}]}]"

func TestReportsArePrivateAndMetricsFollowTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for umask, metrics := range map[int]fs.FileMode{0o022: 0o644, 0o027: 0o640, 0o002: 0o664} {
		syscall.Umask(umask)
		dir := t.TempDir()
		if err := os.WriteFile(dir+"/old.json", nil, 0o644); err != nil {
			t.Fatal(err)
		}
		status, _, stderr := runPlaybookText(t, dir, idlePlaybook,
			"-i a, -c local --report old.json --junit new.xml --metrics new.prom")
		if status != 0 {
			t.Fatal(stderr)
		}
		for name, want := range map[string]fs.FileMode{"old.json": 0o600, "new.xml": 0o600, "new.prom": metrics} {
			if info, err := os.Stat(name); err != nil || info.Mode() != want || info.Size() == 0 {
				t.Errorf("umask %03o: %s is %v, %v; want mode %s", umask, name, info, err, want)
			}
		}
	}
}

func TestQuietPrintsWarnings(t *testing.T) {
	status, stdout, stderr := runPlaybookText(t, t.TempDir(), idlePlaybook, "-i a, -c local --quiet")
	if status != 0 || stdout != "" || !strings.Contains(stderr, `warning: "ghost" matches no host`) {
		t.Errorf("exit status %d\nstdout: %s\nstderr: %s", status, stdout, stderr)
	}
}

func TestUnmatchedLimitStopsOnlyWhatChangesHosts(t *testing.T) {
	for flags, want := range map[string]int{
		"--limit all:!bb":              1,
		"--limit all:!bb --check":      1,
		"--limit localhost,a,bb":       1,
		"--limit all:!bb --list-hosts": 0,
		"--limit all:!b:!localhost":    0,
		"--limit localhost,a":          0,
	} {
		status, stdout, stderr := runPlaybookText(t, t.TempDir(), idlePlaybook, "-i a,b -c local "+flags)
		if status != want || want == 1 && stdout != "" {
			t.Errorf("%s: exit status %d, want %d\n%s%s", flags, status, want, stdout, stderr)
		}
	}
}

func TestReportToADescriptorAddsToItsLog(t *testing.T) {
	log, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	fmt.Fprintln(log, "yesterday")
	runPlaybookText(t, t.TempDir(), idlePlaybook, fmt.Sprintf("-i a, -c local --report /dev/fd/%d", log.Fd()))
	if text, _ := os.ReadFile(log.Name()); !strings.HasPrefix(string(text), "yesterday\n{") {
		t.Errorf("the log is now:\n%s", text)
	}
}

func TestRenderJudgesARoleThatHasNoHosts(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("hosts.yaml", []byte("workers: {vars: {cluster_ca_hsh: x}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	words := strings.Fields("render -i hosts.yaml --role worker --kubeconfig none")
	status := newApp(strings.NewReader(""), &output, &output).execute(t.Context(), words)
	if status != 1 || !strings.Contains(output.String(), `did you mean "cluster_ca_hash"`) {
		t.Errorf("exit status %d: %s", status, &output)
	}
}
