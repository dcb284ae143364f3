package node

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// obstacle is why a wait is not over yet, as the failure that it would end in.
type obstacle struct {
	*tasks.Failure
	// patience is how long it may last before it is taken to be the cause.
	patience time.Duration
	// key tells it from other obstacles with its code; when either changes, patience starts again.
	key string
	// passing marks one that is only a matter of this run's own work being done.
	passing bool
	// watched marks one whose end the watches announce, so that looking in between is of no use.
	watched bool
}

const (
	certain = time.Duration(0)
	forever = time.Duration(math.MaxInt64)

	// After the API was lost, the signer and the kubelets need this long to be heard from again.
	recoveryTime = 2 * time.Minute
	firstPause   = 100 * time.Millisecond
	longestPause = time.Second
)

// look returns what stands in a wait's way, or nil when it is over.
type look func(ctx context.Context) (*obstacle, error)

// await looks at each change to the node, and between changes on a timer, as not everything shows in the API.
func (m *member) await(ctx context.Context, host tasks.Host, look look) (tasks.Plan, error) {
	if m.startIsOnlyPlanned() && m.hold.reason == "" {
		return skip("the kubelet would be started first")
	}
	changed := m.view.Changed(m.name)
	found, err := look(ctx)
	if found == nil || err != nil {
		return tasks.Plan{}, err
	}
	w := waiting{member: m, host: host, look: look, last: found, since: time.Now()}
	err = host.Wait(func() error { return w.run(ctx, changed) })
	if errors.Is(err, errWouldWait) {
		return skip("would wait: " + w.last.Message)
	}
	return tasks.Plan{}, err
}

var errWouldWait = errors.New("check mode does not wait")

type waiting struct {
	*member
	host tasks.Host
	look look
	// last is the obstacle, which has stood since then.
	last  *obstacle
	since time.Time
}

func (w *waiting) run(ctx context.Context, changed <-chan struct{}) error {
	pause, unitSeen := firstPause, time.Now()
	for {
		if err := w.giveUp(ctx); err != nil {
			return err
		}
		if w.last.watched {
			pause = longestPause
		}
		select {
		case <-changed:
			pause = firstPause
		case <-time.After(pause):
			pause = min(pause*3/2, longestPause)
		case <-ctx.Done():
			return w.timedOut(ctx, nil)
		}
		var found *obstacle
		var err error
		if time.Since(unitSeen) >= longestPause { // first: it takes as long as a reboot, if there is one
			err, unitSeen = w.followKubelet(ctx), time.Now()
		}
		if changed = w.view.Changed(w.name); err == nil {
			found, err = w.look(ctx)
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return w.timedOut(ctx, err)
		case err != nil || found == nil:
			return err
		case found.Code != w.last.Code || found.key != w.last.key:
			w.since = time.Now()
		}
		w.last = found
	}
}

// followKubelet fails if the kubelet has exited, and starts patience afresh for one that is new.
func (w *waiting) followKubelet(ctx context.Context) error {
	if w.machine == nil {
		return nil
	}
	before := w.watchedUnit().Invocation
	err := w.checkKubeletRuns(ctx, w.host)
	if w.watchedUnit().Invocation != before {
		w.since = time.Now()
	}
	return err
}

// giveUp returns the obstacle's failure once it is clear that waiting will not help.
func (w *waiting) giveUp(ctx context.Context) error {
	if err := w.view.Err(); err != nil {
		return err
	}
	patient := w.last.patience > certain
	switch {
	case w.Check && patient && !w.last.passing:
		if decisions, _ := w.approver.Reviews(w.name); !slices.ContainsFunc(decisions, func(d observed.Review) bool { return d.Approve }) {
			w.warnf("%s: a real run would wait, and might fail with %s: %s", w.host.Name(), w.last.Code, w.last.Message)
		}
		return errWouldWait
	case time.Since(w.since) < w.last.patience, patient && w.client.LostWithin(recoveryTime):
		return nil
	}
	return w.diagnose(ctx, w.host, w.last.Failure)
}

// timedOut explains a wait that ran out of time. cut is the error of a look that it cut short.
func (w *waiting) timedOut(ctx context.Context, cut error) error {
	if !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return context.Cause(ctx)
	}
	if known, ok := errors.AsType[*tasks.Failure](cut); ok && known.Code == failure.APIUnreachable {
		return cut
	}
	brief, cancel := detached(ctx, 3*time.Second)
	defer cancel()
	if err := w.client.Ping(brief); err != nil {
		return err
	}
	return w.diagnose(ctx, w.host, w.last.Failure)
}
