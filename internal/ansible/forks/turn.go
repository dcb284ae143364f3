package forks

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// How long a host may clean up once its time is up, and once the run is interrupted.
const (
	timeoutGrace   = 30 * time.Second
	interruptGrace = 10 * time.Second
)

// Turn is one host's fork and clock. The clock runs between Begin and End, except while the host
// queues. Wait and Queue may be nested, and called from several goroutines.
type Turn struct {
	pool   *Pool
	run    context.Context
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	ticket  *ticket
	active  bool
	lent    int           // calls of Wait and Queue in progress
	stops   int           // reasons for the clock to stand still
	limit   time.Duration // 0: no clock
	used    time.Duration
	resumed time.Time
	timer   *time.Timer
}

// NewTurn returns a host's turn, whose context ends with the run's or when limit is used up.
func NewTurn(run context.Context, pool *Pool, limit time.Duration) *Turn {
	t := &Turn{pool: pool, run: run, limit: limit, stops: 1}
	t.ctx, t.cancel = context.WithCancelCause(run)
	return t
}

// Context ends when the host has to stop.
func (t *Turn) Context() context.Context { return t.ctx }

// Close frees the context. The turn must not be active.
func (t *Turn) Close() { t.cancel(nil) }

// Reserve takes a place in the queue ahead of Begin, so that a caller can fix the order of hosts.
func (t *Turn) Reserve() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ticket == nil {
		t.ticket = t.pool.ask(false)
	}
}

// Begin waits for a fork and starts the clock.
func (t *Turn) Begin() {
	t.Reserve()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.awaitFork()
	t.active = true
	t.resume()
}

// End stops the clock and gives up the fork.
func (t *Turn) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active = false
	t.stop()
	t.release()
}

// Wait lends the fork while wait runs.
func (t *Turn) Wait(wait func() error) error {
	t.mu.Lock()
	if t.lent++; t.active {
		t.release()
	}
	t.mu.Unlock()
	defer t.takeBack()
	return wait()
}

// Queue is Wait with the clock stopped.
func (t *Turn) Queue(wait func() error) error {
	t.mu.Lock()
	t.stop()
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.resume()
	}()
	return t.Wait(wait)
}

func (t *Turn) takeBack() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lent--; t.lent > 0 || !t.active || t.ticket != nil {
		return
	}
	t.ticket = t.pool.ask(true)
	t.stop()
	t.awaitFork()
	t.resume()
}

// awaitFork lets a host that has to stop go on without a fork: it has only cleaning up left. Keep the
// mutex while waiting: any other goroutine of this host needs the fork too.
func (t *Turn) awaitFork() {
	select {
	case <-t.ticket.granted:
	case <-t.ctx.Done():
	}
}

func (t *Turn) release() {
	if t.ticket != nil {
		t.pool.giveUp(t.ticket)
		t.ticket = nil
	}
}

func (t *Turn) stop() {
	if t.stops++; t.stops == 1 && t.limit > 0 {
		t.timer.Stop()
		t.used += time.Since(t.resumed)
	}
}

func (t *Turn) resume() {
	if t.stops--; t.stops > 0 || t.limit <= 0 {
		return
	}
	expire := func() { t.cancel(timeUp(fmt.Sprintf("the host's time limit of %s ran out", t.limit))) }
	if t.used >= t.limit {
		expire()
	}
	t.resumed, t.timer = time.Now(), time.AfterFunc(t.limit-t.used, expire)
}

// timeUp is a cause that matches context.DeadlineExceeded.
type timeUp string

func (t timeUp) Error() string { return string(t) }
func (timeUp) Unwrap() error   { return context.DeadlineExceeded }

// WithLimit returns a context that ends after a time, with a cause that says so.
func WithLimit(ctx context.Context, limit time.Duration, whose string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, timeUp(fmt.Sprintf("%s time limit of %s ran out", whose, limit)))
}

// Grace returns a context for cleaning up, which outlives the host's own by a grace period.
func (t *Turn) Grace() (ctx context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(t.ctx))
	var watchers sync.WaitGroup
	expireAfter := func(trigger context.Context, grace time.Duration) {
		select {
		case <-trigger.Done():
		case <-ctx.Done():
		}
		select {
		case <-time.After(grace):
			cancel(timeUp(fmt.Sprintf("the %s for cleaning up ran out", grace)))
		case <-ctx.Done():
		}
	}
	watchers.Go(func() { expireAfter(t.ctx, timeoutGrace) })
	watchers.Go(func() { expireAfter(t.run, interruptGrace) })
	return ctx, func() {
		cancel(nil)
		watchers.Wait()
	}
}
