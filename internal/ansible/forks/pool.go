// Package forks decides when each host may work: it shares out the forks, keeps each host's clock,
// and holds hosts in step.
package forks

import (
	"container/list"
	"sync"
)

// Pool is a number of forks, given out in the order asked. A host that has lent its fork goes
// before those that have yet to start, so that what was begun gets finished.
type Pool struct {
	mu               sync.Mutex
	free             int
	returning, fresh list.List
}

// NewPool returns a pool of a size.
func NewPool(size int) *Pool { return &Pool{free: size} }

// ticket is a place in the queue, and then a fork.
type ticket struct {
	granted chan struct{}
	queue   *list.List // nil once granted
	place   *list.Element
}

func (p *Pool) ask(returning bool) *ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &ticket{granted: make(chan struct{})}
	if p.free > 0 {
		p.free--
		close(t.granted)
		return t
	}
	t.queue = &p.fresh
	if returning {
		t.queue = &p.returning
	}
	t.place = t.queue.PushBack(t)
	return t
}

// giveUp returns a ticket's fork, or takes it out of the queue.
func (p *Pool) giveUp(t *ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.queue != nil {
		t.queue.Remove(t.place)
		return
	}
	for _, queue := range []*list.List{&p.returning, &p.fresh} {
		if front := queue.Front(); front != nil {
			next := queue.Remove(front).(*ticket)
			next.queue = nil
			close(next.granted)
			return
		}
	}
	p.free++
}
