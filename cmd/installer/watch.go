package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/report"
)

// watchRun is `approve --watch`. Each version of the inventory gets a fleet of its own, so nothing
// that was known under one is carried into the next.
type watchRun struct {
	*fleetRun
	lease, listen string

	// started is the client, once the inventory and the cluster have been read.
	started atomic.Pointer[kube.Client]
	// latest is the last inventory that loaded, and changed signals a newer one.
	latest  atomic.Pointer[targets]
	changed chan struct{}
}

func (w *watchRun) watch(ctx context.Context) error {
	if err := w.validate(); err != nil {
		return err
	}
	stopProbes, err := w.serveProbes()
	if err != nil {
		return err
	}
	defer stopProbes()
	follower := newFollower(w.fleetRun) // first, so that a change during the start is not missed
	if err := w.start(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	following.Go(func() { follower.follow(ctx, w.latest.Load(), w.offer) })

	if w.lease == "" {
		return w.approveAll(ctx)
	}
	w.closeFleet()
	w.logf("standing by for the Lease %s/%s", kube.Namespace, w.lease)
	return w.client.Lease(w.lease).Lead(ctx, func(leading context.Context) error {
		w.logf("holding the Lease %s/%s", kube.Namespace, w.lease)
		err := w.approveAll(leading)
		if ctx.Err() == nil && leading.Err() != nil {
			w.logf("lost the Lease; standing by")
		}
		w.closeFleet()
		return err
	})
}

func (w *watchRun) validate() error {
	switch {
	case w.lease == "":
	case len(validation.IsDNS1123Subdomain(w.lease)) > 0:
		return fmt.Errorf("--lease takes a name such as installer-approve, not %q", w.lease)
	case w.play.check:
		return errors.New("--check can't be given with --lease: it would keep the replicas that do approve from it")
	}
	return nil
}

// start finds whatever would keep this replica from approving, while it may yet be only a standby.
func (w *watchRun) start(ctx context.Context) error {
	if err := w.readTargets(ctx); err != nil {
		return err
	}
	if err := w.open(ctx); err != nil {
		return err
	}
	if !w.play.check {
		if err := w.client.CheckRights(ctx, kube.RightsToApprove); err != nil {
			return err
		}
	}
	for _, warning := range w.report.Warnings { // the report may be months away
		w.logf("warning: %s", warning)
	}
	w.changed = make(chan struct{}, 1)
	w.latest.Store(w.targets)
	w.started.Store(w.client)
	return nil
}

func (w *watchRun) offer(t *targets) {
	w.latest.Store(t)
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// approveAll approves for one inventory after another, until ctx ends or the API refuses us.
func (w *watchRun) approveAll(ctx context.Context) error {
	for w.fleet == nil {
		if err := w.takeUp(ctx, w.latest.Load()); ctx.Err() != nil {
			return nil
		} else if err != nil && !isOutage(err) {
			return err
		}
	}
	for ctx.Err() == nil {
		if err := w.approveUntilChanged(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *watchRun) approveUntilChanged(ctx context.Context) error {
	fleet, chosen := w.fleet, w.targets.chosen
	w.report.Hosts = []report.Host{}
	for _, spec := range chosen {
		w.report.Hosts = append(w.report.Hosts, report.Host{Host: spec.Host.Name(), Status: report.OK})
	}
	fleet.Enlist(chosen)
	w.logf("watching for CSRs; nodes listed: %d", len(chosen))

	watching, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- fleet.Watch(watching, chosen) }()
	for w.fleet == fleet {
		select {
		case err := <-ended:
			return err
		case <-w.changed:
		}
		next := w.latest.Load()
		if next == w.targets {
			continue
		}
		if err := w.takeUp(ctx, next); isOutage(err) {
			w.offer(w.latest.Load())
		} else if err != nil && ctx.Err() == nil {
			w.logf(keepsOldInventory, err)
		}
	}
	stop()
	return <-ended
}

// takeUp replaces the fleet with one for t, unless that fails to open.
func (w *watchRun) takeUp(ctx context.Context, t *targets) error {
	next := *w.fleetRun
	next.targets, next.nodes = t, nil // t is narrowed to --node already
	if err := next.open(ctx); err != nil {
		if isOutage(err) { // some causes, such as an untrusted certificate, fail at once
			time.Sleep(time.Second)
		}
		return err
	}
	w.closeFleet()
	w.fleet, w.targets = next.fleet, t
	return nil
}

// closeFleet ends the approvals.
func (w *watchRun) closeFleet() {
	if w.fleet != nil {
		w.fleet.Close()
		w.fleet.Describe(w.report)
		w.fleet = nil
	}
}

// isOutage reports whether the API could not be reached, which is worth another try.
func isOutage(err error) bool {
	return err != nil && failure.From(err, "").Code == failure.APIUnreachable
}

func (w *watchRun) logf(format string, args ...any) { w.display.Log("", fmt.Sprintf(format, args...)) }
