package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube/etcd"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/kubeadm"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// peer is the control plane as a healthy host of it shows it. The key pairs live only in memory.
type peer struct {
	host    string
	pki     kubeadm.PKI
	etcd    *etcd.Client
	members []observed.EtcdMember
}

func (f *Fleet) layout() observed.Layout {
	config := f.info.Kubeadm
	layout := observed.Layout{DataDir: cmp.Or(config.Etcd.Local.DataDir, kubeadm.DefaultDataDir), PKIDir: cmp.Or(config.CertificatesDir, kubeadm.DefaultPKIDir)}
	if !f.stackedEtcd() {
		layout.DataDir = ""
	}
	return layout
}

func (f *Fleet) stackedEtcd() bool { return f.info.Kubeadm.Etcd.External == nil }

// withPeer calls use with the first healthy control-plane host of the inventory: another than this
// one, or with orSelf this one as a last resort.
func (m *member) withPeer(ctx context.Context, orSelf bool, use func(context.Context, *peer) error) error {
	var reasons []string
	for _, spec := range m.peerCandidates(orSelf) {
		used := false
		err := m.Visit(ctx, spec, func(ctx context.Context, host tasks.Host) error {
			p, err := m.openPeer(ctx, spec, host)
			if p.etcd != nil {
				defer p.etcd.Close()
			}
			if err != nil {
				return err
			}
			used = true
			return use(ctx, p)
		})
		if used || ctx.Err() != nil {
			return err
		}
		reasons = append(reasons, fmt.Sprintf("%s: %v", spec.Host.Name(), err))
	}
	if len(reasons) == 0 {
		return failure.New(failure.InventoryInvalid, "the inventory lists no other control-plane host that has joined, to reach etcd and the key pairs through",
			"list the cluster's control-plane hosts in the group control_plane")
	}
	return failure.New(failure.TaskFailed, "no control-plane host could give etcd's state and the key pairs:\n"+strings.Join(reasons, "\n"), "mend one of them, and run again")
}

// peerCandidates puts first the hosts that are Ready and will stay.
func (m *member) peerCandidates(orSelf bool) []*nodespec.Spec {
	var best, rest []*nodespec.Spec
	for _, spec := range m.Specs {
		switch node := m.view.Node(m.roster.Name(spec)); {
		case spec == m.spec || spec.Role != nodespec.ControlPlane || node == nil:
		case observed.ReadyCondition(node).Status == corev1.ConditionUnknown || slices.Contains(m.Leaving, spec) || !observed.IsControlPlane(node):
			rest = append(rest, spec)
		default:
			best = append(best, spec)
		}
	}
	if orSelf && m.machine != nil && m.machine.APIServer {
		rest = append(rest, m.spec)
	}
	return append(best, rest...)
}

func (m *member) openPeer(ctx context.Context, spec *nodespec.Spec, host tasks.Host) (*peer, error) {
	p := &peer{host: spec.Host.Name(), pki: kubeadm.PKI{}}
	if err := m.readPKI(ctx, host, p.pki); err != nil {
		return p, err
	}
	var endpoints []string
	var config *tls.Config
	var err error
	if external := m.info.Kubeadm.Etcd.External; external == nil {
		if endpoints, err = machine.EtcdURLs(ctx, host); err == nil {
			config, err = p.pki.EtcdClient(m.client.Now())
		}
	} else {
		endpoints = external.Endpoints
		config, err = p.pki.ExternalEtcdClient(external.CAFile, external.CertFile, external.KeyFile)
	}
	if err != nil {
		return p, err
	}
	p.etcd = etcd.New(endpoints, config, func(ctx context.Context, address string) (net.Conn, error) {
		connection, err := host.Dial(ctx, address)
		if !errors.Is(err, errors.ErrUnsupported) {
			return connection, err
		}
		// Its sshd forbids forwarding, which leaves the controller's own way there.
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	})
	if p.members, err = p.etcd.Members(ctx); err != nil {
		return p, fmt.Errorf("its etcd does not answer: %w", err)
	}
	return p, nil
}

