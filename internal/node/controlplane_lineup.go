package node

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/tasks"
)

// lineup is the run's control-plane hosts on which a killed run's kubeadm may still be at work. The
// Lease has lapsed by then and only the host's lock shows it, so no join starts until each has been inspected.
//
// They are locked in the order of their addresses, or two runs could each hold one and wait for the other.
type lineup []place

type place struct {
	spec      *nodespec.Spec
	inspected chan struct{}
	pass      func()
}

// add returns a function that says that the host has been inspected, or never will be.
func (l *lineup) add(spec *nodespec.Spec) (pass func()) {
	inspected := make(chan struct{})
	pass = sync.OnceFunc(func() { close(inspected) })
	*l = append(*l, place{spec, inspected, pass})
	slices.SortStableFunc(*l, func(a, b place) int { return cmp.Compare(a.spec.Address, b.spec.Address) })
	return pass
}

// await waits until every host has passed.
func (l lineup) await(ctx context.Context, host tasks.Host) error {
	var all []chan struct{}
	for _, place := range l {
		all = append(all, place.inspected)
	}
	return queueFor(ctx, host, all)
}

// inLine holds an inspection back until those of the hosts ahead in the lineup are over.
func inLine(inspect planner) planner {
	return func(m *member, ctx context.Context, host tasks.Host) (tasks.Plan, error) {
		if i := slices.IndexFunc(m.lineup, func(p place) bool { return p.spec == m.spec }); i >= 0 {
			defer m.lineup[i].pass()
			if err := m.lineup[:i].await(ctx, host); err != nil {
				return tasks.Plan{}, err
			}
		}
		return inspect(m, ctx, host)
	}
}
