package node

import (
	"context"
	"sync/atomic"

	"github.com/installer/installer/internal/cluster"
	"github.com/installer/installer/tasks"
)

// rollout hands out turns to restart a working kubelet: a few at a time, in one run at a time.
type rollout struct {
	turns chan struct{}
	lease *cluster.Lease
	// casualty is the first host that did not come back, which stops the rollout.
	casualty atomic.Pointer[string]
}

func newRollout(client *cluster.Client, maxUnavailable int) *rollout {
	return &rollout{turns: make(chan struct{}, max(maxUnavailable, 1)), lease: client.Lease("installer-rollout")}
}

// awaitTurn holds a working host back until it may restart. planSettle ends its turn.
func (m *member) awaitTurn(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if m.work.restart == "" || !m.work.working || m.Check {
		return tasks.Plan{}, nil
	}
	err := host.Queue(func() error {
		select {
		case m.rollout.turns <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		m.done.endTurn = func() { <-m.rollout.turns }
		if m.stopped() {
			return nil
		}
		// The host's clock is stopped, so the wait for another run needs a bound of its own.
		release, err := m.rollout.lease.Acquire(ctx, m.Timeout)
		if err == nil {
			m.done.endTurn = func() {
				release()
				<-m.rollout.turns
			}
		}
		return err
	})
	if err != nil || m.stopped() {
		m.endTurn()
	}
	if err == nil && m.done.endTurn == nil {
		m.hold = hold{reason: "not restarted: the rollout stopped at " + *m.rollout.casualty.Load(), skipped: true, renews: true}
		return skip(m.hold.reason)
	}
	return tasks.Plan{}, err
}

// stopped is false for a host that an earlier run left half-way, which has to be finished or restored.
func (m *member) stopped() bool { return m.rollout.casualty.Load() != nil && !m.machine.Backup }
