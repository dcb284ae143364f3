package rollout

import (
	"context"
	"errors"
)

// WithEtcd calls change during a turn at etcd's membership. It is for a play whose hosts go in step, where
// a turn that outlived its task would keep the others from finishing theirs.
func (r *Rollout) WithEtcd(ctx context.Context, host Host, change func() error) error {
	defer r.Release(host.Name())
	if err := host.Queue(func() error { return r.takeEtcd(ctx, host.Name()) }); err != nil {
		return err
	}
	return change()
}

func (r *Rollout) takeEtcd(ctx context.Context, host string) error {
	select {
	case r.etcdSlot <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	unleased, end := context.WithCancel(ctx)
	end()
	r.mu.Lock()
	r.changingEtcd[host] = &hold{unleased, end}
	r.mu.Unlock()
	return r.Confirm(ctx, host)
}

// Confirm makes sure of a host's turn before a change to etcd. If an outage of the API has cost the
// Lease, it waits for that again.
func (r *Rollout) Confirm(ctx context.Context, host string) error {
	r.mu.Lock()
	share := r.changingEtcd[host]
	r.mu.Unlock()
	if share == nil {
		return errors.New("the host has no turn in which to change etcd")
	} else if share.Err() == nil {
		return nil
	}
	held, release, err := r.etcd.Acquire(ctx, r.leaseWait)
	if err == nil {
		share.release()
		*share = hold{held, release}
	}
	return err
}
