package node

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// inControlPlane takes any sign for it: a host that the inventory calls a worker may still hold a vote.
func (m *member) inControlPlane() bool {
	return m.spec.Role == nodespec.ControlPlane || observed.IsControlPlane(m.node) || m.machine != nil && m.machine.APIServer
}

// checkControlPlaneMayLeave judges all the hosts that are to leave together, so that each refuses
// before any is touched.
func (m *member) checkControlPlaneMayLeave(ctx context.Context, host tasks.Host) error {
	if !m.inControlPlane() {
		return nil
	}
	if err := m.checkAnAPIServerStays(ctx); err != nil {
		return err
	}
	if m.stackedEtcd() {
		err := m.withPeer(ctx, true, func(_ context.Context, p *peer) error {
			m.etcdMember = m.ownMember(p.members)
			return m.checkQuorumWithout(p.members, func(member observed.EtcdMember) bool {
				return m.etcdMember != nil && member.ID == m.etcdMember.ID ||
					slices.ContainsFunc(m.Leaving, func(spec *nodespec.Spec) bool { return m.memberOf(member, spec) })
			})
		})
		if err != nil {
			return err
		}
	}
	return m.checkIsNotTheEndpoint(ctx, host)
}

// checkAnAPIServerStays asks the hosts that stay. Only for one that the inventory lacks is its Node's word taken.
func (m *member) checkAnAPIServerStays(ctx context.Context) error {
	refusal := lastControlPlane()
	for _, name := range m.view.NodeNames() {
		node, spec := m.view.Node(name), m.roster.Host(name)
		if !observed.IsControlPlane(node) || observed.ReadyCondition(node).Status == corev1.ConditionUnknown || slices.Contains(m.Leaving, spec) {
			continue
		}
		// Not from the view, which may not show yet what another run has just written.
		if record, err := m.client.Record(ctx, name); record == nil && err != nil {
			return err
		} else if record.HasLeft() {
			continue
		}
		if spec == nil {
			return nil
		}
		err := m.Visit(ctx, spec, func(ctx context.Context, host tasks.Host) error {
			state, err := machine.Inspect(ctx, host)
			if err != nil {
				return err
			}
			return machine.CheckAPIServer(ctx, host, state, m.info.CACerts)
		})
		if err == nil || ctx.Err() != nil {
			return err
		}
		refusal.Message += fmt.Sprintf("\nthe API server of %s is not seen to work: %v", name, err)
	}
	return refusal
}

// checkOthersMayLeave follows the inspection of every host. This one was judged on the
// understanding that the other control-plane hosts go too. And its pods are not to be moved to a
// host that will leave as soon as the user has agreed to the loss.
func (m *member) checkOthersMayLeave() error {
	for _, spec := range m.Leaving {
		other := m.members[spec.Host.Name()]
		if other.wouldLose {
			return failure.New(failure.DrainBlocked, "nothing was removed, because "+other.host()+" can't leave without a loss", "deal with that host first, or take it out of --limit")
		}
		if m.inControlPlane() && other.inControlPlane() && !other.mayLeave {
			return failure.New(failure.EtcdQuorum, "nothing was removed, because the control-plane host "+other.host()+" can't leave", "deal with that host first, or take it out of --limit")
		}
	}
	return nil
}

// unlessLast makes the step that marks a host as left check again, under the Lease: two runs that
// each remove one host have each counted on the other's.
func (m *member) unlessLast(mark tasks.Change) tasks.Change {
	return change(mark.Summary, func(ctx context.Context, host tasks.Writer) error {
		defer m.endTurn()
		if err := m.takeTurn(ctx, host, m.controlPlaneTurns, never); err != nil {
			return err
		}
		if err := m.checkAnAPIServerStays(ctx); err != nil {
			return err
		}
		return mark.Apply(ctx, host)
	})
}

func (m *member) planDeadMemberRemoval(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if m.etcdMember == nil || m.etcdMember.Trouble == "" {
		return tasks.Plan{}, nil
	}
	defer func() { m.etcdMember = nil }()
	return m.planMemberRemoval(ctx, host)
}

// planMemberRemoval looks at etcd afresh under the Lease. The tasks that wipe the host run only if it succeeds.
func (m *member) planMemberRemoval(_ context.Context, _ tasks.Host) (tasks.Plan, error) {
	if m.etcdMember == nil {
		return tasks.Plan{}, nil
	}
	return plan(change("remove the etcd member "+m.etcdMember.String(), func(ctx context.Context, host tasks.Writer) error {
		defer m.endTurn()
		if err := m.takeTurn(ctx, host, m.controlPlaneTurns, never); err != nil {
			return err
		}
		return m.removeMember(ctx, true, m.ownMember)
	}))
}
