package node

import (
	"context"
	"fmt"
	"time"

	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// planSettle ends a host's run, however it went: it keeps the new config or restores the old one.
func (m *member) planSettle(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if !m.ownsName || m.hold.reason != "" {
		return tasks.Plan{}, nil
	}
	if m.done.kubeadmBegun && !m.done.kubeadmDone {
		return m.planKubeadmUndo(ctx, host)
	}
	touched := m.done.begun || m.done.start != nil
	saved := !m.work.blank && (m.done.begun || m.machine.Backup)
	cameBack := m.done.verified || m.noWorseThanBefore()
	if touched && !cameBack && (m.work.working || saved && m.machine.Backup) {
		m.casualty.CompareAndSwap(nil, new(m.host()))
	}

	var changes []tasks.Change
	if m.machine.Bootstrap.Ours || m.done.tokenID != "" {
		changes = append(changes, change("remove "+nodeconfig.BootstrapPath, func(ctx context.Context, host tasks.Writer) error {
			return machine.Remove(ctx, host, nodeconfig.BootstrapPath)
		}))
	}
	if !m.work.kubeadm && !m.machine.KubeadmBegun.IsZero() && observed.IsControlPlane(m.node) {
		changes = append(changes, change("remove what an interrupted kubeadm left", machine.EndKubeadm))
	}
	switch {
	case !touched || !m.done.begun && !m.machine.Unverified:
	case saved && !cameBack:
		changes = append([]tasks.Change{change("restore the previous config, and restart the kubelet", m.restore)}, changes...)
	case m.done.registered && !m.crashed: // whatever else is wrong, another restart would not mend it
		changes = append(changes, m.recordChange("write", m.rememberNodeConfig)...)
		changes = append(changes, change("mark the config as verified", machine.Commit))
	}
	return plan(changes...)
}

// noWorseThanBefore keeps a fault that the node had already from stopping every rollout at it.
func (m *member) noWorseThanBefore() bool {
	if !m.done.registered || m.crashed {
		return false
	}
	if !observed.IsReady(m.node) {
		return m.done.serving || m.ailing
	}
	return m.ailing && observed.IsReady(m.view.Node(m.name))
}

// restore goes back to the config from before, and waits to see the node work with it.
func (m *member) restore(ctx context.Context, host tasks.Writer) error {
	hadStarted := m.done.start != nil
	undo, cancel := detached(ctx, 20*time.Second)
	defer cancel()
	err := machine.Restore(undo, host)
	if err == nil && (hadStarted || m.machine.Backup) {
		if err = m.startKubelet(undo, host); err == nil {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			_, err = m.await(ctx, host, m.lookForReturn)
		}
	}
	if err != nil {
		m.aftermath = fmt.Sprintf("the previous config was not seen to work: %v", err)
		return err
	}
	m.aftermath = "the previous config was restored, and the node works with it"
	return machine.Commit(ctx, host)
}

func (m *member) lookForReturn(ctx context.Context) (*obstacle, error) {
	if found, err := m.lookForHeartbeat(ctx); found != nil || err != nil {
		return found, err
	}
	if observed.IsReady(m.node) && !observed.IsReady(m.view.Node(m.name)) {
		return m.notReady(m.view.Node(m.name), forever), nil
	}
	if complaint, err := m.client.Healthz(ctx, m.name); err != nil || complaint != "" && m.machine.Serving.ValidAt(m.client.Now()) {
		return m.notServing(complaint), err
	}
	return nil, nil
}
