package command

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/installer/installer/tasks"
)

type shellTask struct {
	Cmd        string `arg:"cmd,required,freeform" help:"The shell command."`
	Executable string `arg:"executable" help:"The shell. The default is ansible_shell_executable, or else /bin/sh."`
	guardArgs
	streamArgs
}

func (t *shellTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if strings.TrimSpace(t.Cmd) == "" {
		return tasks.Plan{}, errors.New("no command given")
	}
	variable, _, err := host.Controller().Var("ansible_shell_executable")
	if err != nil {
		return tasks.Plan{}, err
	}
	hostsShell, _ := variable.(string)
	command := tasks.Command{Args: []string{cmp.Or(t.Executable, hostsShell, "/bin/sh"), "-c", t.Cmd}, Stdin: t.input()}
	return t.plan(ctx, host, command, t.Cmd, t.StripEmptyEnds)
}
