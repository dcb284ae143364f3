package machine

import (
	"context"
	"strconv"
	"time"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/internal/remote/hostshell"
	"github.com/installer/installer/tasks"
)

// unitProperties is what parseUnit reads of `systemctl show`. The scripts get it in their environment.
const unitProperties = "LoadState,ActiveState,SubState,UnitFileState,InvocationID,MainPID,Job,ExecMainStatus"

func parseUnit(text string) observed.Unit {
	shown := hostcmd.Assignments(text)
	unit := observed.Unit{
		Load: shown["LoadState"], Active: shown["ActiveState"], Sub: shown["SubState"], File: shown["UnitFileState"],
		Invocation: shown["InvocationID"], PID: shown["MainPID"],
		Job: shown["Job"], ExitStatus: shown["ExecMainStatus"],
	}
	if seconds, err := strconv.ParseInt(shown["Started"], 10, 64); err == nil {
		unit.Started = time.Unix(seconds, 0)
	}
	return unit
}

// KubeletUnit reads the unit's state.
func KubeletUnit(ctx context.Context, host tasks.Host) (observed.Unit, error) {
	show := hostcmd.Args("systemctl", "show", "kubelet", "-p", unitProperties)
	output, err := hostcmd.Check(ctx, host.Probe, "cannot read the kubelet's state", show)
	return parseUnit(output), err
}

// StillRuns reports whether an invocation of the kubelet is sure to be running, at a fraction of
// KubeletUnit's cost to the host.
func StillRuns(ctx context.Context, host tasks.Host, unit observed.Unit) (bool, error) {
	if unit.PID == "" || unit.PID == "0" {
		return false, nil
	}
	output, err := host.Probe(hostshell.Direct(ctx),
		tasks.Command{Args: []string{"grep", "-qsx", "kubelet", "/proc/" + unit.PID + "/comm"}})
	return err == nil && output.ExitCode == 0, err
}

// Start enables and restarts the kubelet. lastHeartbeat is that of its Node, if it has one.
func Start(ctx context.Context, host tasks.Writer, lastHeartbeat time.Time) (observed.Unit, error) {
	output, err := hostcmd.Check(hostshell.Direct(ctx), host.Run,
		"cannot start the kubelet", script("start", strconv.FormatInt(max(lastHeartbeat.Unix(), 0), 10)))
	return parseUnit(output), err
}

// Enable has the kubelet start at boot.
func Enable(ctx context.Context, host tasks.Writer) error {
	return command(ctx, host, "enable the kubelet", "systemctl", "enable", "--quiet", "kubelet")
}
