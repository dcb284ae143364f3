package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// isMemberOf reports whether an etcd member is a listed host's, by its name or its address.
func isMemberOf(member observed.EtcdMember, host observed.Listed, all observed.Inventory) bool {
	addresses := slices.Concat(host.Spec.Identity(), host.Node.Addresses())
	if member.Name == "" { // one that never started is known only by its address
		addresses = append(addresses, host.Node.Record.Clone(host.Node.Name).Pinned...)
	} else if slices.ContainsFunc(all, func(other observed.Listed) bool { return other.Node.Name == member.Name }) {
		return member.Name == host.Node.Name
	}
	return slices.Contains(addresses, csr.Canonical(member.Address()))
}

// ownerOf returns the first of some hosts that an etcd member belongs to, or nil.
func ownerOf(member observed.EtcdMember, all observed.Inventory, among func(*nodespec.Spec) bool) *nodespec.Spec {
	for _, host := range all {
		if among(host.Spec) && isMemberOf(member, host, all) {
			return host.Spec
		}
	}
	return nil
}

// OwnMember returns a host's member of etcd, or nil. facts must have Inventory and Etcd, as for all in this file.
func OwnMember(want Spec, facts observed.Facts) *observed.EtcdMember {
	isWanted := func(spec *nodespec.Spec) bool { return spec == want.Spec }
	for _, member := range *facts.Etcd {
		here := facts.Host != nil && slices.Contains(facts.Host.Addresses, csr.Canonical(member.Address()))
		if here || ownerOf(member, *facts.Inventory, isWanted) != nil {
			return &member
		}
	}
	return nil
}

// ClearEtcd fails unless etcd is whole but for what an unfinished join left. It returns the learners to
// remove: one has no vote, under the Lease no run of ours is at work on it, and etcd admits one at a time.
func ClearEtcd(want Spec, facts observed.Facts) (learners []observed.EtcdMember, refusal *tasks.Failure) {
	if !facts.Cluster.StackedEtcd() { // its members are not ours to remove
		if trouble := troubleIn(*facts.Etcd); trouble != "" {
			refusal = failure.New(failure.EtcdStaleMember, "the external etcd is not whole: "+trouble,
				"mend that member, or remove it with etcdctl")
		}
		return nil, refusal
	}
	own := OwnMember(want, facts)
	for _, member := range *facts.Etcd {
		isOwn := own != nil && own.ID == member.ID
		owner := ownerOf(member, *facts.Inventory, func(spec *nodespec.Spec) bool {
			return spec.Role == nodespec.ControlPlane
		})
		switch {
		case isOwn && !facts.Host.KubeadmBegun.IsZero(): // undoing that join removes it
		case member.Learner && (isOwn || owner != nil):
			learners = append(learners, member)
		case isOwn:
			message := "this host has been wiped, but etcd still counts its member " + member.String()
			return nil, failure.New(failure.EtcdStaleMember, message, howToRemove(want, facts, member, want.Spec))
		case member.Trouble != "":
			message := fmt.Sprintf("etcd's member %s is not healthy: %s", member, member.Trouble)
			return nil, failure.New(failure.EtcdStaleMember, message, howToRemove(want, facts, member, owner))
		}
	}
	return learners, nil
}

func howToRemove(want Spec, facts observed.Facts, member observed.EtcdMember, owner *nodespec.Spec) string {
	if owner != nil {
		return fmt.Sprintf("unless it can be mended, remove it: %s; to join it anew after that: %s",
			want.commandFor(owner.Host.Name(), "leave --force"), want.commandFor(owner.Host.Name(), "join --rejoin"))
	}
	return fmt.Sprintf("unless it can be mended, remove it, on a healthy control-plane host: "+
		"etcdctl --cacert %[1]s/etcd/ca.crt --cert %[1]s/etcd/peer.crt --key %[1]s/etcd/peer.key member remove %[2]x",
		facts.Cluster.Layout().PKIDir, member.ID)
}

func troubleIn(members []observed.EtcdMember) string {
	for _, member := range members {
		if member.Trouble != "" {
			return fmt.Sprintf("member %s: %s", member, member.Trouble)
		}
	}
	return ""
}

// CheckQuorum fails unless etcd keeps its quorum without the members that go.
func CheckQuorum(want Spec, members []observed.EtcdMember, goes func(observed.EtcdMember) bool) *tasks.Failure {
	rest := slices.DeleteFunc(slices.Clone(members), goes)
	healthy, needed := observed.Quorum(rest)
	if healthy >= needed {
		return nil
	} else if len(rest) == 0 {
		return lastControlPlane()
	}
	lost := failure.New(failure.EtcdQuorum,
		fmt.Sprintf("etcd would lose its quorum: %d of the members that stay are healthy, and it needs %d", healthy,
			needed),
		"first mend the unhealthy member, or remove it: "+want.commandFor("HOST", "leave --force"))
	for _, member := range rest {
		if member.Trouble != "" {
			lost.Message += fmt.Sprintf("\nmember %s: %s", member, member.Trouble)
		}
	}
	return lost
}

// EtcdIsWhole is the last wait of a control-plane join. It returns nil once the new member is healthy, like the rest.
func EtcdIsWhole(want Spec, facts observed.Facts) *Obstacle {
	trouble := troubleIn(*facts.Etcd)
	if facts.Cluster.StackedEtcd() && OwnMember(want, facts) == nil {
		trouble = "it has no member for this host"
	}
	if trouble == "" {
		return nil
	}
	return obstacle(time.Minute, failure.EtcdStaleMember, "etcd is not whole after the join: "+trouble,
		"see: kubectl -n kube-system logs etcd-"+facts.Node.Name)
}
