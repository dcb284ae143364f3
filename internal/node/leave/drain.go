package leave

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/tasks"
)

const notReached = "the host is out of reach"

// drain evicts a node's pods, and waits until their volumes are detached.
type drain struct{ api *node.API }

func (d drain) plan(ctx context.Context, _ tasks.Host, r removal) (tasks.Plan, error) {
	if r.Host == nil {
		return node.Skip(notReached + "; its pods go with its Node")
	} else if !r.plan.Steps.Has(plan.Drain) {
		return tasks.Plan{}, nil
	}
	facts := r.Facts
	facts.Workload, facts.Now = observed.Workload{}, d.api.Client.Now()
	eviction, _, err := node.Decide(ctx, d.api.Read, plan.Evict, r.want, facts)
	err = cmp.Or(err, node.Refused(eviction.Refusal))
	if err != nil || len(eviction.Pods)+len(eviction.Attached) == 0 {
		return tasks.Plan{}, orKeep(r.want.Spec, err)
	}
	var names []string
	for _, pod := range eviction.Pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	summary := "evict " + strings.Join(names, ", ")
	if len(names) == 0 {
		summary = "wait for the detachment of " + strings.Join(eviction.Attached, ", ")
	}
	return node.Changes(node.Change(summary, func(ctx context.Context, host tasks.Writer) error {
		return orKeep(r.want.Spec, host.Wait(func() error {
			return d.api.Client.Drain(ctx, r.Node.Name, eviction.Pods, eviction.KubeletAlive)
		}))
	}))
}

// orKeep adds the way back to a failure that leaves the node cordoned.
func orKeep(want plan.Spec, err error) error {
	blocked, ok := errors.AsType[*tasks.Failure](err)
	if ok && (blocked.Code == failure.DrainBlocked || blocked.Code == failure.LocalVolumes) {
		blocked.Hint += "; or keep the node with: " + want.Command("join --rejoin")
	}
	return err
}
