package node

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/roster"
	"github.com/installer/installer/tasks"
)

// This file tells whether a Node is another machine than the host of its name, for a run that does
// not connect to the host and so has only the inventory's word.

const elsewhereHint = "give this host another node_name; or, if it is that machine, add that address as node_ip or to node_extra_sans"

// checkNodeIsNotElsewhere fails for a live Node. A dead one may be about to be replaced.
func (m *member) checkNodeIsNotElsewhere(ctx context.Context, host tasks.Host) error {
	// --trust-node-addresses says that the inventory does not know them. Then only labels and taints are withheld.
	if m.TrustNodeAddresses || !m.isElsewhere(ctx, m.node) {
		return nil
	}
	if alive, err := m.isAlive(ctx, host, true); err != nil {
		return err
	} else if alive {
		return m.nameTaken(", and its kubelet is running", elsewhereHint)
	}
	return m.checkVolumesAreGivenUp(ctx, nil)
}

func (m *member) isElsewhere(ctx context.Context, node *corev1.Node) bool {
	if node == nil || m.spec.Bare || m.recordedHere(m.record) {
		return false
	}
	listed := slices.Clone(m.spec.IPs)
	if !m.spec.SharedAddress {
		listed = slices.Concat(listed, []string{m.spec.Address}, roster.Resolve(ctx, []string{m.spec.Address})[m.spec.Address])
	}
	// A host that is listed by its bare name says nothing of where it is, and so can't contradict a record.
	contradicted := m.record != nil && m.record.Address != "" && m.spec.Address != csr.Canonical(m.host())
	reported := slices.DeleteFunc(observed.Addresses(node), func(address string) bool { return address == node.Name })
	return differ(listed, m.spec.ExtraSANs, reported, contradicted)
}

// differ compares the names and addresses that are listed for a host, and its node_extra_sans, with
// those that a Node reports. contradicted says that the node's record has another address for it.
func differ(listed, extra, reported []string, contradicted bool) bool {
	if overlap(slices.Concat(listed, extra), reported) {
		return false
	}
	for _, text := range extra {
		network, _ := netip.ParsePrefix(text)
		within := func(text string) bool {
			address, _ := netip.ParseAddr(text)
			return network.Contains(address)
		}
		// A network stands in for an address that is not listed, as behind NAT; not for one that is.
		if !contradicted && slices.ContainsFunc(reported, within) && !slices.ContainsFunc(listed, within) {
			return false
		}
	}
	return contradicted || slices.ContainsFunc(listed, csr.IsAddress) && slices.ContainsFunc(reported, csr.IsAddress)
}
