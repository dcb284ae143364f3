package proof

import (
	"context"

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
	trial := trial{Proof: p, host: host, work: work, image: test.Image}
	_, trial.suspect = p.endEarly(work)
	waited, err := trial.run(ctx)
	switch left := host.Wait(func() error {
		if err != nil { // what could not start it may well be unable to stop it
			return p.API.Client.DeleteTestPod(ctx, work.Node())
		}
		return p.API.View.StopTestPod(ctx, p.API.Client, work.Node())
	}); {
	case err != nil || waited.Skip != "":
	case trial.verdict.Inconclusive != "":
		p.Outcomes.Warn(plan.Untested(work.Attempt(), trial.verdict.Inconclusive))
		return node.Skip(trial.verdict.Inconclusive)
	case left != nil: // the node stays unproven, so that the next run sees to the pod
		p.Outcomes.Warn(left.Error())
	default:
		work.Progress.Reach(plan.PodStarted)
	}
	return waited, err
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
