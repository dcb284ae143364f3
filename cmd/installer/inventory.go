package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/action"
)

func init() { commands = append(commands, app.inventoryCommand) }

func (a app) inventoryCommand() *cobra.Command {
	inventory := &action.Inventory{Group: "all"}
	cmd := &cobra.Command{
		Use:   "inventory [GROUP]",
		Short: "Check an inventory and show its hosts, groups and variables",
		Long: `Check an inventory and show its hosts, groups and variables, without connecting to anything.
Templates are not evaluated, and !vault values stay encrypted; so the values of node
variables, such as node_taints, are left for join --check or status to judge.`,
		Example: `  installer inventory -i hosts.yaml --graph
  installer inventory -i hosts.yaml --list-hosts --limit 'workers:!gpu'
  installer inventory -i hosts.yaml --host node1`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if inventory.List || inventory.ListHosts || inventory.Host != "" {
					return errors.New(
						"only --graph takes a group; choose hosts with --limit, and name the inventory with -i")
				}
				inventory.Group = args[0]
			}
			return inventory.Run(cmd.Context(), a.Session)
		},
	}
	flags := cmd.Flags()
	addSourceFlags(flags, &inventory.Source)
	flags.BoolVar(&inventory.List, "list", false, "print groups and variables as the JSON of ansible-inventory --list")
	flags.BoolVar(&inventory.ListHosts, "list-hosts", false, "print one host a line")
	flags.Bool("graph", false, "draw the groups and hosts, all or those under GROUP (the default)")
	flags.StringVar(&inventory.Host, "host", "", "print the variables of the host `NAME` as JSON")
	flags.StringArrayVar(&inventory.PlaybookDirs, "playbook-dir", nil,
		"also read group_vars and host_vars in `DIR`, as a playbook there would")
	cmd.MarkFlagsMutuallyExclusive("list", "list-hosts", "graph", "host")
	return cmd
}
