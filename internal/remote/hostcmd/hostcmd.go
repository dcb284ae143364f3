// Package hostcmd runs the commands that modules are made of.
package hostcmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/installer/installer/tasks"
)

// Runner is Host.Probe or Writer.Run.
type Runner func(context.Context, tasks.Command) (tasks.Output, error)

// Args is a command that is safe to send again after a lost connection.
func Args(args ...string) tasks.Command { return tasks.Command{Args: args, Repeatable: true} }

// Once is a command that must not be sent twice.
func Once(args ...string) tasks.Command { return tasks.Command{Args: args} }

// Script is a script that is safe to send again after a lost connection.
func Script(script string, args ...string) tasks.Command {
	command := tasks.Script(script, args...)
	command.Repeatable = true
	return command
}

// AdminScript is Script with the sbin directories on the PATH and messages in English.
func AdminScript(script string, args ...string) tasks.Command {
	return Script("export PATH=\"$PATH:/usr/local/sbin:/usr/sbin:/sbin\" LC_ALL=C\n"+script, args...)
}

// Admin is Args with the environment of AdminScript.
func Admin(args ...string) tasks.Command { return AdminScript(`exec "$@"`, args...) }

// AdminOnce is Once with the environment of AdminScript.
func AdminOnce(args ...string) tasks.Command { return Once(Admin(args...).Args...) }

// Check runs a command and returns its output. A non-zero exit status is an error that starts with doing.
func Check(ctx context.Context, run Runner, doing string, command tasks.Command) (string, error) {
	output, err := run(ctx, command)
	if err == nil && output.ExitCode != 0 {
		err = fmt.Errorf("%s: %s", doing, Cause(output))
	}
	return string(output.Stdout), err
}

// Cause is what a failed command said: the end of its standard error, or else of its output.
func Cause(output tasks.Output) string {
	const maxLines = 15
	for _, stream := range [][]byte{output.Stderr, output.Stdout} {
		if lines := Lines(strings.TrimSpace(string(stream))); len(lines) > 0 {
			return strings.Join(lines[max(0, len(lines)-maxLines):], "\n")
		}
	}
	return fmt.Sprintf("exit status %d", output.ExitCode)
}

// Change is a step that runs one command, which must succeed.
func Change(summary string, command tasks.Command) tasks.Change {
	return tasks.Change{Summary: summary, Apply: func(ctx context.Context, host tasks.Writer) error {
		_, err := Check(ctx, host.Run, summary, command)
		return err
	}}
}

// Lines splits a text at LF, CRLF and CR. It never returns nil, which a playbook would see as none.
func Lines(text string) []string {
	if text == "" {
		return []string{}
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// Assignments reads lines of KEY=VALUE.
func Assignments(text string) map[string]string {
	values := map[string]string{}
	for _, line := range Lines(text) {
		if key, v, ok := strings.Cut(line, "="); ok {
			values[key] = v
		}
	}
	return values
}

// Scratch makes a private directory under parent, or if that is empty under the host's temporary
// directory. remove deletes it, even once ctx has ended.
func Scratch(ctx context.Context, run Runner, parent string) (dir string, remove func(), err error) {
	dir, err = Check(ctx, run, "making a temporary directory",
		Script(`mktemp -d "${1:-${TMPDIR:-/tmp}}/.installer.XXXXXXXX"`, parent))
	dir = strings.TrimSuffix(dir, "\n")
	return dir, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_, _ = run(ctx, Args("rm", "-rf", "--", dir)) // the task's own outcome matters more
	}, err
}

// Apply makes changes that could only be planned while another was being applied.
func Apply(ctx context.Context, host tasks.Writer, changes []tasks.Change) error {
	for _, change := range changes {
		if err := change.Apply(ctx, host); err != nil {
			return err
		}
	}
	return nil
}
