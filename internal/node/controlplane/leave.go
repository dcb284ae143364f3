package controlplane

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// Reader meets the needs that other control-plane hosts can, and passes the rest on.
func (p Peers) Reader(want plan.Spec, next node.Read) node.Read {
	return func(ctx context.Context, need plan.Need, facts *observed.Facts) error {
		switch need.(type) {
		case plan.NeedEtcd:
			found, err := p.look(ctx, want, *facts)
			facts.Etcd = found.facts.Etcd
			return err
		case plan.NeedOtherAPIServer:
			other, err := p.OtherAPIServer(ctx, facts.Cluster)
			facts.OtherAPIServer = &other
			return err
		}
		return next(ctx, need, facts)
	}
}

// OtherAPIServer looks for one that works, on the hosts that stay.
func (p Peers) OtherAPIServer(
	ctx context.Context, cluster *observed.Cluster,
) (other observed.OtherAPIServer, err error) {
	for _, name := range p.API.View.NodeNames() {
		object, spec := p.API.View.Node(name), p.API.Roster.Host(name)
		silent := observed.ReadyCondition(object).Status == corev1.ConditionUnknown
		if !observed.IsControlPlane(object) || silent || slices.Contains(p.Leaving, spec) {
			continue
		}
		// Not from the watch, which may not show yet what another run has just written.
		if record, err := p.API.Client.Record(ctx, name); record == nil && err != nil {
			return other, err
		} else if record.HasLeft() {
			continue
		}
		if spec != nil { // for a control-plane node that is not in the inventory we have no SSH, so trust its Node
			err = p.Visit(ctx, spec, func(ctx context.Context, host tasks.Host) error {
				state, err := machine.Inspect(ctx, host)
				if err != nil {
					return err
				}
				return machine.CheckAPIServer(ctx, host, state, cluster.CACerts)
			})
		}
		if spec == nil || err == nil {
			return observed.OtherAPIServer{Works: true}, nil
		} else if ctx.Err() != nil {
			return other, err
		}
		other.Troubles = append(other.Troubles, fmt.Sprintf("the API server of %s is not seen to work: %v", name, err))
	}
	return other, nil
}
