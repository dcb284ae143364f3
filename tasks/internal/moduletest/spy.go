package moduletest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/tasks"
)

// Spy records what tasks ask of their host.
type Spy struct {
	mu    sync.Mutex
	trips int
	argv  []string
}

// Spy adds the module "spied", which runs another and records its requests:
//
//	spied: {module: copy, with: {content: a, dest: /b}}
func (b *Bench) Spy() *Spy {
	spy, modules := &Spy{}, b.Modules
	b.Modules = append(slices.Clone(modules),
		tasks.Module{Name: "spied", New: func() tasks.Task { return &spiedTask{spy: spy, modules: modules} }})
	return spy
}

// Trips returns the number of round trips since it was last called.
func (s *Spy) Trips() (trips int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	trips, s.trips = s.trips, 0
	return trips
}

// WantNoArgument fails the test if any command had the text in an argument.
func (s *Spy) WantNoArgument(t testing.TB, text string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.argv) == 0 || strings.Contains(strings.Join(s.argv, " "), text) {
		t.Errorf("want commands, none with %q; got %q", text, s.argv)
	}
}

func (s *Spy) note(argv []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trips, s.argv = s.trips+1, append(s.argv, argv...)
}

type spiedTask struct {
	Module string `arg:"module,required"`
	With   any    `arg:"with,ordered"`

	spy     *Spy
	modules []tasks.Module
}

func (t *spiedTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	task := t.modules[slices.IndexFunc(t.modules, func(m tasks.Module) bool { return m.Name == t.Module })].New()
	given, _ := t.With.(*value.Map)
	if err := args.Decode(task, given); err != nil {
		return tasks.Plan{}, err
	}
	plan, err := task.Plan(ctx, spiedHost{host, t.spy})
	for i, change := range plan.Changes {
		plan.Changes[i].Apply = func(ctx context.Context, host tasks.Writer) error {
			return change.Apply(ctx, spiedWriter{spiedHost{host, t.spy}, host})
		}
	}
	return plan, err
}

type spiedHost struct {
	tasks.Host
	spy *Spy
}

func (h spiedHost) Probe(ctx context.Context, command tasks.Command) (tasks.Output, error) {
	h.spy.note(command.Args)
	return h.Host.Probe(ctx, command)
}

func (h spiedHost) Stat(ctx context.Context, paths ...string) ([]tasks.FileInfo, error) {
	h.spy.note(paths)
	return h.Host.Stat(ctx, paths...)
}

func (h spiedHost) ReadFile(ctx context.Context, path string) ([]byte, error) {
	h.spy.note([]string{path})
	return h.Host.ReadFile(ctx, path)
}

type spiedWriter struct {
	spiedHost
	writer tasks.Writer
}

func (w spiedWriter) Run(ctx context.Context, command tasks.Command) (tasks.Output, error) {
	w.spy.note(command.Args)
	return w.writer.Run(ctx, command)
}

func (w spiedWriter) WriteFile(ctx context.Context, file tasks.File) error {
	w.spy.note([]string{file.Path})
	return w.writer.WriteFile(ctx, file)
}
