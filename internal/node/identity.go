package node

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/cluster"
	"github.com/installer/installer/internal/csr"
	"github.com/installer/installer/internal/failure"
	"github.com/installer/installer/internal/machine"
	"github.com/installer/installer/internal/nodeconfig"
	"github.com/installer/installer/internal/roster"
	"github.com/installer/installer/tasks"
)

// learnCAs reads the CAs that a cluster has beside those that it publishes, as while one is being
// replaced. A node that shows no trace of any other is spared the request.
func (m *member) learnCAs(ctx context.Context) (err error) {
	state := m.machine
	if state.Client.SignedBy(m.info.CACerts) && (!state.Serving.Exists || state.Serving.SignedBy(m.info.CACerts)) &&
		bytes.Equal(state.Files[nodeconfig.CAPath].Content, m.info.CA) && m.info.Trusts(state.Kubeconfig.CA) {
		return nil
	}
	whole, err := m.wholeInfo.Get(ctx, func() (*cluster.Info, error) { return m.client.WithRootCAs(ctx, m.Fleet.info) })
	if err == nil {
		m.info = whole
	}
	return err
}

// checkCluster fails for a machine that belongs to another cluster. The best evidence decides, so
// that one file edited by hand does not make a stranger of our own node.
func (m *member) checkCluster() error {
	state, ours := m.machine, m.info.CACerts
	fileCA := machine.Certificates(state.Files[nodeconfig.CAPath].Content)
	var evidence string
	switch {
	case state.Client.SignedBy(ours):
	case len(state.Kubeconfig.CA) > 0:
		if !machine.ShareKey(state.Kubeconfig.CA, ours) {
			evidence = "its kubelet trusts another cluster's CA, at " + state.Kubeconfig.Server
		}
	case state.Client.Readable():
		evidence = "another cluster's CA signed its kubelet's certificate"
	case len(state.Bootstrap.CA) > 0:
		if !machine.ShareKey(state.Bootstrap.CA, ours) {
			evidence = "it is part-way through joining another cluster, at " + state.Bootstrap.Server
		}
	case len(fileCA) > 0 && !machine.ShareKey(fileCA, ours):
		evidence = nodeconfig.CAPath + " is another cluster's"
	}
	if evidence == "" {
		return nil
	}
	m.approver.Unlist(m.name)
	return failure.New(failure.OtherCluster, "the host belongs to another cluster: "+evidence,
		"check --kubeconfig and the inventory; to move the host here, first run `installer leave` against its own cluster, or `kubeadm reset` on it")
}

// chooseName prefers the name that the kubelet has joined under. But that is the host's own word,
// and a name brings a token: so it must be borne out, and can't replace one that a record gives the host.
func (m *member) chooseName(ctx context.Context) (string, error) {
	state := m.machine
	joinedAs, record := state.Client.Node(), m.view.Record(m.name)
	switch node := m.view.Node(joinedAs); {
	case joinedAs == "":
	case joinedAs == m.name, node != nil && m.listedAtNodesAddress(ctx, node):
		return joinedAs, nil
	case !state.Client.SignedBy(m.info.CACerts): // it counts as damaged
	case m.recordedHere(record) && !record.Left:
		return "", failure.New(failure.NameTaken, fmt.Sprintf("the host's record names it %s, but its kubelet has the certificate of %s", m.name, joinedAs),
			"check its address in the inventory; if it was renamed on purpose: kubectl -n "+cluster.Namespace+" delete configmap "+cluster.RecordName(m.name))
	default:
		return joinedAs, nil
	}
	if (state.Kubeconfig.Exists || state.Client.Exists) && m.node != nil { // it has lost its certificate, not its name
		return m.name, nil
	}
	return cmp.Or(m.spec.Name, m.name, state.Hostname), nil
}

// checkNameIsItsOwn fails if the node's name belongs to another machine.
func (m *member) checkNameIsItsOwn(ctx context.Context, host tasks.Host) error {
	if m.node == nil {
		return nil
	}
	state := m.machine
	// What a host says of itself counts only towards the name that the inventory gives it.
	entitled := m.name == m.spec.Name || m.recordedHere(m.record)
	sameID := state.MachineID != "" && state.MachineID == m.node.Status.NodeInfo.MachineID
	holdsName := state.Client.Node() == m.name
	here := entitled && overlap(state.Addresses, m.nodeIPs()) || m.listedAtNodesAddress(ctx, m.node)
	if here && (state.Kubelet.Running() || holdsName) || holdsName && sameID && (entitled || m.record == nil) && state.Kubelet.Running() && state.Client.ValidAt(m.client.Now()) {
		return nil
	}
	// A run that did not finish has settled this, and started the very kubelet that would now answer.
	if state.Unverified && state.Kubelet.Running() && m.recordedHere(m.record) {
		return nil
	}
	belongs := here || m.recordedHere(m.record) || entitled && holdsName && (sameID || state.Client.ValidAt(m.client.Now()))
	if !belongs && !m.Rejoin {
		return m.nameTaken("", "give this host another node_name; or, if that machine is gone for good: "+m.command("join --rejoin"))
	}
	alive, err := m.isAlive(ctx, host, !here)
	if err != nil || !alive {
		return err
	}
	return m.nameTaken(", and its kubelet is running", "give this host another node_name, or first stop the kubelet on that machine")
}

