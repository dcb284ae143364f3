package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/model/csr"
)

func init() { commands = append(commands, (*app).approveCommand) }

func (a *app) approveCommand() *cobra.Command {
	r := &fleetRun{app: a, apiOnly: true}
	w := &watchRun{fleetRun: r}
	var rejoin, requireBoundToken bool
	cmd := &cobra.Command{
		Use:   "approve (--inventory FILE | --node NAME)",
		Short: "Approve the listed nodes' CSRs, with no SSH",
		Long: `Approve the client and serving CSRs of the listed nodes, and keep their labels and taints.

It waits for each node's CSRs. A missing client CSR is accepted if the Node is Ready, and a missing
serving CSR if the kubelet answers. A CSR that breaks a rule stays pending, and is reported.

With --watch it keeps going, and follows changes to the inventory. One that does not load leaves the
last that did in force. Replicas that share a --lease take turns: one approves, the others stand by.`,
		Example: `  installer approve --inventory hosts.yaml
  installer approve --node node1 --node node2 --check
  installer approve -i hosts.yaml --watch --require-bound-token
  installer approve -i hosts.yaml --watch --lease installer-approve --listen :8080`,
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
			switch {
			case len(r.source.inventories)+len(r.nodes) == 0:
				return errors.New("say whose CSRs to approve, with --inventory FILE or --node NAME")
			case r.options.Forever:
				return r.do(cmd.Context(), w.watch)
			case w.lease != "" || w.listen != "":
				return errors.New("--lease and --listen are for --watch")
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
	r.addAbandonFlag(cmd)
	r.addNoWaitReadyFlag(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&r.nodes, "node", nil, "the node `NAME`, alone or out of the inventory (repeatable)")
	flags.BoolVar(&r.options.Forever, "watch", false, "keep approving until stopped")
	flags.StringVar(&w.lease, "lease", "", "with --watch, approve only while holding the Lease kube-system/`NAME`")
	flags.StringVar(&w.listen, "listen", "", "with --watch, answer /healthz and /readyz over HTTP at `ADDR`, such as :8080")
	flags.BoolVar(&rejoin, "rejoin", false, "let a shared bootstrap credential have the name of a Node that is not Ready")
	flags.BoolVar(&requireBoundToken, "require-bound-token", false, "never approve for a shared bootstrap credential")
	return cmd
}

func (r *fleetRun) approve(ctx context.Context) error {
	if err := r.readTargets(ctx); err != nil {
		return err
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	return r.runPlaybook(ctx, "approve.yaml", nil)
}
