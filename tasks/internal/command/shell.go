package command

import (
	"context"
	"errors"
	"strings"

	"github.com/installer/installer/tasks"
)

type shellTask struct {
	Cmd        string `arg:"cmd,required,freeform" help:"The shell command."`
	Executable string `arg:"executable" default:"/bin/sh" help:"The shell."`
	Guards
	Streams
}

func (t *shellTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if strings.TrimSpace(t.Cmd) == "" {
		return tasks.Plan{}, errors.New("no command given")
	}
	command := tasks.Command{Args: []string{t.Executable, "-c", t.Cmd}, Stdin: t.input()}
	return t.plan(ctx, host, command, t.Cmd, t.StripEmptyEnds)
}
