package forks

import (
	"cmp"
	"slices"
	"sync"
)

// Place is a path through a playbook's tree. Hosts pass places in increasing order.
type Place []Step

// Step is one level of a Place. Name tells apart the files that one include brings to different hosts.
type Step struct {
	Index int
	Name  string
}

// Then returns the place one level down.
func (p Place) Then(index int, name string) Place { return append(slices.Clip(p), Step{index, name}) }

func (p Place) compare(other Place) int {
	return slices.CompareFunc(p, other, func(a, b Step) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Name, b.Name))
	})
}

// Lockstep is the linear strategy: once every host is waiting, those at the earliest place go on.
// They share a value of type T.
type Lockstep[T any] struct {
	newGroup func(leader *Turn) T

	mu      sync.Mutex
	members []*member[T]
	byTurn  map[*Turn]*member[T]
	busy    int
}

type member[T any] struct {
	turn     *Turn
	place    Place // nil unless waiting
	released chan T
}

// NewLockstep holds turns in step. newGroup is called, while all wait, for each group that goes on.
func NewLockstep[T any](turns []*Turn, newGroup func(leader *Turn) T) *Lockstep[T] {
	l := &Lockstep[T]{newGroup: newGroup, byTurn: map[*Turn]*member[T]{}, busy: len(turns)}
	for _, turn := range turns {
		l.byTurn[turn] = &member[T]{turn: turn, released: make(chan T, 1)}
		l.members = append(l.members, l.byTurn[turn])
	}
	return l
}

// Reach waits, with no fork and the clock stopped, until it is this place's turn. A host whose
// context has ended leaves instead, and gets false.
func (l *Lockstep[T]) Reach(turn *Turn, place Place) (group T, inStep bool) {
	turn.End()
	defer turn.Begin()
	l.mu.Lock()
	m := l.byTurn[turn]
	if m == nil {
		l.mu.Unlock()
		return group, false
	}
	m.place = place
	l.busy--
	l.advance()
	l.mu.Unlock()

	select {
	case group = <-m.released:
		return group, true
	case <-turn.ctx.Done():
	}
	l.Leave(turn)
	select {
	case group = <-m.released: // the others count on it, if it is the leader
		return group, true
	default:
		return group, false
	}
}

// Leave takes a host out for good.
func (l *Lockstep[T]) Leave(turn *Turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.byTurn[turn]
	if m == nil {
		return
	}
	delete(l.byTurn, turn)
	if m.place != nil {
		m.place = nil
		return
	}
	l.busy--
	l.advance()
}

func (l *Lockstep[T]) advance() {
	if l.busy > 0 {
		return
	}
	var first *member[T]
	for _, m := range l.members {
		if m.place != nil && (first == nil || m.place.compare(first.place) < 0) {
			first = m
		}
	}
	if first == nil {
		return
	}
	place, group := first.place, l.newGroup(first.turn)
	for _, m := range l.members {
		if m.place != nil && m.place.compare(place) == 0 {
			m.place = nil
			l.busy++
			m.turn.Reserve()
			m.released <- group
		}
	}
}
