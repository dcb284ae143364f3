// Package releasetest gives tests the last release, out of the repository's history, to compare today's code with.
package releasetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Commit is the release.
const Commit = "76d7499"

// Root returns the top of the source tree.
func Root(t testing.TB) string {
	t.Helper()
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("no go.mod above the working directory")
	return ""
}

// File returns one of the release's files.
func File(t testing.TB, path string) string {
	t.Helper()
	needHistory(t)
	return Run(t, Root(t), "git", "show", Commit+":"+path)
}

// Binary returns the path of the release's installer, which it builds into bin/ the first time.
func Binary(t testing.TB) string {
	t.Helper()
	binary := filepath.Join(Root(t), "bin", "installer-"+Commit)
	if _, err := os.Stat(binary); err == nil {
		return binary
	}
	needHistory(t)
	source := t.TempDir()
	Run(t, Root(t), "git", "archive", "--output", filepath.Join(source, "tree.tar"), Commit)
	Run(t, source, "tar", "-xf", "tree.tar")
	// Static like the release, even when the race detector has turned cgo on for the tests.
	Run(t, source, "env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-o", binary, "./cmd/installer")
	return binary
}

// needHistory skips a test in a shallow clone or an archive, except in CI.
func needHistory(t testing.TB) {
	t.Helper()
	if exec.Command("git", "-C", Root(t), "cat-file", "-e", Commit+"^{commit}").Run() == nil {
		return
	}
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("commit %s is not here; fetch the whole history: git fetch --unshallow", Commit)
}

// Run runs a command in dir, and returns its standard output.
func Run(t testing.TB, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(args, " "), err, output, stderr.String())
	}
	return string(output)
}
