package node

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/tasks"
)

type queuingHost struct{ tasks.Host }

func (queuingHost) Queue(wait func() error) error { return wait() }

// The runs list the hosts in opposite orders, and a killed run's kubeadm holds one of them.
func TestTwoRunsWaitForAKilledOneAndNotForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := map[string]chan struct{}{"a": make(chan struct{}, 1), "b": make(chan struct{}, 1)}
		locks["a"] <- struct{}{}
		inspect := inLine(func(m *member, _ context.Context, _ tasks.Host) (tasks.Plan, error) {
			locks[m.spec.Address] <- struct{}{}
			return tasks.Plan{}, nil
		})
		joined := make(chan error, 4)
		for _, addresses := range [][]string{{"b", "a"}, {"a", "b"}} {
			fleet := &Fleet{}
			for _, address := range addresses {
				fleet.lineup.add(&nodespec.Spec{Address: address})
			}
			for _, place := range slices.Backward(fleet.lineup) {
				go func() {
					_, err := inspect(&member{Fleet: fleet, spec: place.spec}, t.Context(), queuingHost{})
					joined <- errors.Join(err, fleet.lineup.await(t.Context(), queuingHost{}))
					<-locks[place.spec.Address]
				}()
				synctest.Wait()
			}
		}
		if len(joined)+len(locks["b"]) > 0 {
			t.Error("b was locked, or joined, ahead of a")
		}
		<-locks["a"]
		for range cap(joined) { // synctest fails a deadlock
			if err := <-joined; err != nil {
				t.Error(err)
			}
		}
	})
}
