package runner_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing/fstest"

	"github.com/installer/installer/inventory"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

// motd is a module that keeps a greeting in a file.
type motd struct {
	Path string `arg:"path" default:"/etc/motd"`
	Text string `arg:"text,required"`
}

func (m *motd) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	before, err := host.ReadFile(ctx, m.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) || string(before) == m.Text {
		return tasks.Plan{}, err
	}
	return tasks.Plan{Changes: []tasks.Change{{
		Summary: "write the greeting",
		Apply: func(ctx context.Context, host tasks.Writer) error {
			return host.WriteFile(ctx, tasks.File{Path: m.Path, Content: strings.NewReader(m.Text)})
		},
	}}}, nil
}

// A program adds a module of its own, and runs a playbook twice.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	book, err := runner.Load("site.yaml", runner.LoadOptions{
		Modules: []tasks.Module{{Name: "motd", New: func() tasks.Task { return &motd{} }}},
		FS: fstest.MapFS{"site.yaml": {Data: []byte(`
- hosts: all
  tasks:
    - motd: {path: "{{ dir }}/motd", text: "Welcome to {{ inventory_hostname }}"}
`)}},
	})
	if err != nil {
		panic(err)
	}
	inv, err := inventory.Load(ctx, []string{"localhost,"}, inventory.Options{})
	if err != nil {
		panic(err)
	}
	for range 2 {
		result, err := runner.Run(ctx, book, runner.Options{
			Inventory:  inv,
			ExtraVars:  []string{"dir=" + dir},
			Connection: runner.Connection{Type: "local"},
		})
		if err != nil {
			panic(err)
		}
		host := result.Hosts[0]
		fmt.Println(host.Name, host.Status, host.Tasks[0].Changes, result.Err())
	}
	// Output:
	// localhost changed [write the greeting] <nil>
	// localhost ok [] <nil>
}
