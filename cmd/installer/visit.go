package main

import (
	"context"
	"time"

	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/tasks"
)

// visitConnectTimeout is short, because there may be another host to try.
const visitConnectTimeout = 15 * time.Second

// visit calls use with a read-only connection to a host. It goes through the runner, so that the
// host is reached exactly as it is in a play of its own.
func (r *fleetRun) visit(ctx context.Context, spec *nodespec.Spec, use func(context.Context, tasks.Host) error) error {
	task := &visitTask{use: use}
	options, err := r.hostOptions(ctx, []*nodespec.Spec{spec})
	if err != nil {
		return err
	}
	options.Observe, options.Log, options.Timeout = nil, nil, 0
	options.Connection.ConnectTimeout = min(options.Connection.ConnectTimeout, visitConnectTimeout)
	result, err := r.runBuiltin(ctx, "visit.yaml", []tasks.Module{{Name: "visit", New: func() tasks.Task { return task }}}, options)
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
