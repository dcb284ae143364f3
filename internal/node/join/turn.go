package join

import (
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
	kind := plan.TurnFor(work.Decision)
	err := t.rollout.Take(ctx, host, kind, plan.MustFinish(work.Decision))
	if err != nil || kind != plan.RestartWorker && kind != plan.RestartControlPlane {
		return tasks.Plan{}, err
	}
	// The wait may have been long.
	facts := t.waiter.Facts(work)
	if hold := plan.Reconsider(work.Decision, facts.Node, t.rollout.HaltedAt()); hold.Holds() {
		t.rollout.Release(host.Name())
		holdBack(t.work, t.outcomes, work, hold)
		return node.Skip(hold.Reason)
	}
	faulty, _, err := node.Decide(ctx, t.api.Read, plan.IsFaulty, work.Decision, facts)
	if faulty {
		work.Progress.Reach(plan.FaultyBefore)
	}
	return tasks.Plan{}, err
}

// inTurn makes each change of a step that leads to a restart fail once the run has lost its Lease. What
// has been written by then is restored.
func inTurn(turns *rollout.Rollout, do step) step {
	return func(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
		planned, err := do(ctx, host, work)
		for i, change := range planned.Changes {
			planned.Changes[i].Apply = func(ctx context.Context, host tasks.Writer) error {
				if err := turns.CheckRestart(host.Name()); err != nil {
					return err
				}
				return change.Apply(ctx, host)
			}
		}
		return planned, err
	}
}

// holdBack drops the steps that were planned for a host.
func holdBack(all *works, outcomes *node.Outcomes, work node.Work, hold plan.Hold) {
	work.Hold, work.Steps = hold, nil
	all.Set(work.Want.Host.Name(), work)
	outcomes.Held(work.Want.Host.Name(), hold)
}
