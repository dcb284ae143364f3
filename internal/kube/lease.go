package kube

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/installer/installer/internal/base/failure"
)

// Lease keeps other runs, on any machine, from one kind of work. The hosts of one run share it:
// it is taken for the first that needs it, and given back after the last.
type Lease struct {
	client *Client
	name   string

	mu      sync.Mutex
	current *term
}

// term is one spell of holding the Lease, or of waiting to.
type term struct {
	users int
	won   chan struct{}
	// lasts ends once the election is over, and end asks for that.
	lasts context.Context
	end   context.CancelFunc
}

// Lease returns the Lease with a name. It is created at first use.
func (c *Client) Lease(name string) *Lease { return &Lease{client: c, name: name} }

// Acquire waits for the Lease, for up to limit plus the time that a dead run's takes to expire.
// held outlives ctx, and ends when the Lease is lost or released.
func (l *Lease) Acquire(ctx context.Context, limit time.Duration) (held context.Context, release func(), err error) {
	if l.client.dryRun {
		held, release = context.WithCancel(context.WithoutCancel(ctx))
		return held, release, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit+2*leaseDuration, failure.New(failure.Locked,
		fmt.Sprintf("another run still holds the Lease %s/%s", Namespace, l.name),
		fmt.Sprintf("run again when it has finished; to see whose it is: kubectl -n %s get lease %s",
			Namespace, l.name)))
	defer cancel()
	for {
		// The election retries a refusal for ever, so look for one first.
		if err := l.client.CheckRights(ctx, l.rights()); err != nil {
			return nil, nil, err
		}
		t := l.join(ctx)
		select {
		case <-t.won:
			held, end := context.WithCancel(t.lasts)
			return held, sync.OnceFunc(func() {
				end()
				l.leave(t)
			}), nil
		case <-t.lasts.Done():
			l.leave(t)
		case <-ctx.Done():
			l.leave(t)
			return nil, nil, context.Cause(ctx)
		}
	}
}

// Lead runs work whenever this process holds the Lease, until ctx ends or work fails. If the Lease
// is lost, work's context ends and Lead waits for it again. It is given back only after work returns.
func (l *Lease) Lead(ctx context.Context, work func(context.Context) error) error {
	if l.client.dryRun {
		if err := work(ctx); ctx.Err() == nil {
			return err
		}
	}
	for ctx.Err() == nil {
		if err := l.client.CheckRights(ctx, l.rights()); err != nil && ctx.Err() == nil {
			return err
		}
		t := l.join(ctx)
		err := t.during(ctx, work)
		l.leave(t)
		if err != nil {
			return err
		}
	}
	return nil
}

// during runs work once the term is won, for as long as it lasts. Being cut short is no failure.
func (t *term) during(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(t.lasts, stop)()
	select {
	case <-t.won:
		if err := work(ctx); ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return nil
}

func (l *Lease) rights() []Right {
	rights := namespaced("coordination.k8s.io", "leases", "create", "get", "update")
	rights[1].Name, rights[2].Name = l.name, l.name
	return rights
}

func (l *Lease) join(ctx context.Context) *term {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil || l.current.lasts.Err() != nil {
		l.current = l.begin(ctx)
	}
	l.current.users++
	return l.current
}

func (l *Lease) leave(t *term) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.users--; t.users == 0 {
		t.end()
		<-t.lasts.Done()
	}
}

func (l *Lease) begin(ctx context.Context) *term {
	lasts, over := context.WithCancel(context.WithoutCancel(ctx))
	t := &term{won: make(chan struct{}), lasts: lasts}
	machine, _ := os.Hostname() // only for whoever reads the Lease
	e := &election{api: l.client.api, name: l.name, identity: machine + "_" + rand.Text()}
	ctx, t.end = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer over()
		e.run(ctx, func() { close(t.won) })
	}()
	return t
}
