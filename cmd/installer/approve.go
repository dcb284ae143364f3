package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/csr"
	"github.com/installer/installer/internal/report"
)

func init() { commands = append(commands, (*app).approveCommand) }

func (a *app) approveCommand() *cobra.Command {
	r := &fleetRun{app: a, apiOnly: true}
	var rejoin, requireBoundToken bool
	cmd := &cobra.Command{
		Use:   "approve (--inventory FILE | --node NAME)",
		Short: "Approve the listed nodes' CSRs, with no SSH",
		Long: `Approve the client and serving CSRs of the listed nodes, and keep their labels and taints.

It waits for each node's CSRs. A missing client CSR is accepted if the Node is Ready, and a missing
serving CSR if the kubelet answers. A CSR that breaks a rule stays pending, and is reported.`,
		Example: `  installer approve --inventory hosts.yaml
  installer approve --node node1 --node node2 --check
  installer approve -i hosts.yaml --watch --require-bound-token`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case requireBoundToken:
				r.options.Shared = csr.SharedTurnedOff
			case rejoin:
				r.options.Shared = csr.SharedForNodesNotReady
			default:
				r.options.Shared = csr.SharedForNewNodes
			}
			return r.do(cmd.Context(), r.approve)
		},
	}
	a.addSourceFlags(cmd)
	a.addClusterFlags(cmd)
	a.addConnectTimeoutFlag(cmd)
	a.addPlayFlags(cmd)
	a.addOutputFlags(cmd)
	r.addTrustFlag(cmd)
	r.addNoWaitReadyFlag(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&r.nodes, "node", nil, "the node `NAME`, alone or out of the inventory (repeatable)")
	flags.BoolVar(&r.options.Forever, "watch", false, "keep approving until stopped")
	flags.BoolVar(&rejoin, "rejoin", false, "let a shared bootstrap credential have the name of a Node that is not Ready")
	flags.BoolVar(&requireBoundToken, "require-bound-token", false, "never approve for a shared bootstrap credential")
	return cmd
}

func (r *fleetRun) approve(ctx context.Context) error {
	if len(r.source.inventories)+len(r.nodes) == 0 {
		return errors.New("say whose CSRs to approve, with --inventory FILE or --node NAME")
	}
	if err := r.readTargets(ctx); err != nil {
		return err
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	if !r.options.Forever {
		return r.runPlaybook(ctx, "approve.yaml", true)
	}
	for _, spec := range r.targets.chosen {
		r.report.Hosts = append(r.report.Hosts, report.Host{Host: spec.Host.Name(), Status: report.OK})
	}
	r.fleet.Enlist(r.targets.chosen)
	return r.fleet.Watch(ctx, r.targets.chosen)
}
