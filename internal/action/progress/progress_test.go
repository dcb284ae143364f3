package progress

import (
	"strings"
	"testing"

	"github.com/installer/installer/runner"
)

func show(options Options) string {
	var out strings.Builder
	d := Start(&out, options)
	d.Observe(runner.Event{Kind: runner.TaskStarted, Host: "n1", Task: "a task with a long name"})
	d.tick()
	d.Log("n1", "two\nlines\x1b")
	d.Observe(runner.Event{
		Kind: runner.TaskFinished, Host: "n1", Result: &runner.TaskResult{Changes: []string{"write a file"}},
	})
	d.Observe(runner.Event{Kind: runner.HostFinished, Host: "n1"})
	d.Close()
	return out.String()
}

func TestLogHasPlainLines(t *testing.T) {
	if got, want := show(Options{}), "n1: two lines\ufffd\nn1: write a file\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTerminalLinesFitAndAreErased(t *testing.T) {
	got := show(Options{Size: func() (int, int) { return 19, 10 }})
	if want := "n1  a task with a \n1 at work, 0 done\n\r\x1b[2A\x1b[Jn1: two lines"; !strings.Contains(got, want) {
		t.Errorf("got %q, want %q in it", got, want)
	}
}
