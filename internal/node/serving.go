package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// awaitServing waits until the kubelet answers through the API. Without SSH, a certificate issued
// in this run is enough, unless the kubelet has since asked for another that it will not get.
func (m *member) awaitServing(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	return m.awaitPastOutdated(ctx, host, func(ctx context.Context) (*obstacle, error) {
		if found, err := m.unfinishedApproval(); found != nil || err != nil {
			return found, err
		}
		if (m.machine == nil || m.Check) && m.issuedInThisRun(csr.Serving) && (m.stuck(csr.Serving) == nil || m.view.Node(m.name) == nil) {
			return nil, nil
		}
		complaint := "there is no Node"
		// Asking before the kubelet can have a certificate would only load the API server.
		if m.view.Node(m.name) != nil && (!m.work.blank || !m.wantsSignedServing(m.work) || m.machine.Serving.Exists || m.servingIssued()) {
			var err error
			if complaint, err = m.client.Healthz(ctx, m.name); err != nil {
				return nil, err
			}
		} else if m.work.blank {
			complaint = noCertificate
		}
		if m.done.serving = complaint == ""; m.done.serving {
			return nil, nil
		}
		if found := m.stuck(csr.Serving); found != nil {
			note(found.Failure, "the kubelet", complaint)
			return found, nil
		}
		if request := m.awaited(csr.Serving); (request == nil || m.done.start == nil) && (strings.Contains(complaint, noCertificate) || m.view.Node(m.name) == nil) {
			return m.noServingCSR(), nil
		}
		return m.notServing(complaint), nil
	})
}

// servingIssued counts every CSR of the node: the kubelet that an earlier run started may have been
// given a certificate after inspection, and left it to the one that this run started.
func (m *member) servingIssued() bool {
	return slices.ContainsFunc(m.view.CSRs(m.name), func(r *observed.CSR) bool { return r.Kind == csr.Serving && r.State == csr.Issued })
}

// noCertificate is how a kubelet that awaits its serving certificate ends a handshake.
const noCertificate = "tls: internal error"

func (m *member) noServingCSR() *obstacle {
	found := &obstacle{patience: 45 * time.Second, Failure: failure.New(failure.CSRMissing, "no serving CSR has come for "+m.name, "on the host, see: journalctl -u kubelet")}
	if m.machine == nil {
		found.patience, found.Hint = forever, "run installer join, which looks at the host and says why"
	}
	node := m.view.Node(m.name)
	if addresses := observed.Addresses(node); awaitsCloudProvider(node) && !slices.ContainsFunc(addresses, csr.IsAddress) {
		found.Message += ": its Node has no IP address, as the cloud provider has not initialised it"
		found.Hint, found.patience, found.key = cloudProviderHint, cloudProviderPatience, "cloud"
	}
	return found
}

func (m *member) notServing(complaint string) *obstacle {
	found := &obstacle{patience: 20 * time.Second, Failure: failure.New(failure.NotServing,
		fmt.Sprintf("the API server can't reach the kubelet of %s: %s", m.name, complaint),
		"open TCP port 10250 on the host to the control plane; if the Node reports an address that the control plane can't reach, set node_ip")}
	switch {
	case strings.Contains(complaint, "x509") && !m.work.managed:
		found.Hint = "the API server does not trust the kubelet's certificate; have it ask the cluster for one: " + m.command("join --adopt")
		found.patience, found.key = 5*time.Second, "x509"
	case strings.Contains(complaint, "x509"):
		found.Hint = "the API server does not trust the kubelet's certificate; leave serverTLSBootstrap on, and see that no later drop-in replaces the kubelet's command line"
	case m.machine == nil:
		found.patience, found.Hint = forever, "run installer join, which looks at the host and says why"
	}
	return found
}
