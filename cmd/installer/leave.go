package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

func init() { commands = append(commands, (*app).leaveCommand) }

func (a *app) leaveCommand() *cobra.Command {
	r := &fleetRun{app: a}
	var yes bool
	cmd := &cobra.Command{
		Use:   "leave --inventory FILE --limit HOSTS",
		Short: "Drain, clean and remove nodes",
		Long: `Remove the hosts that --limit names from the cluster: cordon and drain each, stop its kubelet and
containers, remove its credentials and the kubelet's files, and delete its Node. Nothing is deleted
through a mount. Later runs of join skip the host, until: installer join --rejoin --limit HOST -i FILE.

If a pod or its data would be lost, nothing is changed. Each kind of loss has a flag that allows it.`,
		Example: `  installer leave -i hosts.yaml --limit node3 --check
  installer leave -i hosts.yaml --limit node3 --yes
  installer leave -i hosts.yaml --limit node4 --force --connect-timeout 10s   # a host that is gone`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return r.do(cmd.Context(), func(ctx context.Context) error { return r.leave(ctx, !yes && !a.play.check) })
		},
	}
	a.addSourceFlags(cmd)
	a.addConnectFlags(cmd)
	a.addClusterFlags(cmd)
	a.addPlayFlags(cmd)
	a.addOutputFlags(cmd)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	cmd.Flags().BoolVar(&r.options.Force, "force", false, "remove the Node of a host that is dead")
	consent := &r.options.Consent
	cmd.Flags().BoolVar(&consent.EmptyDirData, "delete-emptydir-data", false, "evict pods even though their emptyDir data is lost")
	cmd.Flags().BoolVar(&consent.UnmanagedPods, "delete-unmanaged-pods", false, "evict pods that no controller will replace")
	r.addAbandonFlag(cmd)
	return cmd
}

func (r *fleetRun) leave(ctx context.Context, ask bool) error {
	if !r.source.limited {
		return errors.New("name the hosts to remove, with --limit")
	}
	if ask && !r.interactive() {
		return errors.New("there is no terminal to ask on, so leave needs --yes")
	}
	if err := r.readTargets(ctx); err != nil {
		return err
	}
	r.options.Leaving = r.targets.chosen
	if err := r.open(ctx); err != nil {
		return err
	}
	if ask {
		if err := r.confirmLeave(ctx); err != nil {
			return err
		}
	}
	return r.runPlaybook(ctx, "leave.yaml", nil)
}

func (r *fleetRun) confirmLeave(ctx context.Context) error {
	question := "These hosts will be drained, cleaned and removed from " + r.client.Server() + ":\n"
	for _, spec := range r.targets.chosen {
		question += "  " + spec.Host.Name() + "\n"
	}
	answer, err := r.askLine(ctx, question+"Remove them? [y/N] ")
	if answer = strings.ToLower(strings.TrimSpace(answer)); err != nil || answer != "y" && answer != "yes" {
		return errors.New("not confirmed; nothing was changed")
	}
	return nil
}
