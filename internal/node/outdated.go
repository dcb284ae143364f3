package node

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// A kubelet that starts with no serving certificate, on a Node whose addresses it is about to
// replace, may ask for the old ones first. It then waits a quarter of an hour for that request, even
// if it is deleted, should that happen before the kubelet watches it. So it needs another restart.

// awaitPastOutdated is await, for a wait that such a request would hold up.
func (m *member) awaitPastOutdated(ctx context.Context, host tasks.Host, look look) (tasks.Plan, error) {
	var outdated *observed.CSR
	waited, err := m.await(ctx, host, func(ctx context.Context) (*obstacle, error) {
		if outdated = m.outdatedRequest(); outdated != nil {
			return nil, nil
		}
		return look(ctx)
	})
	if outdated == nil || err != nil {
		return waited, err
	}
	return plan(change("restart the kubelet: its serving CSR "+outdated.Name+" is for addresses that the Node had before", func(ctx context.Context, host tasks.Writer) error {
		// Left pending, it would be reported as refused for a day. A node itself may not delete it.
		err := m.client.DeleteCSR(ctx, outdated.Name)
		if err == nil || apierrors.IsForbidden(err) {
			err = m.startKubelet(ctx, host)
		}
		if err == nil {
			_, err = m.await(ctx, host, look)
		}
		return err
	}))
}

// outdatedRequest returns such a request, if the kubelet that this run started has made one.
func (m *member) outdatedRequest() *observed.CSR {
	if m.done.start == nil {
		return nil
	}
	for _, request := range m.view.CSRs(m.name) {
		if !m.done.start.follows(request) && m.isOutdated(request) && asksOnlyFor(request, observed.Addresses(m.node)) {
			return request
		}
	}
	return nil
}

// isOutdated reports whether a pending request of the kubelet's names something that its Node does not report.
func (m *member) isOutdated(request *observed.CSR) bool {
	node := m.view.Node(m.name)
	return request.Kind == csr.Serving && request.State == csr.Pending && request.FromNode() &&
		node != nil && !asksOnlyFor(request, observed.Addresses(node))
}

func asksOnlyFor(request *observed.CSR, addresses []string) bool {
	return !slices.ContainsFunc(request.SANs(), func(san string) bool { return !slices.Contains(addresses, san) })
}
