package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/action/phase"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/prepare"
	"github.com/installer/installer/inventory"
	"github.com/installer/installer/playbooks"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks/builtin"
)

// phases is what runs on a host before it joins, and after.
type phases struct {
	pre, post []string
	prepare   bool
	from      string

	// stdinInventory is what `-i -` read, as a playbook with group_vars of its own needs it again.
	stdinInventory bytes.Buffer
	programs       *prepare.Source
	// needs says what --prepare must provide on a host.
	needs         func(host string) prepare.Needs
	before, after []phase.Playbook
	options       runner.Options
}

func (p *phases) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&p.pre, "pre", nil, "first run `PLAYBOOK` on the hosts that are about to join (repeatable)")
	flags.StringArrayVar(&p.post, "post", nil, "then run `PLAYBOOK` on the hosts that have just joined (repeatable)")
	flags.BoolVar(&p.prepare, "prepare", false, "make bare hosts ready to join: swap, kernel settings, containerd, kubelet and kubeadm")
	p.from = prepare.OfficialRelease
	flags.Func("prepare-from", "--prepare, with the kubelet and kubeadm from a mirror or a local directory: `URL|DIR` (default "+p.from+")", func(from string) error {
		p.from, p.prepare = from, true
		return nil
	})
}

func (p *phases) none() bool { return !p.prepare && len(p.pre)+len(p.post) == 0 }

// loadPhases reads their playbooks, and checks each against the targets.
func (r *fleetRun) loadPhases(ctx context.Context) (err error) {
	p := &r.phases
	if p.none() {
		return nil
	}
	if err := r.loadPhasePlaybooks(ctx); err != nil {
		return err
	}
	if p.options, err = r.hostOptions(ctx, r.targets.chosen); err != nil {
		return err
	}
	var nodes []string
	for _, spec := range r.targets.all {
		if spec.Role != nodespec.NoRole {
			nodes = append(nodes, spec.Host.Name())
		}
	}
	if err := phase.New(ctx, slices.Concat(p.before, p.after), p.options).Validate(nodes); err != nil {
		return failure.From(err, failure.InventoryInvalid)
	}
	return nil
}

// reading returns the app with another standard input.
func (a *app) reading(stdin io.Reader) *app {
	other := *a
	other.stdin = stdin
	return &other
}

// loadPhasePlaybooks reads every playbook, and reports the mistakes of all together.
func (r *fleetRun) loadPhasePlaybooks(ctx context.Context) (err error) {
	p := &r.phases
	var preErr, postErr error
	p.before, preErr = r.loadUsers(ctx, "pre", p.pre)
	p.after, postErr = r.loadUsers(ctx, "post", p.post)
	if err := errors.Join(preErr, postErr); err != nil {
		return failure.From(err, failure.PlaybookInvalid)
	}
	if !p.prepare {
		return nil
	}
	if p.programs, err = prepare.NewSource(p.from); err != nil {
		return fmt.Errorf("--prepare-from: %w", err)
	}
	modules := p.programs.Modules(func(host string) prepare.Needs { return p.needs(host) })
	book, err := runner.Load("prepare.yaml", runner.LoadOptions{
		FS: playbooks.FS, Modules: slices.Concat(builtin.Modules(), modules), VaultPasswords: r.targets.vaultPasswords,
	})
	if err != nil {
		return failure.From(err, failure.PlaybookInvalid)
	}
	p.before = append(p.before, phase.Playbook{Label: "prepare", Book: book, Inventory: r.targets.inventory})
	return nil
}

func (r *fleetRun) loadUsers(ctx context.Context, flag string, paths []string) (books []phase.Playbook, mistakes error) {
	for _, path := range paths {
		if path == "" { // as from an unset shell variable
			return nil, failure.New(failure.Usage, "--"+flag+" is empty; give it a playbook, or leave it out", "")
		}
		book, bookErr := r.loadPlaybook(path, r.targets.sources, node.Modules(r.openedFleet))
		inv, invErr := r.inventoryFor(ctx, filepath.Dir(path))
		books, mistakes = append(books, phase.Playbook{Label: flag + " " + path, Book: book, Inventory: inv}), errors.Join(mistakes, bookErr, invErr)
	}
	return books, mistakes
}

func (r *fleetRun) openedFleet(context.Context) (*node.Fleet, error) {
	if r.fleet == nil {
		return nil, errors.New("there is no cluster yet")
	}
	return r.fleet, nil
}

// inventoryFor adds the group_vars and host_vars beside a playbook, which only that playbook sees.
func (r *fleetRun) inventoryFor(ctx context.Context, dir string) (*inventory.Inventory, error) {
	for _, name := range []string{"group_vars", "host_vars"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			continue
		}
		s, err := r.reading(bytes.NewReader(r.phases.stdinInventory.Bytes())).readSources(ctx, dir)
		if err != nil {
			return nil, err
		}
		return s.inventory, nil
	}
	return r.targets.inventory, nil
}
