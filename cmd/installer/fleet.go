package main

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/installer/installer/internal/action/progress"
	"github.com/installer/installer/internal/action/recap"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/remote"
	"github.com/installer/installer/playbooks"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

// fleetRun is one call of a command that works on a cluster's nodes.
type fleetRun struct {
	*app
	// options is filled in from the command's own flags first.
	options node.Options
	// nodes is --node.
	nodes   []string
	targets *targets
	phases  phases
	// apiOnly marks a command that connects to no host.
	apiOnly bool

	display *progress.Display
	client  *kube.Client
	fleet   *node.Fleet
}

func (r *fleetRun) addTrustFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&r.options.TrustNodeAddresses, "trust-node-addresses", false, "let a node have serving certificates for the addresses in its own status, as a cloud provider sets them")
}

func (r *fleetRun) addAbandonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&r.options.Consent.LocalVolumes, "abandon-local-volumes", false, "give up a machine although bound volumes have their data on it")
}

func (r *fleetRun) addNoWaitReadyFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&r.options.NoWaitReady, "no-wait-ready", false, "do not wait for Ready, for a cluster whose CNI comes later")
}

// do runs a command's work with progress on show, and completes the report after it.
func (r *fleetRun) do(ctx context.Context, work func(context.Context) error) error {
	r.display = r.startDisplay()
	defer r.display.Close()
	err := work(ctx)
	if r.fleet != nil {
		r.fleet.Close()
		r.fleet.Describe(r.report)
	}
	return err
}

func (r *fleetRun) startDisplay() *progress.Display {
	options := progress.Options{Verbose: r.output.verbose > 0, Check: r.play.check}
	if r.output.quiet && !r.options.Forever { // a watch has no report to come, and logs only what --quiet shows
		return progress.Start(io.Discard, options)
	}
	if fd, ok := terminal(r.stderr); ok && os.Getenv("TERM") != "dumb" {
		options.Size = func() (int, int) {
			if width, height, err := term.GetSize(fd); err == nil && width > 0 {
				return width, height
			}
			return 80, 24
		}
	}
	return progress.Start(r.stderr, options)
}

// readTargets reads the inventory, or without one takes --node.
func (r *fleetRun) readTargets(ctx context.Context) (err error) {
	if len(r.source.inventories) == 0 && len(r.nodes) > 0 {
		r.targets, err = r.namedTargets(ctx, r.nodes)
	} else {
		r.targets, err = r.app.readTargets(ctx)
	}
	return err
}

func (r *fleetRun) connectToCluster() (err error) {
	if r.client != nil {
		return nil
	}
	r.cluster.Log = func(message string) { r.display.Log("", message) }
	if r.client, err = kube.New(r.cluster); err == nil {
		r.report.Cluster = r.client.Server()
		if r.play.check {
			r.client = r.client.DryRun()
		}
	}
	return err
}

// open reads the cluster, and changes nothing.
func (r *fleetRun) open(ctx context.Context) (err error) {
	if err := r.connectToCluster(); err != nil {
		return err
	}
	o := r.options
	o.Specs, o.Log, o.Visit, o.Flags = r.targets.all, r.display.Log, r.visit, r.namingFlags()
	o.Check, o.TellRenewals = r.play.check, r.output.failOnChange
	o.Timeout, o.StartTimeout = r.play.timeout, min(r.connect.timeout, r.play.timeout)
	if r.fleet, err = node.Open(ctx, r.client, o); err != nil {
		return err
	}
	if len(r.source.inventories) == 0 { // the targets are those that --node names
		return nil
	}
	return r.targets.narrow(r.nodes, r.fleet.Name)
}

// hostOptions are the options for a playbook on these hosts, with its progress on show.
func (r *fleetRun) hostOptions(ctx context.Context, specs []*nodespec.Spec) (runner.Options, error) {
	options, err := r.runnerOptions(ctx, r.display.Pause)
	options.Inventory, options.Hosts = r.targets.inventory, hostsOf(specs)
	options.Log, options.Observe = r.logConnection, r.display.Observe
	if r.apiOnly { // no task touches a host, so a login that is not set up here must not stand in the way
		options.ExtraVars = []string{"ansible_connection=local ansible_become=false"}
	}
	return options, err
}

// runBuiltin runs one of the built-in playbooks.
func (r *fleetRun) runBuiltin(ctx context.Context, name string, modules []tasks.Module, options runner.Options) (*runner.Result, error) {
	book, err := runner.Load(name, runner.LoadOptions{FS: playbooks.FS, Modules: modules, VaultPasswords: r.targets.vaultPasswords})
	if err != nil {
		return nil, failure.From(err, failure.PlaybookInvalid)
	}
	result, err := runner.Run(ctx, book, options)
	if err != nil {
		return nil, failure.From(err, failure.InventoryInvalid)
	}
	return result, nil
}

// runPlaybook runs a playbook of node modules on the targets, with phases fitted in unless that is
// nil. Their CSRs are reviewed meanwhile, unless they are to leave.
func (r *fleetRun) runPlaybook(ctx context.Context, name string, phases *node.Phases) error {
	modules := node.BuiltinModules(r.openedFleet)
	if phases != nil {
		modules = phases.Extend(modules)
	}
	options, err := r.hostOptions(ctx, r.targets.chosen)
	if err != nil {
		return err
	}
	options.Observe = func(event runner.Event) {
		switch {
		// By now every input has been checked. approve enlists each host itself, once it has checked its name.
		case event.Kind == runner.PlayStarted && r.options.Leaving == nil && !r.apiOnly:
			r.fleet.Enlist(r.targets.chosen)
		case event.Kind == runner.TaskFinished && event.Result.Failure != nil && phases != nil:
			phases.Failed(event.Host)
		case event.Kind == runner.HostFinished:
			if r.fleet.Finished(event.Host); phases != nil {
				phases.Finished(event.Host)
			}
		}
		r.display.Observe(event)
	}
	result, err := r.runBuiltin(ctx, name, modules, options)
	if err != nil {
		return err
	}
	recap.AddToReport(r.report, result)

	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	r.fleet.AwaitReviews(ctx)
	if r.output.metricsFile != "" {
		r.fleet.ObserveRest(ctx, r.targets.chosen)
	}
	return nil
}

// logConnection shows a connection's troubles, and with -v its success too.
func (r *fleetRun) logConnection(host, message string) {
	if r.output.verbose > 0 || !strings.HasPrefix(message, remote.Connected) {
		r.display.Log(host, message)
	}
}
