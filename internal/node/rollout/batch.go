package rollout

import (
	"context"
	"sync"
	"time"
)

// Patience is how long most batches wait for news of hosts that have not been inspected. It keeps a dead
// host from holding up the rest, and two runs that have each locked some hosts from waiting for each other.
const Patience = 10 * time.Second

// Batch collects hosts that run independently, so that one piece of work is done on them together, as a
// play with run_once or serial needs. It starts once every expected host is there, and every other has been
// heard from or has been silent for too long. Latecomers get a run of their own.
type Batch struct {
	work     func(hosts []string)
	patience time.Duration
	working  sync.Mutex // one run at a time

	mu                sync.Mutex
	unheard, expected map[string]bool
	lastNews          time.Time
	timer             *time.Timer
	arrived           []string
	// done is closed when the work on the hosts that have arrived is over.
	done chan struct{}
}

// NewBatch returns a batch that any of the hosts may join. Once ctx has ended it waits for none.
func (r *Rollout) NewBatch(
	ctx context.Context, hosts []string, patience time.Duration, work func(hosts []string),
) *Batch {
	b := &Batch{work: work, patience: patience, unheard: map[string]bool{}, expected: map[string]bool{},
		done: make(chan struct{})}
	for _, host := range hosts {
		b.unheard[host] = true
	}
	context.AfterFunc(ctx, func() { b.update(func() { clear(b.unheard) }) })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batches = append(r.batches, b)
	return b
}

// Expect says that a host is on its way. It is waited for until it arrives or is excused.
func (b *Batch) Expect(host string) {
	b.update(func() {
		b.hearFrom(host)
		b.expected[host] = true
	})
}

// Excuse says that a host will not come, or not again.
func (b *Batch) Excuse(host string) { b.update(func() { b.hearFrom(host) }) }

// Join returns once the work has been done on the host, and on those that came with it.
func (b *Batch) Join(host Host) {
	_ = host.Queue(func() error { // an interrupt ends the work, and so this wait
		var done chan struct{}
		b.update(func() {
			b.hearFrom(host.Name())
			b.arrived, done = append(b.arrived, host.Name()), b.done
		})
		<-done
		return nil
	})
}

func (b *Batch) hearFrom(host string) {
	if b.unheard[host] {
		b.lastNews = time.Now()
	}
	delete(b.unheard, host)
	delete(b.expected, host)
}

// update makes a change, and then starts the work if it is time.
func (b *Batch) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	if b.timer != nil {
		b.timer.Stop()
	}
	if len(b.arrived) == 0 || len(b.expected) > 0 {
		return
	}
	if left := b.patience - time.Since(b.lastNews); len(b.unheard) > 0 && left > 0 {
		b.timer = time.AfterFunc(left, func() { b.update(func() {}) })
		return
	}
	go b.run(b.arrived, b.done)
	b.arrived, b.done = nil, make(chan struct{})
}

func (b *Batch) run(hosts []string, done chan struct{}) {
	defer close(done)
	b.working.Lock()
	defer b.working.Unlock()
	b.work(hosts)
}
