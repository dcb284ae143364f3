package main

import (
	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/action"
)

func init() { commands = append(commands, app.installCommand) }

func (a app) installCommand() *cobra.Command {
	install := &action.Install{}
	cmd := &cobra.Command{
		Use:   "install --inventory FILE",
		Short: "Create a cluster if there is none, then join",
		Long: `If every control-plane host of the inventory is reachable and blank, run kubeadm init on the first,
and write the administrator's kubeconfig. Then apply the manifests, and join every host.

A kubeconfig that has content is never replaced. On a cluster that exists, install is join.`,
		Example: `  installer install -i hosts.yaml --kubeconfig admin.conf --apply cni.yaml
  installer install -i hosts.yaml --kubeconfig admin.conf --pki-dir ./pki --check --diff`,
		Args: cobra.NoArgs,
		RunE: a.runs(install),
	}
	flags := cmd.Flags()
	a.addJoinFlags(cmd, &install.Join)
	flags.StringArrayVar(&install.Manifests, "apply", nil,
		"apply the manifests in `FILE`, such as a CNI's, before the other hosts join (repeatable)")
	flags.BoolVar(&install.ForceConflicts, "force-conflicts", false,
		"with --apply, take over fields that another manager has set")
	flags.StringVar(&install.PKIDir, "pki-dir", "",
		"create the cluster with the key pairs in `DIR`, named as kubeadm names them")
	return cmd
}
