//go:build lab

package join

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/installer/installer/internal/testkit/labtest"
)

func TestApproveWaitsForAFleetThatNeverComes(t *testing.T) {
	t.Parallel()
	inventory := filepath.Join(t.TempDir(), "hosts.ini")
	if err := os.WriteFile(inventory, []byte("[workers]\nghost[1:5000]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const timeout = 30 * time.Second
	began := time.Now()
	run := labtest.Start(t, "approve", "-i", inventory, "--timeout", timeout.String())
	result := run.Wait(t)
	if took := time.Since(began); took < timeout || took >= 2*timeout || run.PeakMiB() > 250 {
		t.Errorf("it took %s and %d MiB", took, run.PeakMiB())
	}
	if want := "ghost[1:5000] failed [csr-missing]"; result.ExitCode != 2 || !strings.Contains(result.Stdout, want) {
		t.Errorf("want %q, got %s", want, result)
	}

	began = time.Now()
	if labtest.Installer(t, "approve", "-i", inventory, "--check", "--timeout", "2m"); time.Since(began) > time.Minute {
		t.Errorf("--check waited for %s", time.Since(began))
	}
}
