package node

import (
	"context"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// planStart starts the kubelet, if anything calls for that.
func (m *member) planStart(_ context.Context, _ tasks.Host) (tasks.Plan, error) {
	if m.work.kubeadm {
		return m.planKubeadmJoin()
	}
	var changes []tasks.Change
	for _, path := range m.work.discard {
		changes = append(changes, change("remove the unusable "+path, func(ctx context.Context, host tasks.Writer) error {
			return machine.Remove(ctx, host, path)
		}))
	}
	switch {
	case m.work.blank:
		changes = append(changes, change("enable and start the kubelet", m.startKubelet))
	case m.work.restart != "":
		changes = append(changes, change("restart the kubelet: "+m.work.restart, m.startKubelet))
	case m.work.enable:
		changes = append(changes, change("enable the kubelet at boot", machine.Enable))
	}
	return plan(changes...)
}

func (m *member) startKubelet(ctx context.Context, host tasks.Writer) (err error) {
	m.done.start = &start{
		lastHeartbeat: observed.ReadyCondition(m.view.Node(m.name)).LastHeartbeatTime.Time,
		oldCSRs:       m.view.CSRs(m.name),
	}
	m.done.start.unit, err = machine.Start(ctx, host, m.done.start.lastHeartbeat)
	return err
}

// startIsOnlyPlanned reports whether check mode has left out a start, and with it all there is to wait for.
func (m *member) startIsOnlyPlanned() bool { return m.work.restart != "" && m.done.start == nil }
