// Package muster gathers hosts that run independently, so that one piece of work can be done on
// all of them together.
package muster

import (
	"sync"
	"time"
)

// Point is where hosts gather. A party sets off once every expected host is there, and every
// other has been heard from or has been silent for too long. Latecomers form a later party.
//
// The limit on silence keeps a dead host from holding up the rest. It also keeps two runs, each of
// which has locked some of the hosts, from waiting for each other for ever.
type Point struct {
	work     func(hosts []string)
	patience time.Duration
	working  sync.Mutex // one party at a time

	mu                sync.Mutex
	unheard, expected map[string]bool
	lastNews          time.Time
	timer             *time.Timer
	party             *party
}

type party struct {
	hosts []string
	done  chan struct{}
}

// New returns a point that any of the hosts may come to.
func New(hosts []string, patience time.Duration, work func(hosts []string)) *Point {
	p := &Point{work: work, patience: patience, unheard: map[string]bool{}, expected: map[string]bool{}}
	for _, host := range hosts {
		p.unheard[host] = true
	}
	return p
}

// Expect says that a host is on its way. It is waited for until it arrives or is excused.
func (p *Point) Expect(host string) {
	p.update(func() {
		p.hearFrom(host)
		p.expected[host] = true
	})
}

// Excuse says that a host will not come, or not again.
func (p *Point) Excuse(host string) { p.update(func() { p.hearFrom(host) }) }

// Arrive returns once the work has been done on the host's party.
func (p *Point) Arrive(host string) {
	var joined *party
	p.update(func() {
		p.hearFrom(host)
		if p.party == nil {
			p.party = &party{done: make(chan struct{})}
		}
		joined = p.party
		joined.hosts = append(joined.hosts, host)
	})
	<-joined.done
}

func (p *Point) hearFrom(host string) {
	if p.unheard[host] {
		p.lastNews = time.Now()
	}
	delete(p.unheard, host)
	delete(p.expected, host)
}

// update makes a change, and then sends the party off if it is time.
func (p *Point) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.party == nil || len(p.expected) > 0 {
		return
	}
	if left := p.patience - time.Since(p.lastNews); len(p.unheard) > 0 && left > 0 {
		p.timer = time.AfterFunc(left, func() { p.update(func() {}) })
		return
	}
	go p.setOff(p.party)
	p.party = nil
}

func (p *Point) setOff(party *party) {
	defer close(party.done)
	p.working.Lock()
	defer p.working.Unlock()
	p.work(party.hosts)
}
