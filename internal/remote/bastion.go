package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/installer/installer/tasks"
)

// bastion is a jump host. Every host behind it shares one connection, and one attempt to make it.
type bastion struct {
	dialer *Dialer
	route  *route

	mu     sync.Mutex
	latest *bastionAttempt
	closed bool
}

type bastionAttempt struct {
	cancel context.CancelFunc
	done   chan struct{}
	client *client
	err    error
}

// needsRetry reports whether to connect again. A refused login or host key is final.
func (a *bastionAttempt) needsRetry() bool {
	select {
	case <-a.done:
		return a.err == nil && !a.client.alive() || a.err != nil && !isFinal(a.err)
	default:
		return false
	}
}

func (b *bastion) connection(ctx context.Context) (*client, error) {
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return nil, errClosed
	}
	if b.latest == nil || b.latest.needsRetry() {
		b.latest = b.start()
	}
	attempt := b.latest
	b.mu.Unlock()
	select {
	case <-attempt.done:
		return attempt.client, attempt.err
	case <-ctx.Done():
		return nil, b.asJumpHostError(errNoAnswer)
	}
}

// start connects under a context of its own, so that the host that came first can't cancel it for the rest.
func (b *bastion) start() *bastionAttempt {
	ctx, cancel := context.WithCancel(context.Background())
	attempt := &bastionAttempt{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(attempt.done)
		defer cancel()
		log := func(message string) { b.dialer.options.Log(b.route.host.Alias, message) }
		if attempt.client, attempt.err = b.dialer.connect(ctx, b.route, log); attempt.err != nil {
			attempt.err = b.asJumpHostError(attempt.err)
		}
	}()
	return attempt
}

// asJumpHostError names the jump host in an error, so that the user does not look for the fault on the target.
func (b *bastion) asJumpHostError(err error) error {
	var known *tasks.Failure
	if errors.As(err, &known) {
		named := *known
		named.Message = "jump host " + b.route.host.Alias + ": " + known.Message
		return &named
	}
	return fmt.Errorf("jump host %s: %w", b.route.host.Alias, err)
}

func (b *bastion) close() {
	b.mu.Lock()
	b.closed = true
	attempt := b.latest
	b.mu.Unlock()
	if attempt == nil {
		return
	}
	attempt.cancel()
	<-attempt.done
	if attempt.client != nil {
		attempt.client.Close()
	}
}
