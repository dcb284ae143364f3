package proof

import (
	"context"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/tasks"
)

// TestPod starts a pod on the node, and deletes it again. That is no change, so it is done while planning.
func (p Proof) TestPod(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	if work.Attempt().StartIsPending() {
		return node.Skip("the kubelet would be started first")
	}
	test, _, err := node.Decide(ctx, p.API.Reader(host), plan.TestFor, work.Attempt(), p.facts(work))
	if p.Outcomes.Warn(test.Warning); err != nil || test.Image == "" {
		return tasks.Plan{Skip: test.Skip}, err
	}
	untested := func(why string) (tasks.Plan, error) {
		p.Outcomes.Warn(plan.Untested(work.Attempt(), why))
		return node.Skip(why)
	}
	trial := trial{Proof: p, suspect: p.endEarly(work)}
	var waited tasks.Plan
	for trial.needsPod = !trial.suspect; ; {
		if trial.needsPod {
			err = p.createTestPod(ctx, work, test.Image)
		}
		if err != nil && (ctx.Err() != nil || failure.From(err, "").Code == failure.APIUnreachable) {
			return tasks.Plan{}, err
		} else if err != nil {
			return untested(failure.From(err, "").Message)
		}
		if waited, err = trial.await(ctx, host, work); !trial.needsPod {
			break
		}
	}
	switch left := host.Wait(func() error {
		if err != nil { // what could not start it may well be unable to stop it
			return p.API.Client.DeleteTestPod(ctx, work.Node())
		}
		return p.API.View.StopTestPod(ctx, p.API.Client, work.Node())
	}); {
	case err != nil || waited.Skip != "":
	case trial.verdict.Inconclusive != "":
		return untested(trial.verdict.Inconclusive)
	case left != nil: // the node stays unproven, so that the next run sees to the pod
		p.Outcomes.Warn(left.Error())
	default:
		work.Progress.Reach(plan.PodStarted)
	}
	return waited, err
}

// trial is the wait for a verdict on a node's test pod.
type trial struct {
	Proof
	verdict plan.PodVerdict
	// suspect says that trouble with this pod may not be the node's fault: it was created before the node was fit for
	// pods, or has been hurried. If it meets some, the trial needs a new one.
	suspect, hurried, needsPod bool
}

func (t *trial) await(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	t.needsPod = false
	return t.Waiter.Until(ctx, host, work, func(ctx context.Context) (_ *plan.Obstacle, err error) {
		t.verdict, _, err = node.Decide(ctx, t.API.Reader(host), plan.JudgePod, work.Attempt(), t.facts(work))
		switch {
		case err != nil:
		case t.suspect && t.verdict.Troubled():
			t.suspect, t.needsPod = false, true
			return nil, nil
		case t.verdict.Ending && !t.hurried:
			// A kubelet takes one step with a pod each second. Told now, it stops the pod in the very step in which
			// it says how the pod went.
			t.suspect, t.hurried = true, true
			_ = t.API.Client.EndTestPod(ctx, work.Node()) // else that takes a step more
		}
		return t.verdict.Obstacle, err
	})
}

// createTestPod marks the record first. Only that tells the next run of a pod that a killed one has left.
func (p Proof) createTestPod(ctx context.Context, work node.Work, image string) error {
	if err := p.API.Client.CheckRights(ctx, kube.RightsToTest); err != nil {
		return err
	}
	mark := plan.RecordEdit(func(record *observed.Record) { record.Unproven = true })
	if current := p.API.Node(work.Node(), node.NoApprover{}); mark.Changes(current) {
		if err := p.API.SaveRecord(ctx, work.Node(), mark); err != nil {
			return err
		}
	}
	p.API.View.FollowTestPods(ctx, p.API.Client)
	return p.API.Client.CreateTestPod(ctx, work.Node(), image)
}

// RemoveLeftOver deletes the test pod of a killed run. If it can't, the node stays unproven and a later run does.
func (p Proof) RemoveLeftOver(ctx context.Context, work node.Work) {
	if record := work.Seen.Node.Record; record == nil || !record.Unproven || work.Attempt().Has(plan.PodStarted) {
		return
	}
	ctx, cancel := node.Detached(ctx, node.CleanUpTime)
	defer cancel()
	if test, _ := p.API.View.TestPod(ctx, p.API.Client, work.Node()); test.Object != nil {
		_ = p.API.Client.DeleteTestPod(ctx, work.Node())
	}
}
