package controlplane

import (
	"context"

	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/kubelet"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// Verify is the module that checks a control-plane host.
type Verify struct {
	Peers  Peers
	Waiter *kubelet.Waiter
}

// Plan waits until a managed host's own API server is ready, which it is not without its etcd. After a
// join it also waits until etcd is whole, with the new member.
func (v Verify) Plan(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	state := work.Host()
	if !work.Kubeadm && (!work.Managed || !state.APIServer) {
		return tasks.Plan{}, nil
	}
	return v.Waiter.Until(ctx, host, work, func(ctx context.Context) (found *plan.Obstacle, err error) {
		if !state.APIServer { // it has only now got one
			if state, err = machine.Inspect(ctx, host); err != nil {
				return nil, err
			}
		}
		if err := machine.CheckAPIServer(ctx, host, state, work.Seen.Cluster.CACerts); err != nil {
			return plan.APIServerNotReady(work.Decision, err), nil
		}
		if !work.Kubeadm {
			return nil, nil
		}
		via, err := v.Peers.look(ctx, work.Want.Spec, work.Seen)
		if err != nil {
			return nil, err
		}
		return plan.EtcdIsWhole(work.Want.Spec, via.facts), nil
	})
}
