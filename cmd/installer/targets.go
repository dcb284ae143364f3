package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/inventory"
)

// targets is the nodes that a command is to work on, within the whole inventory.
type targets struct {
	*sources
	all, chosen []*nodespec.Spec
}

// readTargets reads the inventory's nodes, and applies --limit.
func (a *app) readTargets(ctx context.Context) (*targets, error) {
	if len(a.source.inventories) == 0 {
		return nil, errors.New("name the inventory with --inventory FILE")
	}
	s, err := a.readSources(ctx)
	if err != nil {
		return nil, err
	}
	t := &targets{sources: s}
	if t.all, err = a.readSpecs(s); err != nil {
		return nil, err
	}
	hosts, err := a.limitHosts(s.inventory)
	if err != nil {
		return nil, err
	}
	t.choose(hosts)
	if len(t.chosen) == 0 {
		return nil, failure.New(failure.Usage, "no host matched that is a node", "list nodes in the group workers or control_plane, or set node_role")
	}
	return t, nil
}

// choose makes targets of those hosts that are nodes.
func (t *targets) choose(hosts []*inventory.Host) {
	matched := map[*inventory.Host]bool{}
	for _, host := range hosts {
		matched[host] = true
	}
	t.chosen = slices.DeleteFunc(slices.Clone(t.all), func(spec *nodespec.Spec) bool { return !matched[spec.Host] || spec.Role == nodespec.NoRole })
}

func (a *app) readSpecs(s *sources) ([]*nodespec.Spec, error) {
	vars := s.variables()
	vars.Warn = func(message string) { a.report.Warn(message) }
	specs, warnings, err := nodespec.Load(s.inventory, vars, s.extra)
	a.report.Warn(warnings...)
	if err != nil {
		return nil, failure.From(err, failure.InventoryInvalid)
	}
	return specs, nil
}

// namedTargets stands in for an inventory, with nothing but the nodes' names.
func (a *app) namedTargets(ctx context.Context, names []string) (*targets, error) {
	if a.source.limited {
		return nil, errors.New("--limit needs --inventory")
	}
	for i, name := range names {
		names[i] = strings.ToLower(strings.TrimSpace(name))
		if err := nodespec.CheckName(names[i]); err != nil {
			return nil, fmt.Errorf("--node: %w", err)
		}
	}
	inv, err := inventory.Load(ctx, []string{strings.Join(names, ",") + ","}, inventory.Options{})
	if err != nil {
		return nil, err
	}
	t := &targets{sources: &sources{inventory: inv}}
	for _, host := range inv.Hosts() {
		t.all = append(t.all, &nodespec.Spec{Host: host, Role: nodespec.Worker, Name: host.Name(), Address: host.Name(), Bare: true})
	}
	t.chosen = t.all
	return t, nil
}

// narrow keeps the targets that --node names.
func (t *targets) narrow(names []string, nameOf func(*nodespec.Spec) string) error {
	for _, name := range names {
		if !slices.ContainsFunc(t.chosen, func(spec *nodespec.Spec) bool { return isNamed(spec, nameOf(spec), name) }) {
			return fmt.Errorf("--node %s is not among the inventory's nodes; list it there, or leave out --inventory", name)
		}
	}
	t.keepNamed(names, nameOf)
	return nil
}

func (t *targets) keepNamed(names []string, nameOf func(*nodespec.Spec) string) {
	t.chosen = slices.DeleteFunc(slices.Clone(t.chosen), func(spec *nodespec.Spec) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return isNamed(spec, nameOf(spec), name) })
	})
}

func isNamed(spec *nodespec.Spec, nodeName, name string) bool {
	return strings.EqualFold(name, nodeName) || name == spec.Host.Name()
}

func hostsOf(specs []*nodespec.Spec) []*inventory.Host {
	var hosts []*inventory.Host
	for _, spec := range specs {
		hosts = append(hosts, spec.Host)
	}
	return hosts
}
