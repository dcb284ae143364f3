package join

import (
	"cmp"
	"context"
	"time"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/kubelet"
	"github.com/installer/installer/internal/node/rollout"
	"github.com/installer/installer/tasks"
)

// proof holds the checks that follow a kubelet's certificates: that the node is fit for pods, and runs one.
type proof struct {
	api      *node.API
	waiter   *kubelet.Waiter
	rollout  *rollout.Rollout
	outcomes *node.Outcomes
	soakTime time.Duration
}

// facts is a fresh look at the node. It keeps what the config was made from, and preflight's slower probes.
func (p proof) facts(work node.Work) observed.Facts {
	facts, seen := p.waiter.Facts(work), work.Seen
	facts.Host, facts.Config, facts.Settings = work.Host(), seen.Config, seen.Settings
	facts.Prerequisites, facts.Resources = seen.Prerequisites, seen.Resources
	return facts
}

func (p proof) await(ctx context.Context, host tasks.Host, work node.Work, await plan.Await) (tasks.Plan, error) {
	return p.waiter.Until(ctx, host, work, func(ctx context.Context) (*plan.Obstacle, error) {
		found, _, err := node.Decide(ctx, p.api.Reader(host), await, work.Attempt(), p.facts(work))
		if found != nil {
			work.Progress.Reach(found.Reaches)
		}
		return found, err
	})
}

func (p proof) conditions(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	waited, err := p.await(ctx, host, work, plan.AwaitConditions)
	if err == nil {
		p.outcomes.Warn(plan.ConditionsWarning(p.facts(work).Node))
	}
	return waited, err
}

func (p proof) settings(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	waited, err := p.await(ctx, host, work, plan.AwaitSettings)
	if err == nil && waited.Skip == "" && work.Halted == nil {
		work.Progress.Reach(plan.InForce)
	}
	return waited, err
}

func (p proof) controlPlane(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	var finding plan.Finding
	defer func() { p.outcomes.Warn(finding.Warnings...) }()
	return p.waiter.Until(ctx, host, work, func(ctx context.Context) (_ *plan.Obstacle, err error) {
		finding, _, err = node.Decide(ctx, p.api.Reader(host), plan.ControlPlaneHealth, work.Want.Spec, p.facts(work))
		return plan.ControlPlaneObstacle(work.Attempt(), finding), err
	})
}

// soak watches the first node to get a change, since some faults take a while to show.
func (p proof) soak(ctx context.Context, host tasks.Host, work node.Work) (waited tasks.Plan, err error) {
	if !p.rollout.IsFirst(host.Name()) || p.soakTime == 0 {
		return node.Skip("it is not the first to get a change")
	}
	end := time.Now().Add(p.soakTime)
	ctx, cancel := context.WithDeadline(ctx, end.Add(time.Minute)) // as the host's own clock is stopped
	defer cancel()
	err = host.Queue(func() (err error) {
		waited, err = p.await(ctx, host, work, func(a plan.Attempt, facts observed.Facts) (*plan.Obstacle, plan.Need) {
			return plan.AwaitSoak(a, facts, end)
		})
		return err
	})
	return waited, err
}

// done follows the last check. What can still fail the host is no fault of the node's.
func (p proof) done(_ context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	work.Progress.Reach(plan.Back)
	p.rollout.CameBack(host.Name())
	warning, refusal := plan.CheckRole(work.Decision)
	if p.outcomes.Warn(warning); refusal == nil && work.Halted == nil {
		work.Progress.Reach(plan.Completed)
	}
	return tasks.Plan{}, node.Refused(cmp.Or(refusal, work.Halted))
}
