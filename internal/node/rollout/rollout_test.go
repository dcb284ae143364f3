package rollout

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/plan"
)

type host string

func (h host) Name() string                { return string(h) }
func (host) Queue(wait func() error) error { return wait() }

// drained returns what has been sent so far.
func drained(events chan string) string {
	var all []string
	for len(events) > 0 {
		all = append(all, <-events)
	}
	return strings.Join(all, " ")
}

// lease stands in for the API's, whose election package kube tests. Another run holds it while taken is open.
type lease struct {
	taken chan struct{}

	mu    sync.Mutex
	users int
	lose  context.CancelFunc
}

func (l *lease) Acquire(ctx context.Context, limit time.Duration) (context.Context, func(), error) {
	if l.taken != nil {
		select {
		case <-l.taken:
		case <-time.After(limit):
			return nil, nil, errors.New("locked")
		}
	}
	held, lose := context.WithCancel(ctx)
	l.change(func() { l.users, l.lose = l.users+1, lose })
	return held, func() {
		lose()
		l.change(func() { l.users-- })
	}, nil
}

func (l *lease) change(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// A script's steps are VERB:HOST. After each, the hosts that then got their turn are noted.
func TestTurns(t *testing.T) {
	kinds := map[string]plan.Turn{
		"idle": {}, "worker": {Kind: plan.JoinWorker}, "kubeadm": {Kind: plan.JoinControlPlane},
		"restart": {Kind: plan.RestartWorker}, "restart-cp": {Kind: plan.RestartControlPlane},
		"finish": {Kind: plan.RestartWorker, MustFinish: true},
		"change": {Kind: plan.RestartWorker, Change: "one"}, "other": {Kind: plan.RestartWorker, Change: "another"},
	}
	for name, test := range map[string]struct {
		atOnce       int
		script, want string
	}{
		"restarts go one at a time, as they came": {1, "restart:a restart:b restart:c end:a end:b", "a . . b c"},
		"or as many as allowed":                   {2, "restart:a restart:b restart:c end:b", "a b . c"},
		"but a control-plane host goes alone":     {3, "restart-cp:a restart-cp:b restart:c end:a end:b", "a . . b c"},
		"they go in the inventory's order": {1, "expect:a expect:b restart:c restart:b restart:a end:a end:b",
			". . . . a b c"},
		"the control plane first":                 {1, "expect:b restart:a restart-cp:b end:b", ". . b a"},
		"after what has to be finished":           {1, "expect:b restart-cp:a finish:b end:b", ". . b a"},
		"an idle host holds none up":              {1, "expect:a restart:b end:a", ". . b"},
		"the first to get a change goes alone":    {3, "change:a change:b back:a end:a change:c", "a . . b c"},
		"and so does the next, unless it is back": {3, "change:a change:b change:c end:a", "a . . b"},
		"each change has its first":               {3, "change:a back:a end:a change:b other:c end:b", "a . . b . c"},
		"a node that is down takes a slot":        {2, "down:x restart:a restart:b end:a", ". a . b"},
		"or the last one":                         {1, "down:x restart:a", ". a:rollout-halted"},
		"unless it comes back first":              {1, "down:a finish:a restart:b up end:a", ". a . . b"},
		"one that is in counts once":              {2, "restart:a down:a restart:b", "a . b"},
		"a lost Lease stops the rest":             {1, "restart:a lose end:a restart:b", "a . . b:locked"},
		"idle and blank hosts do not queue":       {1, "restart:a idle:b worker:c", "a b c"},
		"ending twice frees one slot":             {1, "restart:a restart:b restart:c end:a end:a", "a . . b ."},
		"kubeadm joins go one at a time":          {3, "kubeadm:a kubeadm:b end:a", "a . b"},
		"and only once all have been inspected":   {1, "new:a new:b inspect:a kubeadm:a inspect:b", ". . . . a"},
		"or have failed":                          {1, "new:a new:b inspect:a kubeadm:a end:b", ". . . . a"},
		"workers wait for the new control plane":  {1, "new:a worker:b inspect:a kubeadm:a release:a", ". . . a b"},
		"but not for one that has a Node":         {1, "begun:a worker:b", ". b"},
		"another run holds the Lease":             {1, "taken restart:a freed", ". . a"},
		"for too long": {1, "taken restart:a sleep end:a freed restart:b",
			". . a:locked . . b"},
		"a halted rollout needs no Lease":    {1, "taken halt:x restart:a", ". . a"},
		"unless the host has to be finished": {1, "taken halt:x finish:a freed", ". . . a"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				restarts, etcd, events := &lease{}, &lease{}, make(chan string, 9)
				var down sync.Map
				r := New(t.Context(), Options{
					Restarts: restarts, Etcd: etcd, MaxUnavailable: test.atOnce, LeaseWait: time.Minute,
					Hosts: []string{"a", "b", "c"},
					Down: func() (nodes []string) {
						for node := range down.Range {
							nodes = append(nodes, node.(string))
						}
						return nodes
					},
				})
				for _, name := range []string{"a", "b", "c"} {
					r.Inspected(name, false)
				}
				do := map[string]func(string){
					"end": r.End, "release": r.Release, "halt": r.Halt, "back": r.CameBack,
					"expect": func(name string) { r.Inspected(name, true) },
					"down":   func(name string) { down.Store(name, true) },
					"up":     func(string) { down.Clear() },
					"lose":   func(string) { restarts.change(func() { restarts.lose() }) },
					"new":    func(name string) { r.ExpectControlPlane(name, name, false) },
					"begun":  func(name string) { r.ExpectControlPlane(name, name, true) },
					"inspect": func(name string) {
						_ = r.Inspect(t.Context(), host(name), func() error { return nil })
					},
					"taken": func(string) { restarts.taken = make(chan struct{}) },
					"freed": func(string) { close(restarts.taken) },
					"sleep": func(string) { time.Sleep(2 * time.Minute) },
				}
				var got []string
				for step := range strings.FieldsSeq(test.script) {
					if verb, name, _ := strings.Cut(step, ":"); do[verb] != nil {
						do[verb](name)
					} else {
						go func() {
							turn := kinds[verb]
							turn.Node = name
							if err := r.Take(t.Context(), host(name), turn); err != nil {
								name += ":" + failure.From(err, failure.Locked).Code
							}
							events <- name
						}()
					}
					synctest.Wait()
					got = append(got, cmp.Or(drained(events), "."))
				}
				if strings.Join(got, " ") != test.want {
					t.Errorf("turns %q, want %q", got, test.want)
				}
				for _, name := range []string{"a", "b", "c"} {
					r.End(name)
					synctest.Wait()
				}
				if restarts.users+etcd.users != 0 {
					t.Errorf("%d and %d hosts still hold the Leases", restarts.users, etcd.users)
				}
			})
		})
	}
}

