package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/internal/node/roster"
	"github.com/installer/installer/tasks"
)

// checkIsNotTheEndpoint refuses to remove the one host through which a node, or this run, reaches the API.
func (m *member) checkIsNotTheEndpoint(ctx context.Context, host tasks.Host) error {
	if m.machine == nil || !m.machine.APIServer {
		return nil
	}
	own, err := m.ownNames(ctx, host)
	if err != nil {
		return err
	}
	for _, endpoint := range []string{m.info.Kubeadm.ControlPlaneEndpoint, m.info.PublishedEndpoint} {
		if leadsOnlyTo(ctx, endpoint, own) {
			return failure.New(failure.TaskFailed, fmt.Sprintf("the cluster's endpoint, %s, is this host's own address: without it no node could reach the API", endpoint),
				"first move controlPlaneEndpoint, cluster-info and the kubelets to a load balancer or another host")
		}
	}
	seen := map[string]bool{}
	for _, spec := range m.Specs {
		if seen[spec.Endpoint] || spec.Role == nodespec.NoRole || slices.Contains(m.Leaving, spec) || m.view.Record(m.roster.Name(spec)).HasLeft() {
			continue
		}
		if seen[spec.Endpoint] = true; leadsOnlyTo(ctx, spec.Endpoint, own) {
			return failure.New(failure.TaskFailed, fmt.Sprintf("the cluster_endpoint of %s, %s, is this host's own address", spec.Host.Name(), spec.Endpoint),
				"first point it ("+spec.Where("cluster_endpoint")+") at a load balancer or another host, and run join")
		}
	}
	if leadsOnlyTo(ctx, m.client.Server(), own) {
		return failure.New(failure.TaskFailed, "the kubeconfig reaches the API through this very host", "point it at a control-plane host that stays")
	}
	return nil
}

// ownNames returns the names and addresses that go away with the host. The record's addresses are
// left out, as it may have pinned a floating one.
func (m *member) ownNames(ctx context.Context, host tasks.Host) ([]string, error) {
	fixed, err := machine.FixedAddresses(ctx, host)
	if err != nil {
		return nil, err
	}
	pinnedNames := slices.DeleteFunc(m.record.Clone(m.name).Pinned, csr.IsAddress)
	own := slices.Concat(m.spec.Identity(), fixed, pinnedNames, []string{m.machine.AdvertiseAddress})
	for _, addresses := range roster.Resolve(ctx, m.spec.Identity()) {
		own = append(own, slices.DeleteFunc(addresses, csr.IsLoopback)...)
	}
	return own, nil
}

// leadsOnlyTo reports whether an endpoint's host is one of own, or resolves to nothing else.
func leadsOnlyTo(ctx context.Context, endpoint string, own []string) bool {
	if endpoint == "" {
		return false
	}
	name := observed.HostOf(endpoint)
	if slices.Contains(own, name) {
		return true
	}
	addresses := roster.Resolve(ctx, []string{name})[name]
	return len(addresses) > 0 && !slices.ContainsFunc(addresses, func(address string) bool { return !slices.Contains(own, address) })
}
