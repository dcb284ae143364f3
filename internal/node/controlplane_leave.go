package node

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/cluster"
	"github.com/installer/installer/internal/csr"
	"github.com/installer/installer/internal/etcd"
	"github.com/installer/installer/internal/failure"
	"github.com/installer/installer/internal/nodespec"
	"github.com/installer/installer/tasks"
)

// inControlPlane takes any sign for it: a host that the inventory calls a worker may still hold a vote.
func (m *member) inControlPlane() bool {
	return m.spec.Role == nodespec.ControlPlane || cluster.IsControlPlane(m.node) || m.machine != nil && m.machine.APIServer
}

// checkControlPlaneMayLeave judges all the hosts that are to leave together, so that each refuses
// before any is touched.
func (m *member) checkControlPlaneMayLeave(ctx context.Context) error {
	if !m.inControlPlane() {
		return nil
	}
	stays := func(name string) bool {
		node := m.view.Node(name)
		return cluster.IsControlPlane(node) && cluster.ReadyCondition(node).Status != corev1.ConditionUnknown &&
			!slices.Contains(m.Leaving, m.roster.Host(name)) && !m.view.Record(name).HasLeft()
	}
	if !slices.ContainsFunc(m.view.NodeNames(), stays) {
		return lastControlPlane()
	}
	if m.stackedEtcd() {
		err := m.withPeer(ctx, true, func(_ context.Context, p *peer) error {
			m.etcdMember = m.ownMember(p.members)
			return checkQuorumWithout(p.members, func(member etcd.Member) bool {
				return m.etcdMember != nil && member.ID == m.etcdMember.ID ||
					slices.ContainsFunc(m.Leaving, func(spec *nodespec.Spec) bool { return m.memberOf(member, spec) })
			})
		})
		if err != nil {
			return err
		}
	}
	return m.checkIsNotTheEndpoint(ctx)
}

// checkIsNotTheEndpoint refuses to remove the one host through which every node reaches the API.
func (m *member) checkIsNotTheEndpoint(ctx context.Context) error {
	if m.machine == nil || !m.machine.APIServer {
		return nil
	}
	api, err := m.facts.API(ctx)
	if err != nil {
		return err
	}
	addresses := slices.DeleteFunc(slices.Clone(api.Endpoints), func(name string) bool { return !csr.IsAddress(name) })
	own := append(m.spec.Identity(), m.machine.AdvertiseAddress)
	if len(addresses) == 0 || slices.ContainsFunc(addresses, func(address string) bool { return !slices.Contains(own, address) }) {
		return nil
	}
	return failure.New(failure.TaskFailed, fmt.Sprintf("the cluster's endpoint, %s, is this host's own address: without it no node could reach the API", addresses[0]),
		"first move controlPlaneEndpoint, cluster-info and the kubelets to a load balancer or another host")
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
