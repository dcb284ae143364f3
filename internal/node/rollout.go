package node

import (
	"context"

	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// turns lets a few hosts at a time, of one run at a time, do one kind of work.
type turns struct {
	slots chan struct{}
	lease *kube.Lease
}

func newTurns(lease *kube.Lease, atOnce int) *turns {
	return &turns{slots: make(chan struct{}, max(atOnce, 1)), lease: lease}
}

// takeTurn waits for a turn, which the host holds until its tasks end. It gives up on the Lease
// if by then pointless says so.
func (m *member) takeTurn(ctx context.Context, host tasks.Host, t *turns, pointless func() bool) error {
	return host.Queue(func() error {
		select {
		case t.slots <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		m.done.endTurn = append(m.done.endTurn, func() { <-t.slots })
		if pointless() {
			return nil
		}
		// The host's clock is stopped, so the wait for another run needs a bound of its own.
		_, release, err := t.lease.Acquire(ctx, m.Timeout)
		if err == nil {
			m.done.endTurn = append(m.done.endTurn, release)
		}
		return err
	})
}

// confirmTurn makes sure of the Lease on etcd's membership, which an outage of the API may have cost us.
func (m *member) confirmTurn(ctx context.Context) error {
	_, release, err := m.controlPlaneTurns.lease.Acquire(ctx, m.Timeout)
	if err == nil {
		m.done.endTurn = append(m.done.endTurn, release)
	}
	return err
}

func never() bool { return false }

// awaitTurn holds a host back until it may join or restart.
func (m *member) awaitTurn(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	switch {
	case m.Check:
		return tasks.Plan{}, nil
	case m.work.kubeadm:
		if err := m.lineup.await(ctx, host); err != nil {
			return tasks.Plan{}, err
		}
		return tasks.Plan{}, m.takeTurn(ctx, host, m.controlPlaneTurns, never)
	case m.work.blank:
		return tasks.Plan{}, queueFor(ctx, host, m.joiningControlPlane)
	case m.work.restart == "" || !m.work.working:
		return tasks.Plan{}, nil
	}
	if m.machine.APIServer && m.MaxUnavailable > 1 {
		if err := m.takeTurn(ctx, host, m.controlPlaneTurns, m.rolloutStopped); err != nil {
			return tasks.Plan{}, err
		}
	}
	if err := m.takeTurn(ctx, host, m.restartTurns, m.rolloutStopped); err != nil {
		return tasks.Plan{}, err
	}
	if node := m.view.Node(m.name); m.rolloutStopped() {
		m.hold = hold{reason: "not restarted: the rollout stopped at " + *m.casualty.Load(), skipped: true, renews: true}
	} else if observed.IsCordoned(node) && !m.machine.Backup { // it may have been, during the wait
		m.node = node
		m.holdIfLeftOrCordoned()
	}
	if m.hold.reason != "" {
		m.endTurn()
		return skip(m.hold.reason)
	}
	complaint, err := m.client.Healthz(ctx, m.name)
	m.ailing = !m.machine.Backup && (complaint != "" || m.machine.Serving.Exists && m.faultyCertificate(m.machine) != nil)
	return tasks.Plan{}, err
}

// rolloutStopped is false for a host that an earlier run left half-way, which has to be finished or restored.
func (m *member) rolloutStopped() bool { return m.casualty.Load() != nil && !m.machine.Backup }

// expectControlPlane has other control-plane joins wait for a host that kubeadm has not finished
// with, and new workers for one that has no Node yet.
func (m *member) expectControlPlane() {
	node := m.view.Node(m.name)
	if !m.Configure || m.spec.Role != nodespec.ControlPlane || observed.IsControlPlane(node) {
		return
	}
	m.done.endTurn = append(m.done.endTurn, m.lineup.add(m.spec))
	if node == nil {
		over := make(chan struct{})
		m.joiningControlPlane = append(m.joiningControlPlane, over)
		m.done.endTurn = append(m.done.endTurn, func() { close(over) })
	}
}

// queueFor waits until all the channels are closed.
func queueFor(ctx context.Context, host tasks.Host, channels []chan struct{}) error {
	if len(channels) == 0 {
		return nil
	}
	return host.Queue(func() error {
		for _, closed := range channels {
			select {
			case <-closed:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	})
}
