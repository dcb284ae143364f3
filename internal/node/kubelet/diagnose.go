package kubelet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

// isFollowed reports whether a wait keeps an eye on the kubelet's process. On a host that is held,
// it is not ours to judge.
func isFollowed(work node.Work) bool { return work.Seen.Host != nil && !work.Hold.Holds() }

// diagnose adds what the host can tell to the failure of a wait. A kubelet that has exited is the
// cause of whatever was seen through the API.
func diagnose(ctx context.Context, host tasks.Host, work node.Work, seen *tasks.Failure) error {
	if !isFollowed(work) {
		return seen
	}
	ctx, cancel := node.Detached(ctx, 5*time.Second)
	defer cancel()
	crash, ok := errors.AsType[*tasks.Failure](checkRuns(ctx, host, work))
	if ok && crash.Code == failure.KubeletCrashing {
		return crash
	}
	if last := machine.ReadJournal(ctx, host, work.Unit().Invocation).Error; last != "" {
		return plan.WithEvidence(seen, "the kubelet's last error", last)
	}
	return seen
}

// isGone reports whether a host fails to run even the simplest command.
func isGone(ctx context.Context, host tasks.Host) bool {
	ctx, cancel := node.Detached(ctx, 10*time.Second)
	defer cancel()
	_, err := host.Probe(ctx, hostcmd.Args("true"))
	return err != nil
}

// checkRuns fails if the kubelet has exited. Its Node would stay Ready for most of a minute.
func checkRuns(ctx context.Context, host tasks.Host, work node.Work) error {
	if runs, err := machine.StillRuns(ctx, host, work.Unit()); runs || err != nil {
		return err
	}
	unit, err := machine.KubeletUnit(ctx, host)
	if err != nil {
		return err
	}
	return checkUnit(ctx, host, work, unit)
}

func checkUnit(ctx context.Context, host tasks.Host, work node.Work, unit observed.Unit) error {
	followed := work.Unit().Invocation
	if unit.Running() && unit.Invocation == followed {
		return nil
	}
	journal := machine.ReadJournal(ctx, host, cmp.Or(followed, unit.Invocation))
	if crash := plan.Crash(work.Decision, unit, journal); crash != nil {
		work.Progress.Reach(plan.Crashed)
		return crash
	}
	work.Progress.Follow(unit)
	return nil
}
