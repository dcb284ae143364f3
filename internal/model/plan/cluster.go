package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// This file guards against the wrong kubeconfig. A blank host would join any cluster, so the inventory's
// other hosts have to say which one is meant.

// NeedsWitness reports whether nothing in the API shows that the inventory is this cluster's. A Node's
// name alone does not: every cluster has a node1.
func NeedsWitness(inventory observed.Inventory) bool {
	return len(inventory.Hosts) > 1 && !slices.ContainsFunc(inventory.Hosts, func(host observed.Listed) bool {
		spec, node := host.Spec, host.Node
		return spec.CAHash != "" || node.Record != nil && node.Record.Address == spec.Address ||
			overlap(append([]string{spec.Address}, spec.IPs...), reportedBy(node))
	})
}

// Witness is what one host shows of the inventory's cluster.
type Witness struct {
	Host string
	// Ours says that it is a node of this cluster, and Foreign that it is one of another.
	Ours, Foreign bool
}

// Testimony reads that from a host that has been inspected.
func Testimony(host string, facts observed.Facts) (Witness, Need) {
	if checkCluster(facts) != nil && !facts.Cluster.KnowsRootCAs {
		return Witness{}, NeedRootCAs{}
	}
	return Witness{host, facts.Host.Client.SignedBy(facts.Cluster.CACerts), checkCluster(facts) != nil}, nil
}

// WrongCluster refuses a blank host if other hosts are another cluster's, and none is this one's.
func WrongCluster(cluster *observed.Cluster, witnesses []Witness) *tasks.Failure {
	var foreign []string
	for _, witness := range witnesses {
		if witness.Ours {
			return nil
		} else if witness.Foreign {
			foreign = append(foreign, witness.Host)
		}
	}
	if slices.Sort(foreign); len(foreign) == 0 {
		return nil
	}
	return failure.New(failure.OtherCluster,
		fmt.Sprintf("the cluster at %s knows none of the inventory's hosts, and another cluster has %s",
			cluster.Server, strings.Join(foreign[:min(len(foreign), 3)], ", ")),
		"check --kubeconfig and --context; if this is the cluster that you mean, say so in the inventory: "+
			"cluster_ca_hash: "+cluster.CAHashes()[0])
}
