package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/base/failure"
)

func init() { commands = append(commands, (*app).statusCommand) }

func (a *app) statusCommand() *cobra.Command {
	r := &fleetRun{app: a}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each node's health, certificates and pending CSRs",
		Long: `Show whether each node is Ready and serving, when its certificates expire, and its pending CSRs.
It reads only the API, and exits with 2 if a node is unhealthy. With no inventory it shows every Node.`,
		Example: `  installer status --inventory hosts.yaml
  installer status --quiet --metrics /var/lib/node_exporter/installer-status.prom`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return r.do(cmd.Context(), r.status) },
	}
	a.addSourceFlags(cmd)
	a.addClusterFlags(cmd)
	a.addConnectTimeoutFlag(cmd)
	a.addTimeoutFlag(cmd)
	a.addOutputFlags(cmd)
	cmd.Flags().StringSliceVar(&r.nodes, "node", nil, "the node `NAME`, alone or out of the inventory (repeatable)")
	return cmd
}

func (r *fleetRun) status(ctx context.Context) error {
	r.onlyLooks = true
	ctx, cancel := context.WithTimeout(ctx, r.play.timeout)
	defer cancel()
	if len(r.source.inventories)+len(r.nodes) == 0 {
		if err := r.chooseEveryNode(ctx); err != nil {
			return err
		}
	}
	if err := r.readTargets(ctx); err != nil {
		return err
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	r.report.Hosts = r.fleet.Status(ctx, r.targets.chosen)
	return nil
}

func (r *fleetRun) chooseEveryNode(ctx context.Context) (err error) {
	if err := r.connectToCluster(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, r.connect.timeout)
	defer cancel()
	if r.nodes, err = r.client.NodeNames(ctx); err != nil {
		return failure.From(err, failure.APIUnreachable)
	}
	if len(r.nodes) == 0 {
		return errors.New("the cluster has no Nodes")
	}
	return nil
}
