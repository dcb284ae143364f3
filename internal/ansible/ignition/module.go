package ignition

import (
	"context"

	"github.com/installer/installer/internal/base/textfile"
	"github.com/installer/installer/tasks"
)

// Module returns the module "ignition".
func Module() tasks.Module {
	return tasks.Module{
		Name: "ignition",
		Summary: "Applies the files, directories, links and units of an Ignition config; see docs/provisioning.md. " +
			"Ansible has no such module.",
		New: func() tasks.Task { return &task{} },
	}
}

type task struct {
	Source string `arg:"src,required" help:"A config of spec 3.0.0 to 3.5.0: a file on the controller, or a URL that the controller fetches."`
}

func (t *task) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	config, err := t.load(ctx, host.Controller())
	if err != nil {
		return tasks.Plan{}, err
	}
	plan, err := config.Plan(ctx, host)
	if err != nil {
		return tasks.Plan{}, err
	}
	return tasks.Plan{Changes: plan.Changes, Warnings: plan.Warnings}, nil
}

func (t *task) load(ctx context.Context, controller tasks.Controller) (*Config, error) {
	if isURL(t.Source) {
		return Load(ctx, t.Source)
	}
	path, err := controller.Find("files", t.Source)
	if err != nil {
		return nil, err
	}
	file, _, err := controller.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textfile.ReadAll(path, file)
	if err != nil {
		return nil, err
	}
	return Read(ctx, path, text)
}
