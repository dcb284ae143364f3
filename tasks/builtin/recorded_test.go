package builtin_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/installer/installer/tasks/builtin"
	"github.com/installer/installer/tasks/internal/moduletest"
)

func init() { syscall.Umask(0o022) }

func local(t *testing.T) *moduletest.Bench {
	t.Helper()
	return moduletest.Local(t, builtin.Modules())
}

// The .ansible files hold what real Ansible did. To record them again:
//
//	go test ./tasks/builtin -run TestSameAsAnsible -record=ansible-playbook
func TestSameAsAnsible(t *testing.T) { compareLocally(t, "") }

func TestSameWithBusyBox(t *testing.T) {
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		t.Skip("busybox is not installed")
	}
	applets, err := exec.Command(busybox, "--list").Output()
	if err != nil {
		t.Fatal(err)
	}
	bin := t.TempDir()
	for applet := range strings.FieldsSeq(string(applets)) {
		if err := os.Symlink(busybox, filepath.Join(bin, applet)); err != nil {
			t.Fatal(err)
		}
	}
	compareLocally(t, bin)
}

func compareLocally(t *testing.T, taskPath string) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/local/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	testdata, err := filepath.Abs("testdata/local")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".yaml"), func(t *testing.T) {
			t.Parallel()
			bench := local(t)
			bench.Vars = []string{"server=" + newServer(t).URL, "testdata=" + testdata}
			bench.Compare(t, moduletest.Recording{Path: path, Root: bench.Path("cases"), TaskPath: taskPath})
		})
	}
}
