package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// Address is the one that a new node's kubelet will pick. It is empty where the kubelet is told one.
type Address struct {
	IP string
	// Listed says that the inventory puts the host there, so that it can't be another host's as well.
	Listed  bool
	Refusal *tasks.Failure
}

// ChosenAddress works that out as the kubelet does: an address of the host's that the node's name resolves
// to, else that of the interface of the default route. It refuses none, and a working Node's.
func ChosenAddress(d Decision, facts observed.Facts) (Address, Need) {
	if !d.Blank && len(facts.Node.IPs()) > 0 || d.Restart() == "" {
		return Address{}, nil
	}
	q := inquire(d.Want.Spec, facts)
	flags := newLaunch(known(q, q.Service, NeedService{}), d.Steps).flags
	if d.Ignited {
		flags = d.Want.Ignition.Flags
	}
	if told := flags["node-ip"]; csr.IsLoopback(told) {
		return conclude(q, Address{Refusal: needsNodeIP(d, "the kubelet's --node-ip is the loopback address "+told)})
	} else if told != "" || flags["cloud-provider"] != "" || csr.IsAddress(q.Node.Name) {
		return conclude(q, Address{})
	}
	found := known(q, q.Addressing, NeedAddressing{})
	own := slices.DeleteFunc(slices.Clone(found.Named), func(ip string) bool {
		return !slices.Contains(q.Host.Addresses, ip)
	})
	switch own = append(own, found.Routed...); {
	case !found.Known:
		return conclude(q, Address{})
	case len(own) == 0:
		named := "does not resolve"
		if len(found.Named) > 0 {
			named = "resolves to " + strings.Join(found.Named, ", ")
		}
		return conclude(q, Address{Refusal: needsNodeIP(d, fmt.Sprintf(
			"the kubelet would find no address for its Node: the host has no default route, and %s %s there",
			q.Node.Name, named))})
	}
	chosen := Address{IP: own[0]}
	chosen.Listed = chosen.IP == q.want.Address || slices.Contains(q.resolve(q.want.Address), chosen.IP)
	if !chosen.Listed {
		var others []string
		for _, node := range known(q, q.Reporters, NeedReporters{Address: chosen.IP}) {
			if node.Name != q.Node.Name && node.Ready() { // a dead Node's address may well have been given away
				others = append(others, node.Name)
			}
		}
		chosen.Refusal = SharedAddress(d, chosen.IP, others)
	}
	return conclude(q, chosen)
}

// SharedAddress refuses an address that other hosts have too, as guests behind one kind of NAT all do.
func SharedAddress(d Decision, address string, others []string) *tasks.Failure {
	if len(others) == 0 {
		return nil
	}
	return needsNodeIP(d, fmt.Sprintf("the kubelet of %s would give its Node the address %s, which is also that of %s",
		d.Want.Host.Name(), address, strings.Join(others, ", ")))
}

func needsNodeIP(d Decision, message string) *tasks.Failure {
	candidates := d.Seen.Host.Addresses
	if slices.Contains(candidates, d.Want.Address) {
		candidates = []string{d.Want.Address}
	}
	return failure.New(failure.InventoryInvalid, message,
		fmt.Sprintf("give the host the address at which the cluster reaches it (%s): node_ip: %s",
			d.Want.Where("node_ip"), strings.Join(candidates, " or ")))
}
