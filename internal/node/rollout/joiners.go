package rollout

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// joiner is a control-plane host that kubeadm has not finished with.
//
// A killed run's kubeadm may still be at work on one. Its Lease has lapsed by then, and only the host's lock
// shows it. So no control-plane join starts until each has been inspected, which takes the lock.
type joiner struct {
	host, address            string
	inspected, joined        chan struct{}
	passInspection, passJoin func()
}

// ExpectControlPlane announces such a host, before any task runs. New workers wait for it if it has no Node yet.
func (r *Rollout) ExpectControlPlane(host, address string, hasNode bool) {
	j := &joiner{host: host, address: address, inspected: make(chan struct{}), joined: make(chan struct{})}
	j.passInspection = sync.OnceFunc(func() { close(j.inspected) })
	if j.passJoin = sync.OnceFunc(func() { close(j.joined) }); hasNode {
		j.passJoin()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.joiners = append(r.joiners, j)
	slices.SortStableFunc(r.joiners, func(a, b *joiner) int { return cmp.Compare(a.address, b.address) })
}

// Inspect calls inspect in a host's order. Joiners are locked in the order of their addresses, or two
// runs could each hold one and wait for the other.
func (r *Rollout) Inspect(ctx context.Context, host Host, inspect func() error) error {
	own := r.joiner(host.Name())
	if own == nil {
		return inspect()
	}
	defer own.passInspection()
	all := r.joinersNow()
	if ahead := all[:slices.Index(all, own)]; len(ahead) > 0 {
		err := host.Queue(func() error {
			return awaitEach(ctx, ahead, func(j *joiner) <-chan struct{} { return j.inspected })
		})
		if err != nil {
			return err
		}
	}
	return inspect()
}

func (r *Rollout) joinersNow() []*joiner {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.joiners
}

func (r *Rollout) joiner(host string) *joiner {
	for _, j := range r.joinersNow() {
		if j.host == host {
			return j
		}
	}
	return nil
}

func (r *Rollout) awaitJoiners(ctx context.Context, stage func(*joiner) <-chan struct{}) error {
	return awaitEach(ctx, r.joinersNow(), stage)
}

func awaitEach(ctx context.Context, joiners []*joiner, stage func(*joiner) <-chan struct{}) error {
	for _, j := range joiners {
		select {
		case <-stage(j):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