func TestOnlyTheFirstCasualtyCounts(t *testing.T) {
	r := New(t.Context(), Options{})
	before := r.HaltedAt()
	r.Halt("a")
	if r.Halt("b"); before != "" || r.HaltedAt() != "a" {
		t.Errorf("halted at %q, and then at %q", before, r.HaltedAt())
	}
}

func TestEtcdIsChangedOnlyUnderTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		etcd := &lease{}
		r := New(t.Context(), Options{Etcd: etcd, LeaseWait: time.Minute})
		if r.Confirm(t.Context(), "a") == nil {
			t.Error("a host with no turn may change etcd")
		}
		err := r.WithEtcd(t.Context(), host("a"), func() error {
			etcd.taken = make(chan struct{})
			if err := r.Confirm(t.Context(), "a"); err != nil {
				t.Error("a Lease that is held was asked for again:", err)
			}
			etcd.lose()
			if r.Confirm(t.Context(), "a") == nil {
				t.Error("a Lease that another run has won still counts")
			}
			close(etcd.taken)
			return r.Confirm(t.Context(), "a")
		})
		if err != nil || etcd.users != 0 {
			t.Errorf("%v, and %d hosts still hold the Lease", err, etcd.users)
		}
	})
}

// The runs list the hosts in opposite orders, and a killed run's kubeadm holds one of them.
func TestTwoRunsWaitForAKilledOneAndNotForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := map[string]chan struct{}{"a": make(chan struct{}, 1), "b": make(chan struct{}, 1)}
		locks["a"] <- struct{}{}
		joined := make(chan error, 4)
		for _, names := range [][]string{{"b", "a"}, {"a", "b"}} {
			r := New(t.Context(), Options{Etcd: &lease{}})
			for _, name := range names {
				r.ExpectControlPlane(name, name, false)
			}
			for _, name := range []string{"b", "a"} {
				go func() {
					err := r.Inspect(t.Context(), host(name), func() error {
						locks[name] <- struct{}{}
						return nil
					})
					joined <- errors.Join(err, r.Take(t.Context(), host(name), plan.Turn{Kind: plan.JoinControlPlane}))
					r.End(name)
					<-locks[name]
				}()
				synctest.Wait()
			}
		}
		if len(joined)+len(locks["b"]) > 0 {
			t.Error("b was locked, or joined, ahead of a")
		}
		<-locks["a"]
		for range cap(joined) { // synctest fails a deadlock
			if err := <-joined; err != nil {
				t.Error(err)
			}
		}
	})
}

func TestARestartEndsWithItsLease(t *testing.T) {
	restarts := &lease{}
	r := New(t.Context(), Options{Restarts: restarts, Down: func() []string { return nil }})
	if err := errors.Join(r.Take(t.Context(), host("a"), plan.Turn{Kind: plan.RestartWorker}),
		r.CheckRestart("a")); err != nil {
		t.Fatal(err)
	}
	if restarts.lose(); r.CheckRestart("a") == nil || r.CheckRestart("blank") != nil {
		t.Errorf("the host with the turn gets %v, and one that needs none %v", r.CheckRestart("a"),
			r.CheckRestart("blank"))
	}
}
