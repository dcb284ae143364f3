package plan

import (
	"net/netip"
	"slices"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// This file tells whether a Node is another machine than the host of its name, for a run that does
// not reach the host and so has only the inventory's word.

const elsewhereHint = "give this host another node_name; " +
	"or, if it is that machine, add that address as node_ip or to node_extra_sans"

// MayApprove fails if the Node is another machine that is alive. A dead one may be about to be replaced.
func MayApprove(want JoinSpec, facts observed.Facts) (*tasks.Failure, Need) {
	var refusal *tasks.Failure
	q := inquire(want.Spec, facts)
	switch {
	case !q.elsewhere():
	case q.answers() || q.beats():
		refusal = q.nameTaken(", and its kubelet is running", elsewhereHint)
	case !want.AbandonVolumes:
		refusal = q.checkVolumes(volumeQuestion{})
	}
	return conclude(q, refusal)
}

// MayMark fails if the Node is another machine, which is not to get this host's labels and taints.
func MayMark(want Spec, facts observed.Facts) (*tasks.Failure, Need) {
	q := inquire(want, facts)
	if q.Host == nil && q.elsewhere() {
		return conclude(q, q.nameTaken("", elsewhereHint))
	}
	return nil, q.need
}

func (q *inquiry) elsewhere() bool {
	want, record := q.want, q.Node.Record
	if !q.Node.Exists() || want.Bare || q.recordedHere() {
		return false
	}
	listed := slices.Clone(want.IPs)
	if !want.SharedAddress {
		listed = slices.Concat(listed, []string{want.Address}, q.resolve(want.Address))
	}
	// A host that is listed by its bare name says nothing of where it is, and so can't contradict a record.
	contradicted := record != nil && record.Address != "" && want.Address != csr.Canonical(want.Host.Name())
	return differ(listed, want.ExtraSANs, reportedBy(q.Node), contradicted)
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
