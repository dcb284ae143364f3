package action

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/tasks"
)

// A call to an API that is down is retried until its context ends.
func TestANodeModuleCannotWaitForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		module := node.Module("node_labels", func(context.Context, tasks.Host) (tasks.Plan, error) {
			return node.Changes(node.APIChange("label", func(ctx context.Context) error {
				<-ctx.Done()
				return context.Cause(ctx)
			}))
		})
		planned, _ := withWaitLimit([]tasks.Module{module})[0].New().Plan(t.Context(), nil)
		began := time.Now()
		err := planned.Changes[0].Apply(t.Context(), nil)
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != nodeWaitLimit {
			t.Errorf("%v, after %s", err, time.Since(began))
		}
	})
}
