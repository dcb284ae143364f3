package runner_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/installer/installer/inventory"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

type planFunc func(context.Context, tasks.Host) (tasks.Plan, error)

// fixture runs playbooks with two modules: "say: TEXT" notes a text, and "do: NAME" calls Go code.
type fixture struct {
	t       testing.TB
	files   fstest.MapFS
	hosts   string
	actions map[string]planFunc
	load    runner.LoadOptions
	options runner.Options

	mu     sync.Mutex
	said   []string
	events []runner.Event
}

// newFixture has one fork, which makes the order of hosts certain.
func newFixture(t testing.TB, hosts string) *fixture {
	return &fixture{
		t: t, hosts: hosts, files: fstest.MapFS{}, actions: map[string]planFunc{}, options: runner.Options{Forks: 1},
	}
}

type sayTask struct {
	Text string `arg:"text,freeform"`
	f    *fixture
}

func (s *sayTask) Plan(_ context.Context, host tasks.Host) (tasks.Plan, error) {
	s.f.say(host, s.Text)
	return tasks.Plan{Output: map[string]string{"stdout": s.Text}}, nil
}

func (f *fixture) say(host tasks.Host, text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.said = append(f.said, host.Name()+":"+text)
}

type doTask struct {
	Name string `arg:"name,freeform,required"`
	f    *fixture
}

func (d *doTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	return d.f.actions[d.Name](ctx, host)
}

func (f *fixture) write(namesAndTexts ...string) {
	for i := 0; i < len(namesAndTexts); i += 2 {
		f.files[namesAndTexts[i]] = &fstest.MapFile{Data: []byte(namesAndTexts[i+1])}
	}
}

func (f *fixture) loadBook(text string) (*runner.Playbook, error) {
	f.write("site.yaml", text)
	options := f.load
	options.FS = f.files
	options.Modules = append([]tasks.Module{
		{Name: "say", New: func() tasks.Task { return &sayTask{f: f} }},
		{Name: "do", New: func() tasks.Task { return &doTask{f: f} }},
	}, options.Modules...)
	return runner.Load("site.yaml", options)
}

func (f *fixture) try(ctx context.Context, text string) (*runner.Result, error) {
	f.t.Helper()
	book, err := f.loadBook(text)
	if err != nil {
		f.t.Fatal(err)
	}
	options := f.options
	options.Inventory, err = inventory.Load(context.Background(), []string{"-"}, inventory.Options{
		Stdin: strings.NewReader(f.hosts), VaultPasswords: f.load.VaultPasswords,
	})
	if err != nil {
		f.t.Fatal(err)
	}
	f.said, f.events = nil, nil
	options.Observe = func(event runner.Event) {
		f.events = append(f.events, event)
		if f.options.Observe != nil {
			f.options.Observe(event)
		}
	}
	return runner.Run(ctx, book, options)
}

func (f *fixture) runIn(ctx context.Context, text string) *runner.Result {
	f.t.Helper()
	result, err := f.try(ctx, text)
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f *fixture) run(text string) *runner.Result {
	f.t.Helper()
	return f.runIn(f.t.Context(), text)
}

func (f *fixture) wantSaid(want string) {
	f.t.Helper()
	if got := strings.Join(f.said, " "); got != want {
		f.t.Errorf("said\n got %s\nwant %s", got, want)
	}
}

// wantHosts compares each host's status, or its failure's code.
func (f *fixture) wantHosts(result *runner.Result, want string) {
	f.t.Helper()
	var got []string
	for _, host := range result.Hosts {
		state := string(host.Status)
		if host.Failure != nil {
			state = host.Failure.Code
		}
		got = append(got, fmt.Sprintf("%s=%s", host.Name, state))
	}
	if strings.Join(got, " ") != want {
		f.t.Errorf("hosts\n got %s\nwant %s\n%v", strings.Join(got, " "), want, result.Err())
	}
}

// play makes a playbook of one play for all hosts, out of its other lines.
func play(lines string) string {
	return "- hosts: all" + strings.ReplaceAll(lines, "\n", "\n  ")
}

const (
	oneHost    = "[g]\na n=1"
	twoHosts   = oneHost + "\nb n=2"
	threeHosts = twoHosts + "\nc n=3"
)
