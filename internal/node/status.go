package node

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/report"
)

// observers bounds the kubelets that are asked at once; each that is off takes a few seconds.
const observers = 64

// Status reads each host's state through the API, and fails those that are unhealthy.
func (f *Fleet) Status(ctx context.Context, targets []*nodespec.Spec) []report.Host {
	hosts := make([]report.Host, len(targets))
	var group errgroup.Group
	group.SetLimit(observers)
	for i, spec := range targets {
		group.Go(func() error {
			hosts[i] = report.Host{Host: spec.Host.Name(), Status: report.OK}
			if err := f.members[spec.Host.Name()].status(ctx); err != nil {
				hosts[i].Status, hosts[i].Failure = report.Failed, report.NewFailure("read status", err)
			}
			return nil
		})
	}
	_ = group.Wait()
	return hosts
}

// ObserveRest reads the state of the hosts whose tasks did not get as far, for the metrics.
func (f *Fleet) ObserveRest(ctx context.Context, targets []*nodespec.Spec) {
	var group errgroup.Group
	group.SetLimit(observers)
	for _, spec := range targets {
		if m := f.members[spec.Host.Name()]; m.state == nil && m.name != "" && !f.view.Record(m.name).HasLeft() {
			group.Go(func() error { return m.observe(ctx) })
		}
	}
	_ = group.Wait() // the host has its outcome already
}

func (m *member) status(ctx context.Context) error {
	if m.name == "" { // nothing is granted here, so the Node's own word will do
		if nodes := m.view.Reporters(m.spec.Address); len(nodes) == 1 {
			m.name = nodes[0]
		} else {
			return m.unnamed()
		}
	}
	if m.view.Record(m.name).HasLeft() {
		m.warnIfBack(m.view.Node(m.name))
		m.hold = hold{reason: "removed by leave", skipped: true}
		return nil
	}
	if observed.IsCordoned(m.view.Node(m.name)) {
		m.summary = "cordoned"
	}
	return m.observe(ctx)
}

// observe fills in the member's state, and returns why the node is unhealthy, if it is.
func (m *member) observe(ctx context.Context) error {
	const hint = "run installer join, which repairs the node or says why it can't"
	node := m.view.Node(m.name)
	if node == nil {
		m.state = &report.NodeState{}
		return failure.New(failure.NodeNotReady, "there is no Node "+m.name, hint)
	}
	beat, err := m.client.Heartbeat(ctx, node)
	if err != nil {
		return err
	}
	fresh := beat.Fresh(m.client.Now())
	complaint, err := m.client.Healthz(ctx, m.name)
	if err != nil {
		return err
	}
	if !fresh && complaint == "" && observed.IsReady(node) { // it may be only the node's clock
		if fresh, err = m.heartbeatAdvances(ctx, node, beat); err != nil {
			return err
		}
	}
	state := &report.NodeState{Ready: fresh && observed.IsReady(node), Serving: complaint == ""}
	if m.state = state; state.Serving {
		state.ClientExpiry, state.ServingExpiry = m.client.CertificateExpiry(ctx, m.name)
	}
	switch expired := !state.ClientExpiry.IsZero() && !state.ClientExpiry.After(m.client.Now()); {
	case expired:
		return failure.New(failure.NodeNotReady, "the kubelet's client certificate has expired", hint)
	case !observed.IsReady(node):
		return failure.New(failure.NodeNotReady, m.notReady(node, certain).Message, hint)
	case !fresh:
		return failure.New(failure.NodeNotReady, fmt.Sprintf("Node %s says Ready, but its last heartbeat was at %s", m.name, beat.At.UTC().Format("15:04:05Z")), hint)
	case !state.Serving:
		return failure.New(failure.NotServing, m.notServing(complaint).Message, hint)
	case !state.ServingExpiry.IsZero() && !state.ServingExpiry.After(m.client.Now()):
		return failure.New(failure.NotServing, "the kubelet's serving certificate has expired", hint)
	}
	return nil
}