// checkNodeIsNotElsewhere is checkNameIsItsOwn for a run that does not connect to the host, and so has
// only the inventory's word. A dead Node may be about to be replaced, so its CSRs are still reviewed.
func (m *member) checkNodeIsNotElsewhere(ctx context.Context, host tasks.Host) error {
	// --trust-node-addresses says that the inventory does not know them. Then only labels and taints are withheld.
	if m.TrustNodeAddresses || !m.isElsewhere(ctx, m.node) {
		return nil
	}
	alive, err := m.isAlive(ctx, host, true)
	if err != nil || !alive {
		return err
	}
	m.approver.Unlist(m.name)
	m.hold = hold{reason: "its name is another machine's"}
	return m.nameTaken(", and its kubelet is running", elsewhereHint)
}

const elsewhereHint = "give this host another node_name; or, if it is that machine, add that address as node_ip or to node_extra_sans"

// isElsewhere reports whether the inventory and a Node both give addresses, and none in common.
func (m *member) isElsewhere(ctx context.Context, node *corev1.Node) bool {
	if node == nil || m.spec.Bare || m.recordedHere(m.record) {
		return false
	}
	reported := cluster.Addresses(node)
	if !slices.ContainsFunc(reported, csr.IsAddress) || m.listedAtNodesAddress(ctx, node) || slices.ContainsFunc(reported, m.claimsAddress) {
		return false
	}
	return len(m.spec.IPs) > 0 || !m.spec.SharedAddress &&
		(csr.IsAddress(m.spec.Address) || len(roster.Resolve(ctx, []string{m.spec.Address})[m.spec.Address]) > 0)
}

// claimsAddress reports whether node_extra_sans has an address, or a network that holds it.
func (m *member) claimsAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && slices.ContainsFunc(m.spec.ExtraSANs, func(claimed string) bool {
		network, _ := netip.ParsePrefix(claimed)
		return claimed == text || network.Contains(address)
	})
}

func (m *member) nameTaken(detail, hint string) error {
	where := cmp.Or(strings.Join(m.nodeIPs(), ", "), "an unknown address")
	taken := failure.New(failure.NameTaken, fmt.Sprintf("Node %s is another machine, at %s%s", m.name, where, detail), hint)
	addresses := append([]string{m.spec.Address}, m.spec.IPs...)
	if m.machine != nil {
		addresses = m.machine.Addresses
	}
	taken.Evidence = map[string]string{"this host's addresses": strings.Join(addresses, ", ")}
	return taken
}

func (m *member) nodeIPs() []string {
	return slices.DeleteFunc(cluster.Addresses(m.node), func(address string) bool { return !csr.IsAddress(address) })
}

// isAlive reports whether a kubelet answers for the node. One that is out of the API's reach may be
// running all the same, so with byLease it also watches for the next heartbeat, if one is due.
func (m *member) isAlive(ctx context.Context, host tasks.Host, byLease bool) (alive bool, err error) {
	err = host.Wait(func() error {
		first, err := m.client.Heartbeat(ctx, m.node)
		if err != nil {
			return err
		}
		complaint, err := m.client.Healthz(ctx, m.name)
		if alive = complaint == "" && err == nil; alive || err != nil || !byLease {
			return err
		}
		// A node that the cluster has not given up on may have a clock that makes it look stale.
		if !first.Fresh(m.client.Now()) && !cluster.IsReady(m.node) {
			return nil
		}
		alive, err = m.heartbeatAdvances(ctx, m.node, first)
		return err
	})
	return alive, err
}

// heartbeatAdvances waits for as long as the next heartbeat can take. It needs no two clocks to agree.
func (m *member) heartbeatAdvances(ctx context.Context, node *corev1.Node, first cluster.Heartbeat) (bool, error) {
	for deadline := time.Now().Add(first.Interval * 5 / 4); time.Now().Before(deadline); {
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
		if next, err := m.client.Heartbeat(ctx, node); err != nil || next.At.After(first.At) {
			return err == nil, err
		}
	}
	return false, nil
}
