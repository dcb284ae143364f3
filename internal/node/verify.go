package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/tasks"
)

// awaitCertificates checks the certificates on the host. The API's word is not enough: Ready lags,
// and a stock API server says "ok" of a kubelet with any certificate at all.
func (m *member) awaitCertificates(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	state, reread := m.machine, m.done.start != nil
	return m.await(ctx, host, func(ctx context.Context) (found *obstacle, err error) {
		if found, err := m.unfinishedApproval(); found != nil || err != nil {
			return found, err
		}
		if reread || m.issuedInThisRun(csr.Client) || m.issuedInThisRun(csr.Serving) {
			if state, err = machine.Inspect(ctx, host); err != nil {
				return nil, err
			}
			if err := m.checkUnit(ctx, host, state.Kubelet); err != nil {
				return nil, err
			}
		}
		reread = true
		if found = m.faultyCertificate(state); found == nil {
			m.done.verified = true
			m.state = &report.NodeState{
				Ready: observed.IsReady(m.view.Node(m.name)), Serving: m.done.serving,
				ClientExpiry: state.Client.Expiry(), ServingExpiry: m.servingCertificate(state).Expiry(),
			}
		}
		return found, nil
	})
}

func (m *member) servingCertificate(state *observed.Host) observed.Certificate {
	if m.wantsSignedServing(m.work) {
		return state.Serving
	}
	return state.SelfSigned
}

func (m *member) faultyCertificate(state *observed.Host) *obstacle {
	now, serving := m.client.Now(), m.servingCertificate(state)
	kind, fault := csr.Serving, ""
	switch lacks := serving.Lacks(observed.Addresses(m.view.Node(m.name))); {
	case !state.Client.ValidAt(now):
		kind, fault = csr.Client, "is missing or has expired"
	case m.unfitClient(state, m.work):
		kind, fault = csr.Client, "is not this node's, or not signed by the cluster's CA"
	case !m.wantsSignedServing(m.work):
		if serving.Readable() && !serving.ValidAt(now) {
			m.warnf("%s serves a self-signed certificate that has expired; to have the cluster sign one: %s", m.host(), m.command("join --adopt"))
		}
	case !serving.ValidAt(now):
		fault = "is missing or has expired"
	case !m.work.managed:
	case !serving.SignedBy(m.info.CACerts):
		fault = "is not signed by the cluster's CA"
	case len(lacks) > 0:
		fault = "does not cover " + strings.Join(lacks, ", ")
	}
	if fault == "" {
		return nil
	}
	fault = fmt.Sprintf("the %s certificate on the host %s", kind, fault)
	if found := m.stuck(kind); found != nil {
		note(found.Failure, "certificate", fault)
		return found
	}
	return &obstacle{patience: 30 * time.Second, Failure: failure.New(failure.NotServing, fault,
		"run again; if that does not mend it, see that no later drop-in replaces the kubelet's command line: systemctl cat kubelet")}
}
