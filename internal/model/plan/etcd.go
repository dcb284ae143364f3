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

// ownerOf returns the listed host that an etcd member belongs to, or nil. claimed is false if it is no
// unlisted node's either.
//
// kubeadm names a member after its node. But a name alone is not enough if the member is at another node's
// address, and an address alone is not if the name is another node's, or if several hosts have it.
func ownerOf(member observed.EtcdMember, all observed.Inventory) (owner *nodespec.Spec, claimed bool) {
	nodes := slices.Clone(all.Hosts)
	for _, node := range all.Unlisted {
		nodes = append(nodes, observed.Listed{Node: node})
	}
	at := slices.DeleteFunc(slices.Clone(nodes), func(host observed.Listed) bool { return !isAt(member, host) })
	named := slices.IndexFunc(nodes, func(host observed.Listed) bool {
		return member.Name != "" && host.Node.Name == member.Name
	})
	switch {
	case named >= 0 && (len(at) == 0 || isAt(member, nodes[named])):
		return nodes[named].Spec, true
	case named < 0 && len(at) == 1:
		return at[0].Spec, true
	}
	return nil, named >= 0 || len(at) > 0
}

func isAt(member observed.EtcdMember, host observed.Listed) bool {
	addresses := host.Node.Addresses()
	if host.Spec != nil {
		addresses = append(addresses, host.Spec.Identity()...)
	}
	if member.Name == "" { // one that never started is known only by its address
		addresses = append(addresses, host.Node.Record.Clone(host.Node.Name).Pinned...)
	}
	return slices.Contains(addresses, csr.Canonical(member.Address()))
}

// OwnMember returns a host's member of etcd, or nil. facts must have Inventory and Etcd, as for all in this file.
func OwnMember(want Spec, facts observed.Facts) (own *observed.EtcdMember) {
	for _, member := range *facts.Etcd {
		// The host's own word counts least: it may hold a floating address, or one that every VM behind NAT has.
		here := facts.Host != nil && slices.Contains(facts.Host.Addresses, csr.Canonical(member.Address()))
		switch owner, claimed := ownerOf(member, *facts.Inventory); {
		case owner == want.Spec, here && member.Name == facts.Node.Name:
			return &member
		case here && !claimed && own == nil:
			own = &member
		}
	}
	return own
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
		owner, _ := ownerOf(member, *facts.Inventory)
		if owner != nil && owner.Role != nodespec.ControlPlane {
			owner = nil
		}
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
