package command

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type commandTask struct {
	Cmd  string   `arg:"cmd,freeform" help:"The command line, split at spaces outside quotes."`
	Argv []string `arg:"argv" help:"The program and its arguments, in place of cmd."`
	guardArgs
	streamArgs
	ExpandVars bool `arg:"expand_argument_vars" default:"true" help:"Replace ~ and $NAME in the arguments by their values on the host."`
}

func (t *commandTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	words, err := hostcmd.Split(t.Cmd)
	switch {
	case err != nil:
		return tasks.Plan{}, fmt.Errorf("the command can't be split into words: %w", err)
	case len(words) > 0 && len(t.Argv) > 0:
		return tasks.Plan{}, errors.New("give a command or argv, not both")
	case len(words)+len(t.Argv) == 0:
		return tasks.Plan{}, errors.New("no command given")
	}
	words = append(words, t.Argv...)
	args := slices.Clone(words)
	if t.ExpandVars {
		if err := hostcmd.Expand(ctx, host, hostcmd.Each(args)...); err != nil {
			return tasks.Plan{}, err
		}
	}
	return t.plan(ctx, host, tasks.Command{Args: args, Stdin: t.input()}, words, t.StripEmptyEnds)
}
