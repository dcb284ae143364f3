package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// checkControlPlaneCanSpare judges all the hosts that are to leave together, so that each refuses before
// any is touched. It returns this host's etcd member, if it has one.
func (q *inquiry) checkControlPlaneCanSpare(leaving []*nodespec.Spec) (*observed.EtcdMember, *tasks.Failure) {
	if refusal := CheckAPIServerStays(known(q, q.OtherAPIServer, NeedOtherAPIServer{})); refusal != nil {
		return nil, refusal
	}
	all := known(q, q.Inventory, NeedInventory{})
	if !q.Cluster.StackedEtcd() {
		return nil, q.checkIsNotTheEndpoint(all, leaving)
	}
	members := known(q, q.Etcd, NeedEtcd{})
	if q.need != nil {
		return nil, nil
	}
	own := OwnMember(q.want, q.Facts)
	goes := func(member observed.EtcdMember) bool {
		owner, _ := ownerOf(member, all)
		return own != nil && member.ID == own.ID || slices.Contains(leaving, owner)
	}
	if refusal := CheckQuorum(q.want, members, goes); refusal != nil {
		return nil, refusal
	}
	return own, q.checkIsNotTheEndpoint(all, leaving)
}

// CheckAPIServerStays fails unless one works on a host that is not leaving.
func CheckAPIServerStays(other observed.OtherAPIServer) *tasks.Failure {
	if other.Works {
		return nil
	}
	refusal := lastControlPlane()
	refusal.Message = strings.Join(append([]string{refusal.Message}, other.Troubles...), "\n")
	return refusal
}

func lastControlPlane() *tasks.Failure {
	return failure.New(failure.EtcdQuorum,
		"that would remove the last working control-plane host, and the cluster with it",
		"keep one out of --limit, or first join another")
}

// checkIsNotTheEndpoint refuses to remove the one host through which a node, or this run, reaches the API.
func (q *inquiry) checkIsNotTheEndpoint(all observed.Inventory, leaving []*nodespec.Spec) *tasks.Failure {
	if q.Host == nil || !q.Host.APIServer {
		return nil
	}
	own := q.ownNames()
	for _, endpoint := range []string{q.Cluster.Kubeadm.ControlPlaneEndpoint, q.Cluster.PublishedEndpoint} {
		if q.leadsOnlyTo(endpoint, own) {
			return failure.New(failure.TaskFailed,
				"the cluster's endpoint, "+endpoint+", is this host's own address: "+
					"without it no node could reach the API",
				"first move controlPlaneEndpoint, cluster-info and the kubelets to a load balancer or another host")
		}
	}
	for _, host := range all.Hosts {
		spec := host.Spec
		stays := spec.Role != nodespec.NoRole && !slices.Contains(leaving, spec) && !host.Node.Record.HasLeft()
		if stays && q.leadsOnlyTo(spec.Endpoint, own) {
			return failure.New(failure.TaskFailed,
				fmt.Sprintf("the cluster_endpoint of %s, %s, is this host's own address", spec.Host.Name(),
					spec.Endpoint),
				"first point it ("+spec.Where("cluster_endpoint")+") at a load balancer or another host, and run join")
		}
	}
	if q.leadsOnlyTo(q.Cluster.Server, own) {
		return failure.New(failure.TaskFailed, "the kubeconfig reaches the API through this very host",
			"point it at a control-plane host that stays")
	}
	return nil
}

// ownNames returns the names and addresses that go away with the host. The record's addresses are
// left out, as it may have pinned a floating one.
func (q *inquiry) ownNames() []string {
	return slices.Concat(
		q.want.Identity(), known(q, q.FixedAddresses, NeedFixedAddresses{}), []string{q.Host.AdvertiseAddress},
		slices.DeleteFunc(q.Node.Record.Clone(q.Node.Name).Pinned, csr.IsAddress),
		slices.DeleteFunc(q.resolve(q.want.Identity()...), csr.IsLoopback))
}

// leadsOnlyTo reports whether an endpoint's host is one of own, or resolves to nothing else.
func (q *inquiry) leadsOnlyTo(endpoint string, own []string) bool {
	if endpoint == "" {
		return false
	}
	name := observed.HostOf(endpoint)
	if slices.Contains(own, name) {
		return true
	}
	addresses := q.resolve(name)
	return len(addresses) > 0 &&
		!slices.ContainsFunc(addresses, func(address string) bool { return !slices.Contains(own, address) })
}
