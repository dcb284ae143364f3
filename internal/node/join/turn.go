package join

import (
	"cmp"
	"context"

	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/kubelet"
	"github.com/installer/installer/internal/node/rollout"
	"github.com/installer/installer/tasks"
)

// turn holds a host back until it may join or restart.
type turn struct {
	rollout  *rollout.Rollout
	api      *node.API
	waiter   *kubelet.Waiter
	outcomes *node.Outcomes
	work     *works
}

func (t turn) plan(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	needed := plan.TurnFor(work.Decision)
	if err := t.rollout.Take(ctx, host, needed); err != nil || !needed.Restarts() {
		return tasks.Plan{}, err
	}
	// The wait may have been long.
	facts := t.waiter.Facts(work)
	if hold := plan.Reconsider(work.Decision, facts.Node, t.rollout.HaltedAt()); hold.Holds() {
		t.rollout.Release(host.Name())
		holdBack(t.work, t.outcomes, work, hold)
		return node.Skip(hold.Reason)
	}
	halted, _, err := node.Decide(ctx, t.api.Read, plan.HaltedMeanwhile, work.Decision, facts)
	if err := cmp.Or(err, node.Refused(halted)); err != nil {
		return tasks.Plan{}, err
	}
	before, _, err := node.Decide(ctx, t.api.Reader(host), plan.BaselineOf, work.Decision, facts)
	work.Progress.Measured(before)
	return tasks.Plan{}, cmp.Or(err, node.Refused(plan.CheckRoom(work.Decision, before)))
}

// holdBack drops the steps that were planned for a host.
func holdBack(all *works, outcomes *node.Outcomes, work node.Work, hold plan.Hold) {
	work.Hold, work.Steps = hold, nil
	all.Set(work.Want.Host.Name(), work)
	outcomes.Held(work.Want.Host.Name(), hold)
}
