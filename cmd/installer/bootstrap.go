package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/action"
)

func init() { commands = append(commands, app.bootstrapCommand) }

func (a app) bootstrapCommand() *cobra.Command {
	bootstrap := &action.Bootstrap{}
	cmd := &cobra.Command{
		Use:   "bootstrap --kubeconfig FILE",
		Short: "On the host itself: join with nothing but a bootstrap kubeconfig",
		Long: `Make this machine a node, as root, with no SSH and no inventory. It obtains a client certificate, reads
the node config with it, starts the kubelet, and returns when that has its serving certificate.
Someone else approves the two CSRs: installer approve. On a healthy node it changes nothing.

-e takes these variables, which mean what they do in an inventory:
  ` + strings.Join(action.OwnVariables, ", "),
		Example: `  installer bootstrap --kubeconfig bootstrap.kubeconfig
  installer bootstrap --kubeconfig - --node node7 -e node_ip=10.0.0.27 <bootstrap.kubeconfig
  installer bootstrap --kubeconfig bootstrap.kubeconfig -e '{kubelet_config: {maxPods: 200}}'`,
		Args: cobra.NoArgs,
		RunE: a.runs(bootstrap),
	}
	flags := cmd.Flags()
	addCheckFlags(flags, &bootstrap.Play)
	addTimeoutFlag(flags, &bootstrap.Play.Timeout)
	addConnectTimeoutFlag(flags, &bootstrap.Play.ConnectTimeout)
	a.addOutputFlags(cmd)
	addNodeConfigFlag(flags, &bootstrap.NodeConfig)
	flags.StringVar(&bootstrap.Kubeconfig, "kubeconfig", "", "the bootstrap kubeconfig `FILE`, or - for standard input")
	flags.StringVar(&bootstrap.Node, "node", "", "the node's `NAME` (default the hostname)")
	flags.StringArrayVarP(&bootstrap.ExtraVars, "extra-vars", "e", nil,
		"set node `VARIABLES` as key=value, YAML, JSON or @file (repeatable)")
	return cmd
}
