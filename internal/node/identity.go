package node

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	plans "github.com/installer/installer/internal/model/plan"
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
	whole, err := m.wholeInfo.Get(ctx, func() (*observed.Cluster, error) { return m.client.WithRootCAs(ctx, m.Fleet.info) })
	if err == nil {
		m.info = whole
	}
	return err
}

// checkCluster fails for a machine that belongs to another cluster. The best evidence decides, so
// that one file edited by hand does not make a stranger of our own node.
func (m *member) checkCluster() error {
	state, ours := m.machine, m.info.CACerts
	fileCA := observed.Certificates(state.Files[nodeconfig.CAPath].Content)
	var evidence string
	switch {
	case state.Client.SignedBy(ours):
	case len(state.Kubeconfig.CA) > 0:
		if !observed.ShareKey(state.Kubeconfig.CA, ours) {
			evidence = "its kubelet trusts another cluster's CA, at " + state.Kubeconfig.Server
		}
	case state.Client.Readable():
		evidence = "another cluster's CA signed its kubelet's certificate"
	case len(state.Bootstrap.CA) > 0:
		if !observed.ShareKey(state.Bootstrap.CA, ours) {
			evidence = "it is part-way through joining another cluster, at " + state.Bootstrap.Server
		}
	case len(fileCA) > 0 && !observed.ShareKey(fileCA, ours):
		evidence = nodeconfig.CAPath + " is another cluster's"
	}
	if evidence == "" {
		return nil
	}
	m.approver.Unlist(m.name)
	return failure.New(failure.OtherCluster, "the host belongs to another cluster: "+evidence,
		"check --kubeconfig and the inventory; to move the host here, first run `installer leave` against its own cluster, or `kubeadm reset` on it")
}

// checkNotInOtherUse follows checkCluster, for a machine whose files name no cluster.
func (m *member) checkNotInOtherUse() error {
	purpose, machineID := plans.ToJoin, ""
	switch leaving := len(m.Leaving) > 0; {
	case leaving && m.inControlPlane() && m.stackedEtcd():
		purpose = plans.ToDismantle
	case leaving:
		purpose = plans.ToWipe
	case m.spec.Role == nodespec.ControlPlane:
		purpose = plans.ToRunKubeadm
	}
	if m.node != nil {
		machineID = m.node.Status.NodeInfo.MachineID
	}
	err := plans.CheckNotInOtherUse(m.machine, plans.TieTo(m.machine, m.info.CACerts, machineID), purpose)
	if err != nil {
		m.approver.Unlist(m.name)
	}
	return err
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
			"check its address in the inventory; if it was renamed on purpose: kubectl -n "+kube.Namespace+" delete configmap "+observed.RecordName(m.name))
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
	return slices.DeleteFunc(observed.Addresses(m.node), func(address string) bool { return !csr.IsAddress(address) })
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
		if !first.Fresh(m.client.Now()) && !observed.IsReady(m.node) {
			return nil
		}
		alive, err = m.heartbeatAdvances(ctx, m.node, first)
		return err
	})
	return alive, err
}

// heartbeatAdvances waits for as long as the next heartbeat can take. It needs no two clocks to agree.
func (m *member) heartbeatAdvances(ctx context.Context, node *corev1.Node, first observed.Heartbeat) (bool, error) {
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
