package command

import (
	"cmp"
	"context"

	"github.com/installer/installer/tasks"
)

type rawTask struct {
	Cmd        string `arg:"cmd,required,freeform" help:"The shell command."`
	Executable string `arg:"executable" default:"/bin/sh" help:"The shell."`
}

func (t *rawTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	command := tasks.Command{Args: []string{cmp.Or(t.Executable, "/bin/sh"), "-c", t.Cmd}}
	return new(guardArgs).plan(ctx, host, command, nil, false)
}
