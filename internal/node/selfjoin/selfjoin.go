// Package selfjoin holds the modules of playbooks/bootstrap.yaml, with which a host joins by itself. It is
// configured, started and waited for by the same steps as in join, but it approves nothing.
package selfjoin

import (
	"context"
	"time"

	"github.com/installer/installer/internal/ansible/ignition"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/kubelet"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// Modules returns the modules for the one host of a run.
func Modules(
	session *Session, want plan.JoinSpec, waiter *kubelet.Waiter, outcomes *node.Outcomes,
) []tasks.Module {
	work := &node.Work{Decision: plan.Decision{Want: want}, Progress: &node.Progress{}}
	certificate := &certificate{session: session, waiter: waiter}
	restore := kubelet.Restore{Waiter: waiter, Outcomes: outcomes, Back: plan.AwaitHeartbeat}
	module := func(name string, do func(context.Context, tasks.Host, node.Work) (tasks.Plan, error)) tasks.Module {
		return node.Module(name, func(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
			if work.Hold.Holds() {
				return node.Skip(work.Hold.Reason)
			}
			return do(ctx, host, *work)
		})
	}
	// decides is for the two modules that replace the decision.
	type decider func(context.Context, tasks.Host, plan.Decision) (plan.Decision, error)
	decides := func(name string, decide decider) tasks.Module {
		return module(name, func(ctx context.Context, host tasks.Host, before node.Work) (_ tasks.Plan, err error) {
			work.Decision, err = decide(ctx, host, before.Decision)
			outcomes.Planned(host.Name(), work.Plan)
			return tasks.Plan{Skip: work.Hold.Reason}, err
		})
	}
	return []tasks.Module{
		decides("self_inspect", inspect{session, outcomes}.decide),
		module("self_request", certificate.planRequest),
		decides("self_assess", assess{session.API, outcomes, certificate}.decide),
		module("node_config", func(_ context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
			return kubelet.WriteConfig(host, work, ignition.Plan{})
		}),
		module("self_credentials", certificate.planInstall),
		module("node_start", func(_ context.Context, _ tasks.Host, work node.Work) (tasks.Plan, error) {
			return kubelet.Start(session.API, work)
		}),
		module("node_client_csr", waiter.Client),
		module("self_serving", func(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
			return awaitServing(ctx, host, work, waiter)
		}),
		module("node_verify", kubelet.Verify{Waiter: waiter, Outcomes: outcomes}.Plan),
		module("self_settle", func(_ context.Context, _ tasks.Host, work node.Work) (tasks.Plan, error) {
			switch steps := plan.SettleBootstrap(work.Attempt()); {
			case steps.Has(plan.KeepConfig):
				return node.Changes(kubelet.KeepConfig())
			case steps.Has(plan.RestoreConfig):
				return node.Changes(uninterrupted(restore.Change(work, true)))
			}
			return tasks.Plan{}, nil
		}),
	}
}

// uninterrupted gives a change half a minute, whatever becomes of the run meanwhile.
func uninterrupted(change tasks.Change) tasks.Change {
	return node.Change(change.Summary, func(ctx context.Context, host tasks.Writer) error {
		ctx, cancel := node.Detached(ctx, 30*time.Second)
		defer cancel()
		return change.Apply(ctx, host)
	})
}

func awaitServing(ctx context.Context, host tasks.Host, work node.Work, waiter *kubelet.Waiter) (tasks.Plan, error) {
	return waiter.UntilServing(ctx, host, work, func(ctx context.Context) (*plan.Obstacle, error) {
		found, facts, err := waiter.Ask(ctx, work, waiter.Facts(work), plan.AwaitOwnServing)
		if found != nil && plan.InheritsServing(work.Attempt(), facts) {
			if facts.Host, err = machine.Inspect(ctx, host); err != nil {
				return nil, err
			}
			found, _, err = waiter.Ask(ctx, work, facts, plan.AwaitOwnServing)
		}
		if found == nil && err == nil {
			work.Progress.Reach(plan.Serving)
		}
		return found, err
	})
}
