package node

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// holdIfLeftOrCordoned applies the two states in which an operator has said "hands off".
func (m *member) holdIfLeftOrCordoned() {
	switch {
	case m.record.HasLeft() && !m.BringBack:
		m.hold = hold{reason: "removed by leave; to bring it back: " + m.command("join --rejoin"), skipped: true}
		m.warnIfBack(m.node)
	case m.record.HasLeft(): // the cordon, if any, is leave's own or stays
	case observed.IsCordoned(m.node) && (!m.Rejoin || m.machine != nil && !m.work.token):
		m.hold = hold{reason: "cordoned", renews: true}
		m.warnf("%s is cordoned, so only its renewals are approved; when the work on it is done: kubectl uncordon %s", m.host(), m.name)
	}
}

// warnIfBack is for a node that has left. One removed by --force still has its credentials.
func (m *member) warnIfBack(node *corev1.Node) {
	if node != nil && !observed.IsCordoned(node) {
		m.warnf("%s was removed by leave, but its Node is back and takes pods; run leave again, or: %s", m.host(), m.command("join --rejoin"))
	}
}

// whileHeld is every task of a host that is held. It sees the renewals through, and no more.
func (m *member) whileHeld(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if m.hold.renews {
		if _, err := m.await(ctx, host, func(context.Context) (*obstacle, error) { return m.unfinishedApproval() }); err != nil {
			return tasks.Plan{}, err
		}
	}
	return skip(m.hold.reason)
}
