package command

import (
	"context"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

// refusal is why a program could not be started. Ansible gives the errno as rc.
type refusal struct {
	errno int
	text  string
}

var refusals = map[string]refusal{
	"missing": {2, "no such file or directory"},
	"denied":  {13, "permission denied"},
}

// startScript seeks the program $1 as execvp does, and prints nothing if it can be executed.
const startScript = `verdict=missing
try() {
	if [ -f "$1" ] && [ -x "$1" ]; then exit 0; fi
	[ ! -e "$1" ] || verdict=denied
}
case $1 in
*/*) try "$1" ;;
*) set -f; IFS=:; for dir in $PATH; do try "${dir:-.}/$1"; done ;;
esac
printf %s "$verdict"`

// startFailure tells a program that never started from one that exited with 126 or 127 itself.
// Looking only afterwards spares every other command a round trip.
func startFailure(ctx context.Context, host tasks.Host, command tasks.Command, output tasks.Output) (refusal, bool) {
	if output.ExitCode != 126 && output.ExitCode != 127 || len(output.Stdout) > 0 {
		return refusal{}, false
	}
	probe := hostcmd.Script(startScript, command.Args[0])
	probe.Dir = command.Dir
	verdict, _ := host.Probe(ctx, probe) // with no verdict, the command's own status stands
	why, found := refusals[string(verdict.Stdout)]
	return why, found
}
