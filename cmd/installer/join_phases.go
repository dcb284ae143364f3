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
	"time"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/failure"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/phase"
	"github.com/installer/installer/internal/prepare"
	"github.com/installer/installer/internal/recap"
	"github.com/installer/installer/inventory"
	"github.com/installer/installer/playbooks"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks/builtin"
)

// phaseFlags name what runs on a host before it joins, and after.
type phaseFlags struct {
	pre, post []string
	prepare   bool
	from      string
}

type phaseFlagsKey struct{}

// addPhaseFlags hands the flags to the command's work in its context.
func addPhaseFlags(cmd *cobra.Command) {
	var p phaseFlags
	flags := cmd.Flags()
	flags.StringArrayVar(&p.pre, "pre", nil, "first run `PLAYBOOK` on the hosts that are about to join (repeatable)")
	flags.StringArrayVar(&p.post, "post", nil, "then run `PLAYBOOK` on the hosts that have just joined (repeatable)")
	flags.BoolVar(&p.prepare, "prepare", false, "make bare hosts ready to join: swap, kernel settings, containerd, kubelet and kubeadm")
	flags.StringVar(&p.from, "prepare-from", prepare.OfficialRelease, "--prepare, with the kubelet and kubeadm from a mirror or a local directory: `URL|DIR`")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		p.prepare = p.prepare || flags.Changed("prepare-from") && !flags.Changed("prepare")
		cmd.SetContext(context.WithValue(cmd.Context(), phaseFlagsKey{}, p))
	}
}

func phaseFlagsIn(ctx context.Context) phaseFlags {
	flags, _ := ctx.Value(phaseFlagsKey{}).(phaseFlags)
	return flags
}

func (p phaseFlags) any() bool { return p.prepare || len(p.pre)+len(p.post) > 0 }

// phasedJoin is a join with --pre, --prepare or --post.
type phasedJoin struct {
	*fleetRun
	// stdinInventory is what `-i -` read, as a playbook with group_vars of its own needs it again.
	stdinInventory bytes.Buffer
	programs       *prepare.Source
	before, after  []phase.Playbook
}

func (r *fleetRun) joinInPhases(ctx context.Context, flags phaseFlags) (err error) {
	j := &phasedJoin{fleetRun: r}
	if r.targets, err = r.reading(io.TeeReader(r.stdin, &j.stdinInventory)).readTargets(ctx); err != nil {
		return err
	}
	if err := j.load(ctx, flags); err != nil {
		return err
	}
	options, err := r.runnerOptions(ctx, r.display.Pause)
	if err != nil {
		return err
	}
	options.Inventory, options.Hosts, options.Log = r.targets.inventory, r.targets.hosts(), r.logConnection
	options.Observe = r.display.Observe
	before, after := phase.New(ctx, j.before, options), phase.New(ctx, j.after, options)
	if err := errors.Join(before.Validate(), after.Validate()); err != nil {
		return failure.From(err, failure.InventoryInvalid)
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	if err := j.run(ctx, options, r.fleet.NewPhases(r.targets.chosen, before, after, j.programs)); err != nil {
		return err
	}
	before.AddToReport(r.report, phase.AfterInspection)
	after.AddToReport(r.report, phase.AtEnd)
	return nil
}

// reading returns the app with another standard input.
func (a *app) reading(stdin io.Reader) *app {
	other := *a
	other.stdin = stdin
	return &other
}

// load reads every playbook, and reports the mistakes of all together.
func (j *phasedJoin) load(ctx context.Context, flags phaseFlags) (err error) {
	var preErr, postErr error
	j.before, preErr = j.loadUsers(ctx, "pre", flags.pre)
	j.after, postErr = j.loadUsers(ctx, "post", flags.post)
	if err := errors.Join(preErr, postErr); err != nil {
		return failure.From(err, failure.PlaybookInvalid)
	}
	if !flags.prepare {
		return nil
	}
	if j.programs, err = prepare.NewSource(flags.from); err != nil {
		return fmt.Errorf("--prepare-from: %w", err)
	}
	modules := j.programs.Modules(func(host string) prepare.Needs { return j.fleet.PrepareNeeds(host) })
	book, err := runner.Load("prepare.yaml", runner.LoadOptions{
		FS: playbooks.FS, Modules: slices.Concat(builtin.Modules(), modules), VaultPasswords: j.targets.vaultPasswords,
	})
	if err != nil {
		return failure.From(err, failure.PlaybookInvalid)
	}
	j.before = append(j.before, phase.Playbook{Label: "prepare", Book: book, Inventory: j.targets.inventory})
	return nil
}

func (j *phasedJoin) loadUsers(ctx context.Context, flag string, paths []string) (books []phase.Playbook, mistakes error) {
	for _, path := range paths {
		if path == "" { // as from an unset shell variable
			return nil, failure.New(failure.Usage, "--"+flag+" is empty; give it a playbook, or leave it out", "")
		}
		book, bookErr := j.loadPlaybook(path, j.targets.sources, node.Modules(j.openedFleet))
		inv, invErr := j.inventoryFor(ctx, filepath.Dir(path))
		books, mistakes = append(books, phase.Playbook{Label: flag + " " + path, Book: book, Inventory: inv}), errors.Join(mistakes, bookErr, invErr)
	}
	return books, mistakes
}

func (j *phasedJoin) openedFleet(context.Context) (*node.Fleet, error) { return j.fleet, nil }

// inventoryFor adds the group_vars and host_vars beside a playbook, which only that playbook sees.
func (j *phasedJoin) inventoryFor(ctx context.Context, dir string) (*inventory.Inventory, error) {
	for _, name := range []string{"group_vars", "host_vars"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			continue
		}
		s, err := j.reading(bytes.NewReader(j.stdinInventory.Bytes())).readSources(ctx, dir)
		if err != nil {
			return nil, err
		}
		return s.inventory, nil
	}
	return j.targets.inventory, nil
}

// run is runPlaybook for join.yaml, with the phases fitted in.
func (j *phasedJoin) run(ctx context.Context, options runner.Options, phases *node.Phases) error {
	modules := phases.Extend(node.BuiltinModules(j.openedFleet))
	book, err := runner.Load("join.yaml", runner.LoadOptions{FS: playbooks.FS, Modules: modules, VaultPasswords: j.targets.vaultPasswords})
	if err != nil {
		return failure.From(err, failure.PlaybookInvalid)
	}
	options.Observe = func(event runner.Event) {
		switch event.Kind {
		case runner.PlayStarted:
			j.fleet.Enlist(j.targets.chosen)
		case runner.TaskFinished:
			if event.Result.Failure != nil {
				phases.Failed(event.Host)
			}
		case runner.HostFinished:
			j.fleet.Finished(event.Host)
			phases.Finished(event.Host)
		}
		j.display.Observe(event)
	}
	result, err := runner.Run(ctx, book, options)
	if err != nil {
		return failure.From(err, failure.InventoryInvalid)
	}
	recap.AddToReport(j.report, result)

	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	j.fleet.AwaitReviews(ctx)
	if j.output.metricsFile != "" {
		j.fleet.ObserveRest(ctx, j.targets.chosen)
	}
	return nil
}
