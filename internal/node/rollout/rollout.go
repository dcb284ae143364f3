// Package rollout decides when each host may be changed. It alone owns the order of hosts, the slots, and
// the Leases that keep other runs out.
//
//   - Control-plane hosts join one at a time, and before new workers.
//   - Working kubelets restart a few at a time, and no more do once one has not come back.
//   - A Batch takes hosts through a playbook together.
//
// A host keeps what it has taken until Release or End, which a playbook calls from an `always` section.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/plan"
)

// Lease keeps other runs from one kind of work. held ends when it is lost or released.
type Lease interface {
	Acquire(ctx context.Context, limit time.Duration) (held context.Context, release func(), err error)
}

// Host is a host that can wait with its clock stopped, as a tasks.Host can.
type Host interface {
	Name() string
	Queue(wait func() error) error
}

// Options say how much may be done at once.
type Options struct {
	// Restarts is the Lease for restarting working kubelets, and Etcd the one for changing etcd's membership.
	Restarts, Etcd Lease
	MaxUnavailable int
	// LeaseWait bounds the wait for another run, since a host's own clock is stopped meanwhile.
	LeaseWait time.Duration
}

// Rollout is one run's. It is safe for concurrent use.
type Rollout struct {
	restarts, etcd *queue
	leaseWait      time.Duration
	// haltedAt is the first host that did not come back from a restart.
	haltedAt atomic.Pointer[string]

	mu sync.Mutex
	// turns has what each host holds.
	turns   map[string][]*turn
	joiners []*joiner
	batches []*Batch
}

// queue lets a few hosts at a time, of one run at a time, do one kind of work.
type queue struct {
	slots chan struct{}
	lease Lease
}

// turn is a host's slot in a queue. Its context ends when the Lease is lost.
type turn struct {
	context.Context
	queue   *queue
	release func()
}

// New returns a rollout in which no host has a turn.
func New(options Options) *Rollout {
	return &Rollout{
		restarts:  &queue{slots: make(chan struct{}, max(options.MaxUnavailable, 1)), lease: options.Restarts},
		etcd:      &queue{slots: make(chan struct{}, 1), lease: options.Etcd},
		leaseWait: options.LeaseWait, turns: map[string][]*turn{},
	}
}

// Take waits for a host's turn. Once the rollout has halted, a restart waits for no other run, unless it
// must be finished: the caller has to ask HaltedAt whether to go on.
func (r *Rollout) Take(ctx context.Context, host Host, kind plan.Turn, mustFinish bool) error {
	if kind == plan.NoTurn || kind == plan.JoinWorker && len(r.joinersNow()) == 0 {
		return nil
	}
	halted := func() bool { return !mustFinish && r.HaltedAt() != "" }
	return host.Queue(func() error {
		switch kind {
		case plan.JoinWorker:
			return r.awaitJoiners(ctx, func(j *joiner) <-chan struct{} { return j.joined })
		case plan.JoinControlPlane:
			if err := r.awaitJoiners(ctx, func(j *joiner) <-chan struct{} { return j.inspected }); err != nil {
				return err
			}
			return r.take(ctx, host.Name(), r.etcd, never)
		case plan.RestartControlPlane:
			if cap(r.restarts.slots) > 1 { // however many workers may be down, only one of these may
				if err := r.take(ctx, host.Name(), r.etcd, halted); err != nil {
					return err
				}
			}
		}
		return r.take(ctx, host.Name(), r.restarts, halted)
	})
}

// WithEtcd calls change during a turn at etcd's membership. It is for a play whose hosts go in step, where
// a turn that outlived its task would keep the others from finishing theirs.
func (r *Rollout) WithEtcd(ctx context.Context, host Host, change func() error) error {
	defer r.Release(host.Name())
	if err := host.Queue(func() error { return r.take(ctx, host.Name(), r.etcd, never) }); err != nil {
		return err
	}
	return change()
}

func never() bool { return false }

func (r *Rollout) take(ctx context.Context, host string, q *queue, pointless func() bool) error {
	select {
	case q.slots <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	unleased, end := context.WithCancel(ctx)
	end()
	t := &turn{Context: unleased, queue: q, release: end}
	r.mu.Lock()
	r.turns[host] = append(r.turns[host], t)
	r.mu.Unlock()
	if pointless() {
		return nil
	}
	return r.lease(ctx, t)
}

func (r *Rollout) lease(ctx context.Context, t *turn) error {
	held, release, err := t.queue.lease.Acquire(ctx, r.leaseWait)
	if err == nil {
		t.release()
		t.Context, t.release = held, release
	}
	return err
}

// Confirm makes sure of a host's turn before a change to etcd. If an outage of the API has cost the
// Lease, it waits for that again.
func (r *Rollout) Confirm(ctx context.Context, host string) error {
	r.mu.Lock()
	turns := r.turns[host]
	r.mu.Unlock()
	i := slices.IndexFunc(turns, func(t *turn) bool { return t.queue == r.etcd })
	switch {
	case i < 0:
		return errors.New("the host has no turn in which to change etcd")
	case turns[i].Err() != nil:
		return r.lease(ctx, turns[i])
	}
	return nil
}

// CheckRestart fails if a host has a turn to restart, and the Lease behind it is lost. Another run may be
// restarting nodes by now.
func (r *Rollout) CheckRestart(host string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.turns[host], func(t *turn) bool { return t.queue == r.restarts && t.Err() != nil }) {
		return failure.New(failure.Locked, "this run lost the Lease under which it restarts kubelets, so it stopped",
			"see why the API did not answer for ten seconds, or which run took the Lease; then run again")
	}
	return nil
}

// Release gives back a host's turns, and lets those go on who wait for it to join.
func (r *Rollout) Release(host string) {
	r.mu.Lock()
	turns := r.turns[host]
	delete(r.turns, host)
	r.mu.Unlock()
	for _, t := range slices.Backward(turns) {
		t.release()
		<-t.queue.slots
	}
	if j := r.joiner(host); j != nil {
		j.passInspection()
		j.passJoin()
	}
}

// End is Release for a host that has no more tasks: no batch waits for it either.
func (r *Rollout) End(host string) {
	r.Release(host)
	r.mu.Lock()
	batches := r.batches
	r.mu.Unlock()
	for _, batch := range batches {
		batch.Excuse(host)
	}
}

// Halt says that a host did not come back. Only the first counts.
func (r *Rollout) Halt(host string) { r.haltedAt.CompareAndSwap(nil, &host) }

// HaltedAt returns that host, or "".
func (r *Rollout) HaltedAt() string { return *cmp.Or(r.haltedAt.Load(), new("")) }
