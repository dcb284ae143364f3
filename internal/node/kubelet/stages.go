package kubelet

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// This file has a wait for each stage of a kubelet's coming up.

// WhileHeld is every task of a host that is held. It sees the renewals through, and no more.
func (w *Waiter) WhileHeld(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	if work.Hold.Renews {
		if _, err := w.await(ctx, host, work, plan.AwaitApprovals); err != nil {
			return tasks.Plan{}, err
		}
	}
	return node.Skip(work.Hold.Reason)
}

// Client waits until the kubelet has a client certificate that works.
func (w *Waiter) Client(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	waited, err := w.await(ctx, host, work, plan.AwaitClient)
	if err == nil && waited.Skip == "" {
		work.Progress.Reach(plan.Registered)
	}
	return waited, err
}

// Serving waits until the kubelet answers through the API.
func (w *Waiter) Serving(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	return w.UntilServing(ctx, host, work, func(ctx context.Context) (*plan.Obstacle, error) {
		found, facts, err := w.Ask(ctx, work, w.Facts(work), plan.AwaitServing)
		if err == nil && facts.Healthz != nil && *facts.Healthz == "" {
			work.Progress.Reach(plan.Serving)
		}
		return found, err
	})
}

// UntilServing is Until for a wait that an outdated serving CSR would hold up. It restarts a kubelet that
// has made one.
func (w *Waiter) UntilServing(ctx context.Context, host tasks.Host, work node.Work, look Look) (tasks.Plan, error) {
	var outdated *observed.CSR
	waited, err := w.Until(ctx, host, work, func(ctx context.Context) (*plan.Obstacle, error) {
		if outdated = plan.OutdatedCSR(work.Attempt(), w.Facts(work).Node); outdated != nil {
			return nil, nil
		}
		return look(ctx)
	})
	if outdated == nil || err != nil {
		return waited, err
	}
	summary := "restart the kubelet: its serving CSR " + outdated.Name + " is for addresses that the Node had before"
	return node.Changes(node.Change(summary, func(ctx context.Context, host tasks.Writer) error {
		// Left pending, it would be reported as refused for a day. A node itself may not delete it.
		err := w.api.Client.DeleteCSR(ctx, outdated.Name)
		if err == nil || apierrors.IsForbidden(err) {
			err = start(ctx, host, w.api, work)
		}
		if err == nil {
			_, err = w.Until(ctx, host, work, look)
		}
		return err
	}))
}

// Ready waits until the Node can take pods.
func (w *Waiter) Ready(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	if plan.SkipsReady(work.Attempt()) {
		return node.Skip("--no-wait-ready")
	}
	return w.await(ctx, host, work, plan.AwaitReady)
}

// Verify is the module that checks the certificates on a host.
type Verify struct {
	Waiter   *Waiter
	Outcomes *node.Outcomes
}

// Plan waits until they are good. For an idle node, those from the inspection will do.
func (v Verify) Plan(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	reread := work.Attempt().Start != nil
	return v.Waiter.Until(ctx, host, work, func(ctx context.Context) (found *plan.Obstacle, err error) {
		facts := v.Waiter.Facts(work)
		if found, _ = plan.AwaitApprovals(work.Attempt(), facts); found != nil {
			return found, nil
		}
		if reread || plan.Granted(facts.Node, csr.Client) || plan.Granted(facts.Node, csr.Serving) {
			if facts.Host, err = machine.Inspect(ctx, host); err != nil {
				return nil, err
			}
			work.Progress.Saw(facts.Host)
			if err := checkUnit(ctx, host, work, facts.Host.Kubelet); err != nil {
				return nil, err
			}
		}
		reread = true
		if found, facts, err = v.Waiter.Ask(ctx, work, facts, plan.AwaitCertificates); found == nil && err == nil {
			work.Progress.Reach(plan.Verified)
			v.Outcomes.Observed(host.Name(), plan.CertifiedCondition(work.Attempt(), facts))
		}
		return found, err
	})
}