// readPKI reads the shared key pairs. A host that leaves needs only etcd's.
func (m *member) readPKI(ctx context.Context, host tasks.Host, pki kubeadm.PKI) (err error) {
	layout := m.layout()
	names := []string{kubeadm.ClusterCA.Public}
	var pairs []kubeadm.Pair
	if m.work.kubeadm {
		pairs, names = []kubeadm.Pair{kubeadm.ClusterCA, kubeadm.FrontProxyCA, kubeadm.ServiceAccount}, nil
	}
	if external := m.info.Kubeadm.Etcd.External; external == nil {
		pairs = append(pairs, kubeadm.EtcdCA)
	} else {
		names = slices.DeleteFunc(append(names, external.CAFile, external.CertFile, external.KeyFile), func(name string) bool { return name == "" })
	}
	for _, pair := range pairs {
		names = append(names, pair.Public, pair.Private)
	}
	for _, name := range names {
		if pki[name], err = host.ReadFile(ctx, kubeadm.Locate(layout.PKIDir, name)); err != nil {
			return err
		}
	}
	if !observed.ShareKey(observed.Certificates(pki[kubeadm.ClusterCA.Public]), m.info.CACerts) {
		return errors.New("its CA is another cluster's")
	}
	for _, pair := range pairs {
		if err := pki.Check(pair, m.client.Now()); err != nil {
			return err
		}
	}
	return nil
}

// memberOf reports whether an etcd member is a host's, by its name or its address.
func (f *Fleet) memberOf(member observed.EtcdMember, spec *nodespec.Spec) bool {
	name := f.roster.Name(spec)
	addresses := slices.Concat(spec.Identity(), observed.Addresses(f.view.Node(name)))
	if member.Name == "" { // one that never started is known only by its address
		addresses = append(addresses, f.view.Record(name).Clone(name).Pinned...)
	}
	return member.Name != "" && member.Name == name || slices.Contains(addresses, csr.Canonical(member.Address())) && (member.Name == "" || f.roster.Host(member.Name) == nil)
}

// ownMember returns this host's etcd member, or nil.
func (m *member) ownMember(members []observed.EtcdMember) *observed.EtcdMember {
	for _, member := range members {
		here := m.machine != nil && slices.Contains(m.machine.Addresses, csr.Canonical(member.Address()))
		if m.memberOf(member, m.spec) || here {
			return &member
		}
	}
	return nil
}

// removeMember removes a member, if it is still there and etcd can spare it, and sees it gone.
func (m *member) removeMember(ctx context.Context, orSelf bool, find func([]observed.EtcdMember) *observed.EtcdMember) error {
	if err := m.confirmTurn(ctx); err != nil {
		return err
	}
	return m.withPeer(ctx, orSelf, func(ctx context.Context, p *peer) error {
		member := find(p.members)
		if member == nil {
			return nil
		}
		if err := m.checkQuorumWithout(p.members, func(other observed.EtcdMember) bool { return other.ID == member.ID }); err != nil {
			return err
		}
		return p.etcd.Remove(ctx, *member, p.members)
	})
}

func (f *Fleet) checkQuorumWithout(members []observed.EtcdMember, goes func(observed.EtcdMember) bool) error {
	rest := slices.DeleteFunc(slices.Clone(members), goes)
	healthy, needed := observed.Quorum(rest)
	if healthy >= needed {
		return nil
	}
	if len(rest) == 0 {
		return lastControlPlane()
	}
	lost := failure.New(failure.EtcdQuorum, fmt.Sprintf("etcd would lose its quorum: %d of the members that stay are healthy, and it needs %d", healthy, needed),
		"first mend the unhealthy member, or remove it: "+f.commandFor("HOST", "leave --force"))
	for _, member := range rest {
		if member.Trouble != "" {
			lost.Message += fmt.Sprintf("\nmember %s: %s", member, member.Trouble)
		}
	}
	return lost
}

func lastControlPlane() *tasks.Failure {
	return failure.New(failure.EtcdQuorum, "that would remove the last working control-plane host, and the cluster with it", "keep one out of --limit, or first join another")
}
