package node

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/installer/installer/internal/cluster"
	"github.com/installer/installer/internal/etcd"
	"github.com/installer/installer/internal/failure"
	"github.com/installer/installer/internal/machine"
	"github.com/installer/installer/internal/nodespec"
	"github.com/installer/installer/tasks"
)

// kubeadmUnfinished reports whether a run left kubeadm part-way. Labelling the Node is kubeadm's
// last change, so a Node with the label has joined, whatever became of the command.
func (m *member) kubeadmUnfinished() bool {
	return !m.machine.KubeadmBegun.IsZero() && !cluster.IsControlPlane(m.node)
}

// checkForKubeadm is the preflight of a host that is to join the control plane.
func (m *member) checkForKubeadm(ctx context.Context, host tasks.Host) ([]*tasks.Failure, error) {
	config := m.info.Kubeadm
	wanted, err := version.ParseGeneric(config.KubernetesVersion)
	if err != nil {
		return []*tasks.Failure{failure.New(failure.TaskFailed, "the cluster has no ConfigMap kube-system/kubeadm-config that can be read, so kubeadm can't join its control plane",
			"grow the control plane with the tool that made it")}, nil
	}
	var found []*tasks.Failure
	if config.ControlPlaneEndpoint == "" {
		found = append(found, failure.New(failure.TaskFailed, "the cluster has no controlPlaneEndpoint, so it can have only one control-plane host",
			"give it a stable address: set controlPlaneEndpoint in the ConfigMap kube-system/kubeadm-config, and renew the API server's certificate with that name"))
	}
	have, err := machine.KubeadmVersion(ctx, host)
	install := fmt.Sprintf("install the kubeadm package, version %s", wanted)
	if have == nil {
		found = append(found, failure.New(failure.KubeletMissing, "there is no kubeadm on the host, which a control-plane host needs", install))
	} else if have.Minor() != wanted.Minor() {
		found = append(found, failure.New(failure.VersionSkew, fmt.Sprintf("kubeadm is %s, and the cluster %s", have, wanted), install))
	}
	if _, err := m.joinConfig(); err != nil {
		found = append(found, failure.New(failure.InventoryInvalid, m.spec.Where("kubeadm_config")+": "+err.Error(), "correct it"))
	}
	return found, err
}

func (m *member) joinConfig() ([]byte, error) {
	return m.spec.Kubeadm(m.name, m.info.Kubeadm.APIVersion, m.runtimeEndpoint()).JoinConfig()
}

// planControlPlane clears the way for kubeadm, and hands the host the shared key pairs.
func (m *member) planControlPlane(ctx context.Context, _ tasks.Host) (tasks.Plan, error) {
	if !m.work.kubeadm {
		return tasks.Plan{}, nil
	}
	var from *peer
	if err := m.withPeer(ctx, false, func(_ context.Context, p *peer) error { from = p; return nil }); err != nil {
		return tasks.Plan{}, err
	}
	changes, err := m.clearEtcd(from.members)
	if err != nil {
		return tasks.Plan{}, err
	}
	if !m.machine.KubeadmBegun.IsZero() {
		changes = append(changes, change("undo the kubeadm join that an earlier run did not finish", m.undoKubeadm))
	} else if m.node != nil { // kubeadm refuses a name whose Node says Ready
		changes = append(changes, change("delete the old Node "+m.name, func(ctx context.Context, _ tasks.Writer) error { return m.client.DeleteNode(ctx, m.node) }))
	}
	for _, binding := range cluster.ControlPlaneBindings {
		if bound, err := m.client.HasBinding(ctx, binding); err != nil {
			return tasks.Plan{}, err
		} else if !bound {
			changes = append(changes, change("let kubeadm read the cluster's config: "+binding.String(), func(ctx context.Context, _ tasks.Writer) error {
				return m.client.EnsureBinding(ctx, binding)
			}))
		}
	}
	return plan(append(changes, change(fmt.Sprintf("copy the shared key pairs from %s", from.host), func(ctx context.Context, host tasks.Writer) error {
		return m.beginKubeadm(ctx, host, from)
	}))...)
}

// clearEtcd fails unless etcd is whole but for what an unfinished join left, and plans to remove that.
func (m *member) clearEtcd(members []etcd.Member) (changes []tasks.Change, err error) {
	own := m.ownMember(members)
	for _, member := range members {
		isOwn := own != nil && own.ID == member.ID
		owner := slices.IndexFunc(m.Specs, func(spec *nodespec.Spec) bool { return spec.Role == nodespec.ControlPlane && m.memberOf(member, spec) })
		switch {
		case isOwn && !m.machine.KubeadmBegun.IsZero(): // undoKubeadm removes it
		case member.Learner && (isOwn || owner >= 0):
			// A learner has no vote, and under the Lease no run of ours is at work on it. etcd admits one at a time.
			changes = append(changes, change("remove the etcd learner "+member.String(), func(ctx context.Context, _ tasks.Writer) error {
				return m.removeMember(ctx, false, func(now []etcd.Member) *etcd.Member { return learner(now, member.ID) })
			}))
		case isOwn:
			return nil, m.staleMember(member, m.host(), "this host has been wiped, but etcd still counts its member "+member.String())
		case member.Trouble != "" && owner >= 0:
			return nil, m.staleMember(member, m.Specs[owner].Host.Name(), fmt.Sprintf("etcd's member %s is not healthy: %s", member, member.Trouble))
		case member.Trouble != "":
			return nil, m.staleMember(member, "", fmt.Sprintf("etcd's member %s is not healthy: %s", member, member.Trouble))
		}
	}
	return changes, nil
}

