package node

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// kubeadmUnfinished reports whether a run left kubeadm part-way. Labelling the Node is kubeadm's
// last change, so a Node with the label has joined, whatever became of the command.
func (m *member) kubeadmUnfinished() bool {
	return !m.machine.KubeadmBegun.IsZero() && !observed.IsControlPlane(m.node)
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
func (m *member) planControlPlane(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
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
	} else if err := machine.CheckUnused(ctx, host, m.layout(), from.pki.Files(m.layout().PKIDir)); err != nil {
		return tasks.Plan{}, err
	} else if m.node != nil { // kubeadm refuses a name whose Node says Ready
		changes = append(changes, change("delete the old Node "+m.name, func(ctx context.Context, _ tasks.Writer) error { return m.deleteNode(ctx) }))
	}
	for _, binding := range kube.ControlPlaneBindings {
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
func (m *member) clearEtcd(members []observed.EtcdMember) (changes []tasks.Change, err error) {
	if !m.stackedEtcd() { // its members are not ours to remove
		if trouble := troubleIn(members); trouble != "" {
			return nil, failure.New(failure.EtcdStaleMember, "the external etcd is not whole: "+trouble, "mend that member, or remove it with etcdctl")
		}
		return nil, nil
	}
	own := m.ownMember(members)
	for _, member := range members {
		isOwn := own != nil && own.ID == member.ID
		owner := slices.IndexFunc(m.Specs, func(spec *nodespec.Spec) bool { return spec.Role == nodespec.ControlPlane && m.memberOf(member, spec) })
		switch {
		case isOwn && !m.machine.KubeadmBegun.IsZero(): // undoKubeadm removes it
		case member.Learner && (isOwn || owner >= 0):
			// A learner has no vote, and under the Lease no run of ours is at work on it. etcd admits one at a time.
			changes = append(changes, change("remove the etcd learner "+member.String(), func(ctx context.Context, _ tasks.Writer) error {
				return m.removeMember(ctx, false, func(now []observed.EtcdMember) *observed.EtcdMember { return learner(now, member.ID) })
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

func troubleIn(members []observed.EtcdMember) string {
	if i := slices.IndexFunc(members, func(member observed.EtcdMember) bool { return member.Trouble != "" }); i >= 0 {
		return fmt.Sprintf("member %s: %s", members[i], members[i].Trouble)
	}
	return ""
}

func learner(members []observed.EtcdMember, id uint64) *observed.EtcdMember {
	if i := slices.IndexFunc(members, func(member observed.EtcdMember) bool { return member.ID == id && member.Learner }); i >= 0 {
		return &members[i]
	}
	return nil
}

func (m *member) staleMember(member observed.EtcdMember, host, message string) error {
	hint := fmt.Sprintf("unless it can be mended, remove it, on a healthy control-plane host: etcdctl --cacert %[1]s/etcd/ca.crt --cert %[1]s/etcd/peer.crt --key %[1]s/etcd/peer.key member remove %[2]x",
		m.layout().PKIDir, member.ID)
	if host != "" {
		hint = fmt.Sprintf("unless it can be mended, remove it: %s; to join it anew after that: %s", m.commandFor(host, "leave --force"), m.commandFor(host, "join --rejoin"))
	}
	return failure.New(failure.EtcdStaleMember, message, hint)
}

func (m *member) beginKubeadm(ctx context.Context, host tasks.Writer, from *peer) error {
	config, err := m.joinConfig()
	if err != nil {
		return err
	}
	m.done.kubeadmBegun = true
	return machine.BeginKubeadm(ctx, host, m.layout(), config, from.pki.Files(m.layout().PKIDir))
}

// planKubeadmJoin starts the kubelet by way of kubeadm, which blocks until the approver has let it in.
func (m *member) planKubeadmJoin() (tasks.Plan, error) {
	return plan(change("run kubeadm join --control-plane", func(ctx context.Context, host tasks.Writer) (err error) {
		if err := m.confirmTurn(ctx); err != nil {
			return err
		}
		m.done.start = &start{oldCSRs: m.view.CSRs(m.name)}
		if err := host.Wait(func() error { return machine.RunKubeadm(ctx, host, "join") }); err != nil {
			return err
		}
		m.done.kubeadmDone = true
		m.done.start.unit, err = machine.KubeletUnit(ctx, host)
		return err
	}))
}

// planKubeadmUndo follows a join that was not seen to succeed. If only the connection was lost,
// kubeadm may have gone on, so the mark on the host decides. Locking it again waits for kubeadm to end.
func (m *member) planKubeadmUndo(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	m.aftermath = "nothing was undone, as kubeadm may have finished; the next run keeps or undoes the join"
	if state, err := machine.Inspect(ctx, host); err != nil || state.KubeadmBegun.IsZero() {
		return tasks.Plan{}, err
	}
	return plan(change("undo the unfinished kubeadm join", m.undoKubeadm))
}

// undoKubeadm takes the host back to blank. Its Node goes first, so that an undo which is cut short
// can't pass for a finished join; then its member, as stopping a voter could cost etcd its quorum.
func (m *member) undoKubeadm(ctx context.Context, host tasks.Writer) error {
	m.aftermath = "the join was not undone; the next run does that"
	if err := m.deleteNode(ctx); err != nil {
		return err
	}
	if m.stackedEtcd() {
		if err := m.removeMember(ctx, false, m.ownMember); err != nil {
			return err
		}
	}
	if err := machine.Reset(ctx, host, m.runtimeEndpoint(), m.layout()); err != nil {
		return err
	}
	m.aftermath = ""
	return m.deleteNode(ctx) // the kubelet may have registered meanwhile
}

func (m *member) deleteNode(ctx context.Context) (err error) {
	if m.node, err = m.client.Node(ctx, m.name); m.node != nil {
		err = m.client.DeleteNode(ctx, m.node)
		m.node = nil
	}
	return err
}
