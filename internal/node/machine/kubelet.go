package machine

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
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

// ReadJournal reads the log of one invocation of the kubelet, or with "" that of the whole unit. It only explains a
// failure, so it leaves out what it can't read and returns no error.
func ReadJournal(ctx context.Context, host tasks.Host, invocation string) observed.Journal {
	// A process that exits at once is gone before journald can tag its lines with the invocation.
	output, _ := host.Probe(ctx, tasks.Script(`
		lines() { journalctl --quiet --no-pager --output cat --lines 200 "$@" | grep .; }
		journalctl --sync 2>/dev/null
		{ [ -n "$1" ] && lines "_SYSTEMD_INVOCATION_ID=$1"; } || lines --unit kubelet --since -2min`, invocation))
	return parseJournal(string(output.Stdout))
}

var (
	klogHeader = regexp.MustCompile(`^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] `)
	fatalLine  = regexp.MustCompile(
		`^F\d{4} |^Error: |^panic: |"command failed"|Failed to start ContainerManager|Failed at step `)
	bearerToken = regexp.MustCompile(`\b([a-z0-9]{6})\.[a-z0-9]{16}\b`)
)

func parseJournal(text string) observed.Journal {
	var journal observed.Journal
	var last string
	for _, entry := range entries(text) {
		message := shorten(hideTokens(klogHeader.ReplaceAllString(entry, "")))
		switch {
		case fatalLine.MatchString(entry):
			journal.Fatal = message
		case entry[0] == 'E' && klogHeader.MatchString(entry):
			journal.LastError = message
		case !klogHeader.MatchString(entry) && !strings.HasPrefix(entry, "Flag --"):
			last = message
		}
	}
	journal.LastError = cmp.Or(journal.Fatal, journal.LastError, last)
	return journal
}

func hideTokens(text string) string { return bearerToken.ReplaceAllString(text, "$1.****") }

// entries joins each of klog's multi-line values, which it indents, to the line that starts it.
func entries(text string) []string {
	var all []string
	for line := range strings.Lines(text) {
		if indented := strings.IndexAny(line, " \t") == 0; indented && len(all) > 0 {
			all[len(all)-1] += " " + strings.TrimSpace(line)
		} else {
			all = append(all, strings.TrimSpace(line))
		}
	}
	return slices.DeleteFunc(all, func(entry string) bool { return entry == "" })
}
