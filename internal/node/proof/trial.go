package proof

import (
	"context"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/tasks"
)

// trial comes to a verdict on a node's test pod.
type trial struct {
	Proof
	host  tasks.Host
	work  node.Work
	image string

	// suspect says that there is a pod whose trouble may not be the node's fault: it was created before the node
	// was fit for pods, or has been hurried. Only one pod is hurried.
	suspect, hurried bool
	// exists and verdict are from the last look.
	exists  bool
	verdict plan.PodVerdict
}

// run creates a pod if need be, and replaces a suspect one that meets trouble.
func (t *trial) run(ctx context.Context) (waited tasks.Plan, err error) {
	again := true
	if t.suspect {
		waited, again, err = t.await(ctx)
	}
	for again {
		switch err := t.createTestPod(ctx, t.work, t.image); {
		case err == nil:
		case ctx.Err() != nil || failure.From(err, "").Code == failure.APIUnreachable:
			return waited, err
		case t.exists: // it may be what fills a quota, and will have to do
		default:
			t.verdict = plan.PodVerdict{Inconclusive: failure.From(err, "").Message}
			return waited, nil
		}
		waited, again, err = t.await(ctx)
	}
	return waited, err
}

// await waits for a verdict, or until the pod is to be replaced.
func (t *trial) await(ctx context.Context) (waited tasks.Plan, replace bool, err error) {
	waited, err = t.Waiter.Until(ctx, t.host, t.work, func(ctx context.Context) (_ *plan.Obstacle, err error) {
		var seen observed.Facts
		t.verdict, seen, err = node.Decide(ctx, t.API.Reader(t.host), plan.JudgePod, t.work.Attempt(), t.facts(t.work))
		if err != nil {
			return nil, err
		}
		switch t.exists = seen.TestPod.Object != nil; {
		case t.suspect && t.verdict.Troubled():
			t.suspect, replace = false, true
			return nil, nil
		case t.verdict.Ending && !t.hurried:
			// A kubelet takes one step with a pod each second. Told now, it stops the pod in the very step in which
			// it says how the pod went.
			t.suspect, t.hurried = true, true
			_ = t.API.Client.EndTestPod(ctx, t.work.Node()) // else that takes a step more
		}
		return t.verdict.Obstacle, nil
	})
	return waited, replace, err
}
