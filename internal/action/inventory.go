package action

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/installer/installer/internal/action/listing"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/inventory"
)

// Inventory checks an inventory, and shows it: as a graph of Group, unless another view is asked for.
type Inventory struct {
	Source          Source
	List, ListHosts bool
	Host, Group     string
	PlaybookDirs    []string
}

func (i Inventory) Run(ctx context.Context, s *Session) error {
	r, err := s.newReader(i.Source)
	if err != nil {
		return err
	}
	r.lenient, r.onlyLooks = true, true
	if err := r.defaultInventory(); err != nil {
		return err
	}
	if dir := r.settings.PlaybookDir; dir != "" && len(i.PlaybookDirs) == 0 {
		i.PlaybookDirs = []string{dir}
	}
	for _, dir := range i.PlaybookDirs {
		if _, err := os.ReadDir(dir); err != nil {
			return fmt.Errorf("--playbook-dir: %w", err)
		}
	}
	in, err := r.read(ctx, i.PlaybookDirs...)
	if err != nil {
		return err
	}
	hosts, err := r.limit(in.inventory)
	if err != nil {
		return err
	}
	return i.print(s.Stdout, in.inventory, hosts, in.extra)
}

func (i Inventory) print(out io.Writer, inv *inventory.Inventory, hosts []*inventory.Host, extra *value.Map) error {
	switch {
	case i.List:
		return listing.JSON(out, inv, hosts, extra)
	case i.ListHosts:
		return listing.Names(out, hosts)
	case i.Host != "" && inv.Host(i.Host) != nil:
		return listing.HostJSON(out, inv, inv.Host(i.Host), extra)
	case i.Host != "":
		var names []string
		for _, h := range inv.Hosts() {
			names = append(names, h.Name())
		}
		return fmt.Errorf("the inventory has no host %q%s", i.Host, base.DidYouMean(i.Host, names))
	case !slices.Contains(inv.Groups(), i.Group):
		return fmt.Errorf("the inventory has no group %q%s", i.Group, base.DidYouMean(i.Group, inv.Groups()))
	}
	return listing.Graph(out, inv, i.Group, hosts)
}
