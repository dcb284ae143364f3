package join

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/internal/node/rollout"
	"github.com/installer/installer/tasks"
)

// visitors bounds the hosts outside --limit that are looked at together.
const visitors = 32

// witnesses keeps blank hosts out of the wrong cluster. Where the cluster knows none of the inventory's
// hosts, they wait to hear whose nodes the others are.
type witnesses struct {
	api *node.API
	// batch is nil where the cluster does know one.
	batch *rollout.Batch

	mu    sync.Mutex
	heard []plan.Witness
}

func newWitnesses(ctx context.Context, p Parts) *witnesses {
	w := &witnesses{api: p.API}
	if plan.NeedsWitness(p.API.Inventory()) {
		visitOthers := sync.OnceFunc(func() { w.visitOthers(ctx, p) })
		// A host that is down ends by itself. The limit is for one that another run has locked, and that
		// run may be waiting for ours.
		w.batch = p.Rollout.NewBatch(ctx, slices.Collect(maps.Keys(p.Hosts)), p.ConnectTimeout+rollout.Patience,
			func([]string) { visitOthers() })
	}
	return w
}

// visitOthers looks at the hosts that --limit leaves out, and changes nothing there.
func (w *witnesses) visitOthers(ctx context.Context, p Parts) {
	var group errgroup.Group
	group.SetLimit(visitors)
	for _, spec := range p.API.Roster.Specs {
		if _, inRun := p.Hosts[spec.Host.Name()]; inRun || spec.Role == nodespec.NoRole {
			continue
		}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, p.ConnectTimeout+rollout.Patience)
			defer cancel()
			return p.Visit(ctx, spec, func(ctx context.Context, host tasks.Host) error {
				state, err := machine.Inspect(ctx, host)
				return cmp.Or(err, w.hear(ctx, host.Name(), state))
			})
		})
	}
	_ = group.Wait() // a host that can't be reached has nothing to say
}

// hear notes what a host shows. state is nil if it could not be read.
func (w *witnesses) hear(ctx context.Context, host string, state *observed.Host) error {
	if w.batch == nil || state == nil {
		return nil
	}
	facts := w.api.Facts(observed.Node{})
	facts.Host = state
	witness, _, err := node.Decide(ctx, w.api.Read, plan.Testimony, host, facts)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard = append(w.heard, witness)
	return err
}

// await holds a blank host until the others have been looked at.
func (w *witnesses) await(host tasks.Host, blank bool) error {
	if w.batch == nil {
		return nil
	} else if !blank {
		w.batch.Excuse(host.Name())
		return nil
	}
	w.batch.Join(host)
	w.mu.Lock()
	defer w.mu.Unlock()
	return node.Refused(plan.WrongCluster(w.api.Cluster, w.heard))
}
