// Package kubelet holds the steps that join and bootstrap share: writing a kubelet's config, starting it,
// waiting for it and going back to the old config. approve uses the waits too.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/tasks"
)

const (
	// After the API was lost, the signer and the kubelets need this long to be heard from again.
	recoveryTime = 2 * time.Minute
	firstPause   = 100 * time.Millisecond
	longestPause = time.Second
)

// Waiter waits for nodes. A wait knows at every moment what stands in its way, and that is its failure.
type Waiter struct {
	api      *node.API
	reviewer node.Reviewer
	log      func(host, message string)
	// refuse returns why an obstacle is not to be waited out, or "".
	refuse func(host string, now observed.Node, found *plan.Obstacle) string
}

// NewWaiter returns a waiter that tells log what the user could do to end a wait.
func NewWaiter(api *node.API, reviewer node.Reviewer, log func(host, message string)) *Waiter {
	return &Waiter{api, reviewer, log, func(string, observed.Node, *plan.Obstacle) string { return "" }}
}

// DryRun returns a waiter for --check. It waits only for this run's own reviews, and skips any other wait.
// A node that would hold one up has drifted.
func (w *Waiter) DryRun(outcomes *node.Outcomes) *Waiter {
	dry := *w
	dry.refuse = func(host string, now observed.Node, found *plan.Obstacle) string {
		if found.Passing {
			return ""
		}
		message := fmt.Sprintf("%s: a real run would wait, and might fail with %s: %s", host, found.Code, found.Message)
		switch {
		case slices.ContainsFunc(now.Reviews, func(review observed.Review) bool { return review.Approve }):
		case found.Code == failure.PodFailed && !now.Record.Faulted(found.Code): // the pod was only not created
			outcomes.Warn(message)
		default:
			outcomes.Drifted(host, message)
		}
		return "would wait: " + found.Message
	}
	return &dry
}

// Look returns what stands in a wait's way, or nil when it is over.
type Look func(ctx context.Context) (*plan.Obstacle, error)

// Facts returns a fresh look at a node, through the watches.
func (w *Waiter) Facts(work node.Work) observed.Facts { return w.api.Again(work.Seen, w.reviewer) }

// Ask makes one of the Await decisions, and returns it with all that it read.
func (w *Waiter) Ask(
	ctx context.Context, work node.Work, facts observed.Facts, await plan.Await,
) (*plan.Obstacle, observed.Facts, error) {
	return node.Decide(ctx, w.api.Read, await, work.Attempt(), facts)
}

// await waits until an Await decision finds nothing in the way.
func (w *Waiter) await(ctx context.Context, host tasks.Host, work node.Work, await plan.Await) (tasks.Plan, error) {
	return w.Until(ctx, host, work, func(ctx context.Context) (*plan.Obstacle, error) {
		found, _, err := w.Ask(ctx, work, w.Facts(work), await)
		return found, err
	})
}

// Until looks at each change to the node, and between changes on a timer, as not everything shows in the API.
func (w *Waiter) Until(ctx context.Context, host tasks.Host, work node.Work, look Look) (tasks.Plan, error) {
	if work.Attempt().StartIsPending() {
		return node.Skip("the kubelet would be started first")
	}
	changed := w.api.View.Changed(work.Node())
	found, err := look(ctx)
	if found == nil || err != nil {
		return tasks.Plan{}, err
	}
	one := wait{Waiter: w, host: host, work: work, look: look, last: found, since: time.Now()}
	err = host.Wait(func() error { return one.run(ctx, changed) })
	return tasks.Plan{Skip: one.skipped}, err
}

// wait is one call of Until that has found an obstacle.
type wait struct {
	*Waiter
	host tasks.Host
	work node.Work
	look Look
	// last is the obstacle, which has stood since then.
	last  *plan.Obstacle
	since time.Time
	// noticed is the last notice that was logged, and skipped why the wait was given up without failing.
	noticed, skipped string
}

func (w *wait) run(ctx context.Context, changed <-chan struct{}) error {
	pause, unitSeen := firstPause, time.Now()
	for {
		if err := w.giveUp(ctx); err != nil || w.skipped != "" {
			return err
		}
		if notice := w.last.Notice; notice != "" && notice != w.noticed {
			w.noticed = notice
			w.log(w.host.Name(), notice)
		}
		if w.last.Watched {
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
		var found *plan.Obstacle
		var err error
		if time.Since(unitSeen) >= longestPause { // first: it takes as long as a reboot, if there is one
			err, unitSeen = w.followKubelet(ctx), time.Now()
		}
		if changed = w.api.View.Changed(w.work.Node()); err == nil {
			found, err = w.look(ctx)
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return w.timedOut(ctx, err)
		case err != nil || found == nil:
			return err
		case found.Code != w.last.Code || found.Key != w.last.Key:
			w.since = time.Now()
		}
		w.last = found
	}
}

// followKubelet fails if the kubelet has exited, and starts patience afresh for one that is new.
func (w *wait) followKubelet(ctx context.Context) error {
	if !isFollowed(w.work) {
		return nil
	}
	before := w.work.Unit().Invocation
	err := checkRuns(ctx, w.host, w.work)
	if w.work.Unit().Invocation != before {
		w.since = time.Now()
	}
	return err
}

// giveUp returns the obstacle's failure once it is clear that waiting will not help.
func (w *wait) giveUp(ctx context.Context) error {
	if w.last.Patience == 0 {
		return w.last.Failure
	}
	if err := w.api.View.Err(); err != nil {
		return err
	}
	w.skipped = w.refuse(w.host.Name(), w.api.Node(w.work.Node(), w.reviewer), w.last)
	if w.skipped != "" || time.Since(w.since) < w.last.Patience || w.api.Client.LostWithin(recoveryTime) {
		return nil
	}
	return diagnose(ctx, w.host, w.work, w.last.Failure)
}

// timedOut explains a wait that ran out of time. cut is the error of a look that it cut short.
func (w *wait) timedOut(ctx context.Context, cut error) error {
	if !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return context.Cause(ctx)
	}
	if known, ok := errors.AsType[*tasks.Failure](cut); ok && known.Code == failure.APIUnreachable {
		return cut
	}
	if err := w.api.Client.Ping(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	if cut != nil && isFollowed(w.work) && isGone(ctx, w.host) {
		return plan.WithEvidence(failure.New(failure.SSHUnreachable, "the host has stopped answering over SSH",
			"see whether it has lost its power or its network, then run again"), "it was waiting because",
			w.last.Message)
	}
	return diagnose(ctx, w.host, w.work, w.last.Failure)
}
