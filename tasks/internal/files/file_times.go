package files

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

// timeArgs are the file module's arguments about time stamps.
type timeArgs struct {
	AccessTime       string `arg:"access_time" help:"now, preserve, or YYYYMMDDHHMM.SS in the host's time zone. The default is now for touch, else preserve."`
	ModificationTime string `arg:"modification_time" help:"As access_time."`

	stamps []stamp
}

// stamp is one of a file's times that has to be set.
type stamp struct {
	name, option string
	current      func(hostfile.State) int64
	// written is as touch -t takes it, or "now". seconds is the same on the host's clock.
	written string
	seconds int64
}

const stampLayout = "200601021504.05"

// parseTimes checks the arguments, and asks the host what a given time means there.
func (t *timeArgs) parseTimes(ctx context.Context, host tasks.Host, touch bool) error {
	fallback := "preserve"
	if touch {
		fallback = "now"
	}
	for _, stamp := range []stamp{
		{
			name:    "access_time",
			option:  "-a",
			written: t.AccessTime,
			current: func(s hostfile.State) int64 { return s.Atime },
		},
		{
			name:    "modification_time",
			option:  "-m",
			written: t.ModificationTime,
			current: func(s hostfile.State) int64 { return s.Mtime },
		},
	} {
		if stamp.written = cmp.Or(stamp.written, fallback); stamp.written == "preserve" {
			continue
		}
		if stamp.written != "now" {
			when, err := time.Parse(stampLayout, stamp.written)
			if err != nil {
				return fmt.Errorf("%s must be now, preserve or a quoted YYYYMMDDHHMM.SS, not %q",
					stamp.name, stamp.written)
			}
			output, err := hostcmd.Check(ctx, host.Probe, "reading "+stamp.name,
				hostcmd.Args("date", "-d", when.Format(time.DateTime), "+%s"))
			if err != nil {
				return err
			}
			if _, err := fmt.Sscan(output, &stamp.seconds); err != nil {
				return fmt.Errorf("reading %s: date gave %q", stamp.name, output)
			}
		}
		t.stamps = append(t.stamps, stamp)
	}
	return nil
}

func (t *timeArgs) timeChanges(states []hostfile.State) []tasks.Change {
	var changes []tasks.Change
	for _, stamp := range t.stamps {
		stale := slices.DeleteFunc(slices.Clone(states), func(s hostfile.State) bool {
			if stamp.written == "now" {
				return !s.Exists
			}
			return s.Exists && stamp.current(s) == stamp.seconds
		})
		for states := range slices.Chunk(stale, hostfile.Batch) {
			args := []string{"touch", "-c", "-h", stamp.option}
			if stamp.written != "now" {
				args = append(args, "-t", stamp.written)
			}
			for _, state := range states {
				args = append(args, state.Path)
			}
			summary := fmt.Sprintf("%s: %s %s", hostfile.Describe(states), stamp.name, stamp.written)
			changes = append(changes, hostcmd.Change(summary, hostcmd.Args(args...)))
		}
	}
	return changes
}
