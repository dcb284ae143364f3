package action

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestOf(t *testing.T) {
	const start = `mkdir -p inv/..1 inv/group_vars; echo a >inv/..1/hosts
		ln -s ..1 inv/..data; ln -s ..data/hosts inv/hosts; ln -s . inv/loop`
	for _, c := range []struct {
		name, script string
		changes      bool
	}{
		{"read", "cat inv/hosts", false},
		{"an editor's hidden file", "touch inv/.hosts.swp", false},
		{"written in place", "echo bb >inv/hosts", true},
		{"swapped for one of the same size and time", "cp -a inv/..1 inv/..2; ln -sfn ..2 inv/..data", true},
		{"created below", "touch inv/group_vars/all", true},
		{"removed", "rm inv/hosts", true},
		{"created where there was none", "touch absent", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			stampAfter := func(script string) string {
				sh := exec.Command("sh", "-ec", script)
				sh.Dir = dir
				if output, err := sh.CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, output)
				}
				return stampOf(filepath.Join(dir, "inv"), filepath.Join(dir, "absent"))
			}
			if before, after := stampAfter(start), stampAfter(c.script); (before != after) != c.changes {
				t.Errorf("the stamp changed: %t, want %t", before != after, c.changes)
			}
		})
	}
}
