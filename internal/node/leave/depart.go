package leave

import (
	"cmp"
	"context"

	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/controlplane"
	"github.com/installer/installer/tasks"
)

// depart marks a node's record, and then cordons it.
type depart struct {
	peers    controlplane.Peers
	removals *node.ByName[removal]
}

func (d depart) plan(_ context.Context, _ tasks.Host, r removal) (tasks.Plan, error) {
	for _, spec := range r.want.Leaving {
		if refusal := r.plan.HeldBackBy(spec.Host.Name(), d.removals.Get(spec.Host.Name()).plan); refusal != nil {
			return tasks.Plan{}, refusal
		}
	}
	var changes []tasks.Change
	if r.plan.Steps.Has(plan.MarkLeft) {
		changes = d.peers.API.EditRecord("mark as left", r.Node, plan.MarkAsLeft(r.want.Spec, r.Node))
		if r.plan.ControlPlane && !r.Node.Record.HasLeft() {
			changes[0] = d.unlessLast(r, changes[0])
		}
	}
	if r.plan.Steps.Has(plan.Cordon) {
		changes = append(changes, d.peers.API.Cordon(r.Node.Name, true))
	}
	return node.Changes(changes...)
}

// unlessLast makes a change check again, in its turn, that an API server stays: two runs that each remove
// one host have each counted on the other's.
func (d depart) unlessLast(r removal, mark tasks.Change) tasks.Change {
	return node.Change(mark.Summary, func(ctx context.Context, host tasks.Writer) error {
		return d.peers.Rollout.WithEtcd(ctx, host, func() error {
			other, err := d.peers.OtherAPIServer(ctx, r.Cluster)
			if err := cmp.Or(err, node.Refused(plan.CheckAPIServerStays(other))); err != nil {
				return err
			}
			return mark.Apply(ctx, host)
		})
	})
}

// removeMember takes a host out of etcd, if its plan has that action. The tasks that wipe the host run
// only if this succeeds.
type removeMember struct {
	peers  controlplane.Peers
	action plan.Action
}

func (m removeMember) plan(_ context.Context, _ tasks.Host, r removal) (tasks.Plan, error) {
	if !r.plan.Steps.Has(m.action) {
		return tasks.Plan{}, nil
	}
	summary := "remove the etcd member " + r.plan.Member.String()
	return node.Changes(node.Change(summary, func(ctx context.Context, host tasks.Writer) error {
		return m.peers.Rollout.WithEtcd(ctx, host, func() error {
			return m.peers.RemoveOwnMember(ctx, r.want.Spec, r.Facts)
		})
	}))
}
