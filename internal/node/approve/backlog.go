package approve

import (
	"context"
	"maps"
	"time"

	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/approver"
	"github.com/installer/installer/internal/node/kubelet"
	"github.com/installer/installer/tasks"
)

const (
	// smallBacklog is how many hosts may as well wait in their tasks.
	smallBacklog = 200
	sweepPeriod  = time.Second
	// stallTime without a signature releases the hosts that wait for the signer: their tasks say what is wrong.
	stallTime = 10 * time.Second
)

// Postpone is a runner.Options.Postpone.
type Postpone = func(ctx context.Context, hosts []string) map[string]<-chan struct{}

// Backlog is Modules for a run that may have thousands of hosts. Its Postpone has their CSRs reviewed at once, and
// keeps a host out of the play while the cluster has not heard of it, or only the review or the signer stands in its
// way, for up to timeout. The cluster signs about 20 a second, and a host that waits inside a task holds 80 KiB and
// looks at its node every second.
func Backlog(
	api *node.API, reviews *approver.Approver, waiter *kubelet.Waiter, outcomes *node.Outcomes, terms Terms,
	timeout time.Duration,
) ([]tasks.Module, Postpone) {
	a := &admission{api: api, approver: reviews, outcomes: outcomes, terms: terms}
	return a.modules(waiter), func(ctx context.Context, hosts []string) map[string]<-chan struct{} {
		if len(hosts) <= smallBacklog {
			return nil
		}
		waiting, starts := map[string]chan struct{}{}, map[string]<-chan struct{}{}
		for _, host := range hosts {
			if name := a.admitEarly(ctx, host); name != "" && waiting[name] == nil && a.canQueue(name, true) {
				waiting[name] = make(chan struct{})
				starts[host] = waiting[name]
			}
		}
		go a.release(ctx, waiting, time.Now().Add(timeout))
		return starts
	}
}

// inTime keeps a node that was never heard of from getting the timeout twice.
func (a *admission) inTime(wait node.Step) node.Step {
	return func(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
		if deadline, has := a.deadlines.Lookup(work.Node()); has {
			var cancel func()
			ctx, cancel = context.WithDeadline(ctx, deadline)
			defer cancel()
		}
		return wait(ctx, host, work)
	}
}

// admitEarly admits a host ahead of its first task, and returns its node's name. It returns "" for a host that is
// held, refused or in doubt: its first task then finds that, and says so.
func (a *admission) admitEarly(ctx context.Context, host string) string {
	want, isNode := a.terms.Hosts[host]
	if !isNode {
		return ""
	}
	name := a.api.Roster.Name(want.Spec.Spec)
	current := a.api.Node(name, a.approver)
	refusal, need := plan.MayApprove(want, a.api.Facts(current))
	if refusal != nil || need != nil || plan.HandsOff(want, current).Holds() {
		return ""
	}
	if work, err := a.admit(ctx, a.api.Read, want); err != nil || work.Hold.Holds() {
		return ""
	}
	return name
}

func (a *admission) canQueue(name string, signerWorks bool) bool {
	current := a.api.Node(name, a.approver)
	return signerWorks && plan.AwaitsSigning(current) ||
		!a.terms.Check && plan.IsUnheardOf(current) && len(a.api.Lookalikes(name)) == 0
}

// release closes each node's channel once its host has something to do.
func (a *admission) release(ctx context.Context, waiting map[string]chan struct{}, deadline time.Time) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for began := time.Now(); len(waiting) > smallBacklog && ctx.Err() == nil && a.api.View.Err() == nil; {
		select {
		case <-time.After(sweepPeriod):
		case <-ctx.Done():
		}
		signerWorks := min(time.Since(began), time.Since(a.api.View.LastIssued())) <= stallTime
		maps.DeleteFunc(waiting, func(name string, start chan struct{}) bool {
			if a.canQueue(name, signerWorks) {
				return false
			}
			close(start)
			return true
		})
	}
	for name, start := range waiting {
		if a.canQueue(name, false) {
			a.deadlines.Set(name, deadline)
		}
		close(start)
	}
}
