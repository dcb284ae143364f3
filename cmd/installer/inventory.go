package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/action/listing"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/inventory"
)

func init() { commands = append(commands, (*app).inventoryCommand) }

// inventoryView is what the inventory command was asked to show.
type inventoryView struct {
	list, listHosts, graph bool
	host, group            string
	playbookDirs           []string
}

func (a *app) inventoryCommand() *cobra.Command {
	view := inventoryView{group: "all"}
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
				if view.list || view.listHosts || view.host != "" {
					return errors.New("only --graph takes a group; choose hosts with --limit, and name the inventory with -i")
				}
				view.group = args[0]
			}
			if dir := a.ansible.inventory.PlaybookDir; dir != "" && len(view.playbookDirs) == 0 {
				view.playbookDirs = []string{dir}
			}
			for _, dir := range view.playbookDirs {
				if _, err := os.ReadDir(dir); err != nil {
					return fmt.Errorf("--playbook-dir: %w", err)
				}
			}
			return a.showInventory(cmd.Context(), view)
		},
	}
	a.addSourceFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&view.list, "list", false, "print groups and variables as the JSON of ansible-inventory --list")
	flags.BoolVar(&view.listHosts, "list-hosts", false, "print one host a line")
	flags.BoolVar(&view.graph, "graph", false, "draw the groups and hosts, all or those under GROUP (the default)")
	flags.StringVar(&view.host, "host", "", "print the variables of the host `NAME` as JSON")
	flags.StringArrayVar(&view.playbookDirs, "playbook-dir", nil, "also read group_vars and host_vars in `DIR`, as a playbook there would")
	cmd.MarkFlagsMutuallyExclusive("list", "list-hosts", "graph", "host")
	return cmd
}

func (a *app) showInventory(ctx context.Context, view inventoryView) error {
	s, err := a.readSources(ctx, view.playbookDirs...)
	if err != nil {
		return err
	}
	a.onlyLooks = true
	hosts, err := a.limitHosts(s.inventory)
	if err != nil {
		return err
	}
	return a.printInventory(view, s.inventory, hosts, s.extra)
}

func (a *app) printInventory(view inventoryView, inv *inventory.Inventory, hosts []*inventory.Host, extra *value.Map) error {
	switch {
	case view.list:
		return listing.JSON(a.stdout, inv, hosts, extra)
	case view.listHosts:
		return listing.Names(a.stdout, hosts)
	case view.host != "" && inv.Host(view.host) != nil:
		return listing.HostJSON(a.stdout, inv, inv.Host(view.host), extra)
	case view.host != "":
		var names []string
		for _, h := range inv.Hosts() {
			names = append(names, h.Name())
		}
		return fmt.Errorf("the inventory has no host %q%s", view.host, base.DidYouMean(view.host, names))
	case !slices.Contains(inv.Groups(), view.group):
		return fmt.Errorf("the inventory has no group %q%s", view.group, base.DidYouMean(view.group, inv.Groups()))
	}
	return listing.Graph(a.stdout, inv, view.group, hosts)
}
