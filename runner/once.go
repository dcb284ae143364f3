package runner

import (
	"errors"
	"fmt"
	"sync"

	"github.com/installer/installer/internal/ansible/redact"
)

// firstRun is the run of a task by one host, which others wait for under run_once.
type firstRun struct {
	done    chan struct{}
	once    sync.Once
	outcome *sharedOutcome // nil if the host had to stop first
}

type sharedOutcome struct {
	host *host
	*outcome
	next    flow
	secrets *redact.Set
}

// publish hands an outcome to the hosts that wait for it. Only the first call counts. On a nil run it does nothing.
func (r *firstRun) publish(outcome *sharedOutcome) {
	if r != nil {
		r.once.Do(func() {
			r.outcome = outcome
			close(r.done)
		})
	}
}

// leadsStepGroup returns the run to publish if the host is the first of its stepGroup, else nil.
func (j *job) leadsStepGroup() *firstRun {
	if j.stepGroup == nil || j.stepGroup.leader != j.host.turn {
		return nil
	}
	return &j.stepGroup.firstRun
}

// shareRun returns either the run that this host has to publish, or the one that it has to follow.
func (j *job) shareRun(leads *firstRun) (publish, follow *firstRun) {
	// In a looped include, hosts that are in step may have different items, and each item has its run.
	switch looped := len(j.frame.locals) > 0; {
	case j.stepGroup == nil:
	case !looped && leads != nil:
		return leads, nil
	case !looped:
		return nil, &j.stepGroup.firstRun
	case leads != nil:
		defer leads.publish(nil) // the first host has had the first pick
	default:
		j.await(&j.stepGroup.firstRun)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	route := fmt.Sprint(j.frame.route)
	if first := j.firstRuns[route]; first != nil {
		return nil, first
	}
	if j.firstRuns == nil {
		j.firstRuns = map[string]*firstRun{}
	}
	j.firstRuns[route] = &firstRun{done: make(chan struct{})}
	return j.firstRuns[route], nil
}

// await returns another host's outcome, or nil if that host or this one has to stop.
func (j *job) await(first *firstRun) (shared *sharedOutcome) {
	_ = j.host.turn.Queue(func() error {
		select {
		case <-first.done:
			shared = first.outcome
		case <-j.frame.ctx.Done():
		}
		return nil
	})
	return shared
}

// follow takes the variables, or the failure, of the host that ran the task for all.
func (j *job) follow(first *firstRun) flow {
	shared := j.await(first)
	if shared == nil || j.frame.ctx.Err() != nil {
		cause := j.failure(j.frame.ctx, errors.New("the host that was to run this for all hosts had to stop"))
		j.failHost(j.host, j.title, cause.failure, false)
		return halted
	}
	j.frame.secrets = shared.secrets
	j.register(shared.outcome)
	for _, variables := range shared.defined {
		j.define(j.vars.State(j.host.listed), variables)
	}
	if shared.next == proceed {
		return proceed
	}
	if j.frame.rescuable {
		j.describeFailure(shared.outcome)
	} else {
		j.failHost(j.host, j.title, stoppedBy(shared.host, j.title, "it ran that task for all hosts"), false)
	}
	return failed
}
