package join

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node/rollout"
	"github.com/installer/installer/tasks"
)

// addresses keeps two hosts that join together from giving their Nodes one address.
type addresses struct {
	batch *rollout.Batch

	mu      sync.Mutex
	claimed map[string][]string
}

func newAddresses(ctx context.Context, p Parts) *addresses {
	batch := p.Rollout.NewBatch(ctx, slices.Collect(maps.Keys(p.Hosts)), rollout.Patience, func([]string) {})
	return &addresses{batch: batch, claimed: map[string][]string{}}
}

// claim fails if another host would pick the same address. Only a host that the inventory puts elsewhere
// waits to find out.
func (a *addresses) claim(host tasks.Host, d plan.Decision, chosen plan.Address) *tasks.Failure {
	a.mu.Lock()
	a.claimed[chosen.IP] = append(a.claimed[chosen.IP], host.Name())
	a.mu.Unlock()
	if chosen.IP == "" || chosen.Listed || chosen.Refusal != nil {
		a.batch.Excuse(host.Name())
		return chosen.Refusal
	}
	a.batch.Join(host)
	a.mu.Lock()
	defer a.mu.Unlock()
	others := slices.DeleteFunc(slices.Sorted(slices.Values(a.claimed[chosen.IP])),
		func(name string) bool { return name == host.Name() })
	return plan.SharedAddress(d, chosen.IP, others)
}
