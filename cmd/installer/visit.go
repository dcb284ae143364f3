package main

import (
	"context"
	"time"

	"github.com/installer/installer/internal/nodespec"
	"github.com/installer/installer/inventory"
	"github.com/installer/installer/playbooks"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

// visitConnectTimeout is short, because there may be another host to try.
const visitConnectTimeout = 15 * time.Second

// visit calls use with a read-only connection to a host. It goes through the runner, so that the
// host is reached exactly as it is in a play of its own.
func (r *fleetRun) visit(ctx context.Context, spec *nodespec.Spec, use func(context.Context, tasks.Host) error) error {
	task := &visitTask{use: use}
	book, err := runner.Load("visit.yaml", runner.LoadOptions{
		FS: playbooks.FS, VaultPasswords: r.targets.vaultPasswords,
		Modules: []tasks.Module{{Name: "visit", New: func() tasks.Task { return task }}},
	})
	if err != nil {
		return err
	}
	options, err := r.runnerOptions(ctx, r.display.Pause)
	if err != nil {
		return err
	}
	options.Inventory, options.Hosts, options.Timeout = r.targets.inventory, []*inventory.Host{spec.Host}, 0
	options.Connection.ConnectTimeout = min(options.Connection.ConnectTimeout, visitConnectTimeout)
	result, err := runner.Run(ctx, book, options)
	if err != nil {
		return err
	}
	if task.err != nil { // as it was returned: the runner's copy has lost its type
		return task.err
	}
	return result.Err()
}

type visitTask struct {
	use func(context.Context, tasks.Host) error
	err error
}

func (t *visitTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	t.err = t.use(ctx, host)
	return tasks.Plan{}, t.err
}
