package command

import (
	"context"
	"errors"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type pingTask struct {
	Data string `arg:"data" default:"pong" help:"What to return as ping. With crash, the task fails."`
}

func (t *pingTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if _, err := hostcmd.Check(ctx, host.Probe, "running a command", hostcmd.Script(":")); err != nil {
		return tasks.Plan{}, err
	}
	if t.Data == "crash" {
		return tasks.Plan{}, errors.New("boom")
	}
	return tasks.Plan{Output: map[string]string{"ping": t.Data}}, nil
}
