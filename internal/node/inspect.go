package node

import (
	"cmp"
	"context"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	plans "github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// inspect looks at the host and the API together, and decides on the work for the tasks that follow.
func (m *member) inspect(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	// A host that has left, or that an operator is at work on, may well be off: don't dial it.
	m.node, m.record = m.view.Node(m.name), m.view.Record(m.name)
	if m.record.HasLeft() || observed.IsCordoned(m.node) && (m.recordedHere(m.record) || m.listedAtNodesAddress(ctx, m.node)) {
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
	if err := m.settleConfig(ctx); err != nil {
		return tasks.Plan{}, err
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
	if err := cmp.Or(m.checkRole(), m.checkNothingIsForgotten(), m.checkIgnitionCarriesAll()); err != nil {
		return tasks.Plan{}, err
	}
	return tasks.Plan{}, m.checkReplacement(ctx, host)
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
	if err := plans.CheckRoot(state); err != nil {
		return err
	}
	m.machine, m.lockedAt = state, lockedAt
	if err := m.learnCAs(ctx); err != nil {
		return err
	}
	if err := m.checkCluster(); err != nil {
		return err
	}
	name, err := m.chooseName(ctx)
	if err != nil {
		return err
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
	if err := m.refresh(ctx); err != nil {
		return err
	}
	return m.checkNotInOtherUse()
}

// checkRole refuses to set a host up over a control plane that this tool did not leave half-made.
func (m *member) checkRole() error {
	state := m.machine
	if m.work.blank && (state.APIServer || m.work.kubeadm && state.EtcdData && m.stackedEtcd()) && (!m.work.kubeadm || state.KubeadmBegun.IsZero()) {
		return failure.New(failure.TaskFailed, "the host has a control plane's manifests or etcd data, but no kubelet credentials",
			"if nothing there is needed: "+m.command("leave")+"; then: "+m.command("join --rejoin"))
	}
	return nil
}