func learner(members []etcd.Member, id uint64) *etcd.Member {
	if i := slices.IndexFunc(members, func(member etcd.Member) bool { return member.ID == id && member.Learner }); i >= 0 {
		return &members[i]
	}
	return nil
}

func (m *member) staleMember(member etcd.Member, host, message string) error {
	hint := fmt.Sprintf("unless it can be mended, remove it, on a healthy control-plane host: etcdctl --cacert %[1]s/etcd/ca.crt --cert %[1]s/etcd/peer.crt --key %[1]s/etcd/peer.key member remove %[2]x",
		m.layout().PKIDir, member.ID)
	if host != "" {
		hint = fmt.Sprintf("unless it can be mended, remove it: installer leave --force --limit %[1]s; to join it anew after that: installer join --rejoin --limit %[1]s", host)
	}
	return failure.New(failure.EtcdStaleMember, message, hint)
}

func (m *member) beginKubeadm(ctx context.Context, host tasks.Writer, from *peer) error {
	config, err := m.joinConfig()
	if err != nil {
		return err
	}
	m.done.kubeadmBegun = true
	if err := machine.BeginKubeadm(ctx, host, config); err != nil {
		return err
	}
	for _, file := range from.pki.Files(m.layout().PKIDir) {
		if err := machine.Write(ctx, host, file); err != nil {
			return err
		}
	}
	return nil
}

// planKubeadmJoin starts the kubelet by way of kubeadm, which blocks until the approver has let it in.
func (m *member) planKubeadmJoin() (tasks.Plan, error) {
	return plan(change("run kubeadm join --control-plane", func(ctx context.Context, host tasks.Writer) (err error) {
		m.done.start = &start{oldCSRs: m.view.CSRs(m.name)}
		if err := host.Wait(func() error { return machine.RunKubeadm(ctx, host, "join") }); err != nil {
			return err
		}
		m.done.kubeadmDone = true
		m.done.start.unit, err = machine.KubeletUnit(ctx, host)
		return err
	}))
}

// undoKubeadm takes the host back to blank. Its member goes first: stopping a voter could cost etcd its quorum.
func (m *member) undoKubeadm(ctx context.Context, host tasks.Writer) error {
	m.aftermath = "the join was not undone; the next run does that"
	if m.stackedEtcd() {
		if err := m.removeMember(ctx, false, m.ownMember); err != nil {
			return err
		}
	}
	if err := machine.Reset(ctx, host, m.runtimeEndpoint(), m.layout()); err != nil {
		return err
	}
	node, err := m.client.Node(ctx, m.name)
	if node != nil {
		err = m.client.DeleteNode(ctx, node)
	}
	if err == nil {
		m.node, m.aftermath = nil, ""
	}
	return err
}

// verifyControlPlane waits until etcd is whole with the new member, and the host's own API server is ready.
func (m *member) verifyControlPlane(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if !m.work.kubeadm {
		return tasks.Plan{}, nil
	}
	return m.await(ctx, host, func(ctx context.Context) (found *obstacle, err error) {
		if err := m.localAPIReady(ctx, host); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return &obstacle{patience: forever, Failure: failure.Wrap(failure.TaskFailed, "the host's own API server is not ready", err,
				"see: kubectl -n kube-system logs kube-apiserver-"+m.name)}, nil
		}
		if !m.stackedEtcd() {
			return nil, nil
		}
		err = m.withPeer(ctx, false, func(_ context.Context, p *peer) error {
			trouble := ""
			if m.ownMember(p.members) == nil {
				trouble = "it has no member for this host"
			} else if i := slices.IndexFunc(p.members, func(member etcd.Member) bool { return member.Trouble != "" }); i >= 0 {
				trouble = fmt.Sprintf("member %s: %s", p.members[i], p.members[i].Trouble)
			}
			if trouble != "" {
				found = &obstacle{patience: time.Minute, Failure: failure.New(failure.EtcdStaleMember, "etcd is not whole after the join: "+trouble, "see: kubectl -n kube-system logs etcd-"+m.name)}
			}
			return nil
		})
		return found, err
	})
}

func (m *member) localAPIReady(ctx context.Context, host tasks.Host) error {
	state, err := machine.Inspect(ctx, host)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(m.info.CA)
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		DialContext:       func(ctx context.Context, _, address string) (net.Conn, error) { return host.Dial(ctx, address) },
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+net.JoinHostPort(state.AdvertiseAddress, state.APIPort)+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusInternalServerError { // 401 and 403 are a server that is up, and closed to strangers
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<14))
	failed := slices.DeleteFunc(strings.Split(string(body), "\n"), func(line string) bool { return !strings.HasPrefix(line, "[-]") })
	return fmt.Errorf("%s: %s", response.Status, strings.Join(failed, "; "))
}
