package node

import (
	"cmp"
	"context"
	"time"

	"github.com/installer/installer/internal/cluster"
	"github.com/installer/installer/internal/failure"
	"github.com/installer/installer/internal/machine"
	"github.com/installer/installer/internal/nodespec"
	"github.com/installer/installer/tasks"
)

// inspect looks at the host and the API together, and decides on the work for the tasks that follow.
func (m *member) inspect(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	// A host that has left, or that an operator is at work on, may well be off: don't dial it.
	m.node, m.record = m.view.Node(m.name), m.view.Record(m.name)
	if m.record.HasLeft() || cluster.IsCordoned(m.node) && (m.recordedHere(m.record) || m.listedAtNodesAddress(ctx, m.node)) {
		if m.holdIfLeftOrCordoned(); m.hold.reason != "" {
			return m.whileHeld(ctx, host)
		}
	}
	if err := m.identify(ctx, host); err != nil {
		return tasks.Plan{}, err
	}
	if !m.record.HasLeft() || m.BringBack {
		if err := m.checkNameIsItsOwn(ctx, host); err != nil {
			return tasks.Plan{}, err
		}
		m.ownsName = true
	}
	m.work = m.assess()
	if m.holdIfLeftOrCordoned(); m.hold.reason != "" {
		m.work = work{}
		return m.whileHeld(ctx, host)
	}
	if m.machine.Kubelet.Disabled() && !m.work.managed && m.work.restart == "" {
		m.warnf("the kubelet of %s will not start at boot; on the host: systemctl enable kubelet", m.host())
	}
	m.summary = m.work.summary()
	return tasks.Plan{}, m.checkRole()
}

// identify locks and reads the host, and settles which node it is.
func (m *member) identify(ctx context.Context, host tasks.Host) (err error) {
	if m.contended, err = host.Lock(ctx); err != nil {
		return err
	}
	lockedAt := time.Now()
	state, err := machine.Inspect(ctx, host)
	if err != nil {
		return err
	}
	if !state.Root {
		return failure.New(failure.BecomeFailed, "the login user is not root, and was not told to become root",
			"set ansible_become: true in the inventory, or pass --become")
	}
	m.machine, m.lockedAt = state, lockedAt
	if err := m.checkCluster(); err != nil {
		return err
	}
	joinedAs := state.Client.Node()
	name := cmp.Or(joinedAs, m.spec.Name, m.name, state.Hostname)
	if joinedAs == "" && state.Kubeconfig.Exists && m.node != nil { // it has lost its certificate, not its name
		name = m.name
	}
	if err := nodespec.CheckName(name); err != nil || name == "localhost" || name == "localhost.localdomain" {
		return failure.New(failure.InventoryInvalid, "the host's own name, "+name+", can't be a node's", "set node_name for it ("+m.spec.Where("")+")")
	}
	if err := m.rename(name); err != nil {
		return err
	}
	if m.spec.Name != "" && name != m.spec.Name {
		m.warnf("%s joined as %s, and a kubelet is never renamed; set node_name: %s (%s), or leave and join again", m.host(), name, name, m.spec.Where("node_name"))
	}
	return m.refresh(ctx)
}

func (m *member) checkRole() error {
	if m.work.blank && (m.spec.Role == nodespec.ControlPlane || m.machine.APIServer) {
		return failure.New(failure.TaskFailed, "this control-plane host has not joined, and installer joins only workers",
			"join it with `kubeadm join --control-plane`; installer then looks after its certificates, labels and taints")
	}
	return nil
}
