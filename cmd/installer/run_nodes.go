package main

import (
	"context"
	"sync"
	"time"

	"github.com/installer/installer/internal/ansible/forks"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/tasks"
)

// nodeWaitLimit keeps a node module from waiting for ever in a run with no --timeout.
const nodeWaitLimit = 5 * time.Minute

// runNodes is the cluster of a run, which is opened when a task first calls a node module.
type runNodes struct {
	*playbookRun
	open func() (*node.Fleet, error)

	fleet    *node.Fleet
	server   string
	warnings []string
}

func (r *playbookRun) newRunNodes(ctx context.Context, s *sources) *runNodes {
	n := &runNodes{playbookRun: r}
	n.open = sync.OnceValues(func() (*node.Fleet, error) { return n.openFleet(ctx, s) })
	return n
}

func (n *runNodes) modules() []tasks.Module {
	modules := node.Modules(func(context.Context) (*node.Fleet, error) { return n.open() })
	for i, module := range modules {
		if n.play.timeout == 0 {
			modules[i].New = func() tasks.Task { return &limitedTask{task: module.New()} }
		}
	}
	return modules
}

// limitedTask gives nodeWaitLimit to a task that has no timeout of its own.
type limitedTask struct{ task tasks.Task }

func (t *limitedTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = forks.WithLimit(ctx, nodeWaitLimit, "a node module's")
		defer cancel()
	}
	return t.task.Plan(ctx, host)
}

func (n *runNodes) openFleet(ctx context.Context, s *sources) (*node.Fleet, error) {
	specs, warnings, err := nodespec.Load(s.inventory, s.variables(), s.extra)
	if n.warnings = warnings; err != nil {
		return nil, failure.From(err, failure.InventoryInvalid)
	}
	log := n.log
	if n.output.quiet {
		log = func(string, string) {}
	}
	options := n.cluster
	options.Log = func(message string) { log("", message) }
	client, err := kube.New(options)
	if err != nil {
		return nil, err
	}
	if n.server = client.Server(); n.play.check {
		client = client.DryRun()
	}
	n.fleet, err = node.Open(ctx, client, node.Options{
		Specs: specs, Log: log, Check: n.play.check, TellRenewals: n.output.failOnChange,
		Timeout: n.play.timeout, StartTimeout: n.connect.timeout, Flags: n.namingFlags(),
	})
	return n.fleet, err
}

// finish ends the approvals, and adds them to a report that has the run's hosts.
func (n *runNodes) finish(ctx context.Context, to *report.Report) {
	to.Cluster = n.server
	to.Warn(n.warnings...)
	if n.fleet == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	n.fleet.AwaitReviews(ctx)
	n.fleet.Close()
	n.fleet.Describe(to)
}
