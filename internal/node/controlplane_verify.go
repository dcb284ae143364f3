package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// verifyControlPlane waits until a managed host's own API server is ready, which it is not without
// its etcd. After a join it also waits until etcd is whole, with the new member.
func (m *member) verifyControlPlane(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if m.spec.Role == nodespec.ControlPlane && !m.work.blank && !m.machine.APIServer && !observed.IsControlPlane(m.node) {
		return tasks.Plan{}, m.notInControlPlane()
	}
	if !m.work.kubeadm && (!m.work.managed || !m.machine.APIServer) {
		return tasks.Plan{}, nil
	}
	state := m.machine
	return m.await(ctx, host, func(ctx context.Context) (found *obstacle, err error) {
		if !state.APIServer { // it has only now got one
			if state, err = machine.Inspect(ctx, host); err != nil {
				return nil, err
			}
		}
		if err := machine.CheckAPIServer(ctx, host, state, m.info.CACerts); err != nil {
			return m.apiServerNotReady(err), nil
		}
		if !m.work.kubeadm {
			return nil, nil
		}
		err = m.withPeer(ctx, false, func(_ context.Context, p *peer) error {
			trouble := troubleIn(p.members)
			if m.stackedEtcd() && m.ownMember(p.members) == nil {
				trouble = "it has no member for this host"
			}
			if trouble != "" {
				found = &obstacle{patience: time.Minute, Failure: failure.New(failure.EtcdStaleMember, "etcd is not whole after the join: "+trouble, "see: kubectl -n kube-system logs etcd-"+m.name)}
			}
			return nil
		})
		return found, err
	})
}

func (m *member) apiServerNotReady(cause error) *obstacle {
	found := &obstacle{patience: time.Minute, Failure: failure.Wrap(failure.TaskFailed, "the host's own API server is not ready", cause,
		"see the logs of kube-apiserver-"+m.name+" and etcd-"+m.name+" in kube-system; to start the host afresh: "+m.command("leave")+"; then: "+m.command("join --rejoin"))}
	if strings.Contains(cause.Error(), "[-]etcd") {
		found.Code = failure.EtcdStaleMember
	}
	return found
}

// notInControlPlane comes last, so that the host is still kept working as what it is. Another tool's
// may run its API server in a way that we can't see.
func (m *member) notInControlPlane() error {
	const mismatch = "%s is listed in the control plane but joined as a worker"
	if !m.machine.Managed() {
		m.warnf(mismatch+"; to promote it, leave and then join --rejoin", m.host())
		return nil
	}
	return failure.New(failure.InventoryInvalid, fmt.Sprintf(mismatch, m.host()),
		"list it as a worker; or, to promote it: "+m.command("leave")+"; then: "+m.command("join --rejoin"))
}
