package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/action/phase"
	"github.com/installer/installer/internal/provision/manifests"
)

func init() { commands = append(commands, (*app).joinCommand) }

func (a *app) joinCommand() *cobra.Command {
	r := &fleetRun{app: a}
	cmd := &cobra.Command{
		Use:   "join --inventory FILE",
		Short: "Make the inventory's hosts Ready, serving nodes",
		Long: `Make the inventory's hosts Ready, serving nodes of the cluster.

A blank host gets the node config and a token for its own name, and its CSRs are approved. A broken
one gets the smallest repair. A healthy one is not touched, so it is safe to run from CI or cron.`,
		Example: `  installer join --inventory hosts.yaml
  installer join -i hosts.yaml --check --diff          # show the plan
  installer join -i hosts.yaml --prepare               # first install containerd and the kubelet
  installer join -i hosts.yaml --pre harden.yaml --post register.yaml
  installer join -i hosts.yaml --limit new_workers -o json
  installer join -i hosts.yaml --quiet --metrics /var/lib/node_exporter/installer.prom`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return r.do(cmd.Context(), r.join) },
	}
	r.addJoinFlags(cmd)
	return cmd
}

func (r *fleetRun) addJoinFlags(cmd *cobra.Command) {
	r.addSourceFlags(cmd)
	r.addConnectFlags(cmd)
	r.addClusterFlags(cmd)
	r.addPlayFlags(cmd)
	r.addOutputFlags(cmd)
	r.addTrustFlag(cmd)
	r.addNoWaitReadyFlag(cmd)
	flags := cmd.Flags()
	r.addNodeConfigFlag(cmd)
	flags.BoolVar(&r.options.Adopt, "adopt", false, "take over the kubelet config of nodes that another tool joined")
	flags.BoolVar(&r.options.Rejoin, "rejoin", false, "take over the name of a dead Node; with --limit, bring back a host that has left")
	r.addAbandonFlag(cmd)
	flags.IntVar(&r.options.MaxUnavailable, "max-unavailable", 1, "restart at most `N` working kubelets at a time")
	r.addIgnitionFlag(cmd)
	r.phases.addFlags(cmd)
}

// addNodeConfigFlag tells an empty value, which removes the settings, from no flag, which keeps them.
func (r *fleetRun) addNodeConfigFlag(cmd *cobra.Command) {
	cmd.Flags().Func("node-config", "add the kubelet settings in the ConfigMap `NAMESPACE/NAME`; '' removes them", func(name string) error {
		r.options.NodeConfig = &name
		_, _, err := manifests.SplitNodeConfig(name)
		return err
	})
}

func (r *fleetRun) join(ctx context.Context) error {
	if err := r.readJoinInputs(ctx); err != nil {
		return err
	}
	return r.converge(ctx)
}

// readJoinInputs reads and checks all that a join is given, and dials nothing.
func (r *fleetRun) readJoinInputs(ctx context.Context) (err error) {
	if r.options.MaxUnavailable < 1 {
		return errors.New("--max-unavailable must be at least 1")
	}
	r.options.Configure, r.options.BringBack = true, r.options.Rejoin && r.source.limited
	if r.targets, err = r.reading(io.TeeReader(r.stdin, &r.phases.stdinInventory)).readTargets(ctx); err != nil {
		return err
	}
	if err := r.loadPhases(ctx); err != nil {
		return err
	}
	return r.options.Ignition.Load(ctx)
}

func (r *fleetRun) converge(ctx context.Context) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	if r.phases.none() {
		return r.runPlaybook(ctx, "join.yaml", nil)
	}
	r.phases.needs = r.fleet.PrepareNeeds
	before, after := phase.New(ctx, r.phases.before, r.phases.options), phase.New(ctx, r.phases.after, r.phases.options)
	if err := r.runPlaybook(ctx, "join.yaml", r.fleet.NewPhases(r.targets.chosen, before, after, r.phases.programs)); err != nil {
		return err
	}
	before.AddToReport(r.report, phase.AfterInspection)
	after.AddToReport(r.report, phase.AtEnd)
	return nil
}
