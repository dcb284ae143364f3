// Package moduletest runs modules through the real runner, for their tests.
package moduletest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/installer/installer/inventory"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

// Bench is where tasks run. Its directory holds the playbook, and is the variable d.
type Bench struct {
	Dir     string
	Modules []tasks.Module
	// Inventory is a file. Tasks run on its first host.
	Inventory string
	// Vars are more variables, as after -e.
	Vars []string
}

// Local returns a bench on this machine, in a new temporary directory.
func Local(t testing.TB, modules []tasks.Module) *Bench {
	t.Helper()
	b := &Bench{Dir: t.TempDir(), Modules: modules, Inventory: filepath.Join(t.TempDir(), "hosts.ini")}
	// A file in a directory of mode 0700 would have its diff hidden.
	if err := os.Chmod(filepath.Dir(b.Dir), 0o755); err != nil {
		t.Fatal(err)
	}
	write(t, b.Inventory, "here ansible_connection=local\n")
	return b
}

// Path returns a path in the bench's directory.
func (b *Bench) Path(name string) string { return filepath.Join(b.Dir, name) }

// Write writes a file in the bench's directory.
func (b *Bench) Write(t testing.TB, name, content string) {
	t.Helper()
	write(t, b.Path(name), content)
}

// Read returns a file in the bench's directory.
func (b *Bench) Read(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(b.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func write(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// Play runs a playbook's text, with diffs, and returns the host's result.
func (b *Bench) Play(t testing.TB, text string, check bool) *runner.HostResult {
	t.Helper()
	return b.run(t, text, check, append([]string{`{"d": "` + b.Dir + `"}`}, b.Vars...))
}

func (b *Bench) run(t testing.TB, text string, check bool, vars []string) *runner.HostResult {
	t.Helper()
	b.Write(t, "play.yaml", text)
	playbook, err := runner.Load(b.Path("play.yaml"), runner.LoadOptions{Modules: b.Modules})
	if err != nil {
		t.Fatal(err)
	}
	hosts, err := inventory.Load(t.Context(), []string{b.Inventory}, inventory.Options{})
	if err != nil {
		t.Fatal(err)
	}
	options := runner.Options{Inventory: hosts, Check: check, Diff: true, ExtraVars: vars}
	result, err := runner.Run(t.Context(), playbook, options)
	if err != nil {
		t.Fatal(err)
	}
	return result.Hosts[0]
}

// Task runs one task, given as the inside of a YAML flow mapping.
func (b *Bench) Task(t testing.TB, task string, check bool) runner.TaskResult {
	t.Helper()
	return b.Play(t, "[{hosts: 'all[0]', gather_facts: false, tasks: [{"+task+"}]}]", check).Tasks[0]
}

// Want runs a task, which must end with the status.
func (b *Bench) Want(t testing.TB, status runner.Status, task string) runner.TaskResult {
	t.Helper()
	result := b.Task(t, task, false)
	if result.Status != status {
		t.Fatalf("%s: %s, want %s (changes: %q, failure: %v)",
			task, result.Status, status, result.Changes, result.Failure)
	}
	return result
}

// Converges runs a task under check mode, which must see a change and leave it to the next run.
// Then a further run, and a check, must find nothing to do.
func (b *Bench) Converges(t testing.TB, task string) {
	t.Helper()
	for i, run := range []struct {
		check bool
		want  runner.Status
	}{{true, runner.Changed}, {false, runner.Changed}, {false, runner.OK}, {true, runner.OK}} {
		if result := b.Task(t, task, run.check); result.Status != run.want {
			t.Fatalf("%s: run %d was %s, want %s (changes: %q, failure: %v)",
				task, i+1, result.Status, run.want, result.Changes, result.Failure)
		}
	}
}

// Fails runs a task, which must fail with a message that has the text.
func (b *Bench) Fails(t testing.TB, task, text string) runner.TaskResult {
	t.Helper()
	result := b.Want(t, runner.Failed, task)
	if !strings.Contains(result.Failure.Message, text) {
		t.Errorf("%s: failed with %q, want %q in it", task, result.Failure.Message, text)
	}
	return result
}
