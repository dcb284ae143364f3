package node

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/kubeadm"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// tokenMargin is added to --timeout for a token's life. The expiry matters only if the run is killed.
const tokenMargin = 5 * time.Minute

// planToken gives the host a bootstrap token that is good for its own name alone.
func (m *member) planToken(ctx context.Context, _ tasks.Host) (tasks.Plan, error) {
	if !m.work.token {
		return tasks.Plan{}, nil
	}
	bound, err := m.hasTokenBinding(ctx)
	if err != nil {
		return tasks.Plan{}, err
	}
	if err := m.warnIfAutoApproved(ctx); err != nil {
		return tasks.Plan{}, err
	}
	id, token, err := kube.NewToken()
	if err != nil {
		return tasks.Plan{}, err
	}
	var changes []tasks.Change
	if !bound {
		changes = append(changes, change("let tokens request certificates: ClusterRoleBinding "+kube.TokenBinding, func(ctx context.Context, _ tasks.Writer) error {
			_, err := m.madeBinding.Get(ctx, func() (struct{}, error) { return struct{}{}, m.client.EnsureTokenBinding(ctx) })
			return err
		}))
	}
	endpoint, _ := m.endpoint()
	kubeconfig := nodeconfig.BootstrapKubeconfig(endpoint, m.info.ServerCA(), token)
	if m.work.kubeadm {
		kubeconfig.Path = kubeadm.DiscoveryPath
	}
	return plan(append(changes,
		change("create a bootstrap token for "+m.name, func(ctx context.Context, _ tasks.Writer) error {
			m.done.tokenID = id
			// An interrupt must not cut this short, or the Secret could appear after its revocation.
			lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
			defer cancel()
			defer context.AfterFunc(ctx, func() { time.AfterFunc(3*time.Second, cancel) })()
			return m.client.CreateToken(lingering, kube.TokenRequest{Token: token, Node: m.name, TTL: m.Timeout + tokenMargin, ControlPlane: m.work.kubeadm})
		}),
		change("write "+kubeconfig.Path+", for "+endpoint, func(ctx context.Context, host tasks.Writer) error {
			return machine.Write(ctx, host, kubeconfig)
		}))...)
}

func (f *Fleet) hasTokenBinding(ctx context.Context) (bool, error) {
	return f.hasBinding.Get(ctx, func() (bool, error) { return f.client.HasTokenBinding(ctx) })
}

func (f *Fleet) warnIfAutoApproved(ctx context.Context) error {
	auto, err := f.autoApproved.Get(ctx, func() (bool, error) { return f.client.TokensAutoApproved(ctx) })
	if auto {
		f.warnf("the cluster itself approves any node name for the group %s, so a host's token is not bound to its name; "+
			"take system:bootstrappers out of the binding that grants certificatesigningrequests/nodeclient", csr.TokenGroup)
	}
	return err
}

// planRevoke deletes this run's token for the host, and any that a killed run left: while we hold
// the host's lock, no live run has one.
func (m *member) planRevoke(ctx context.Context, _ tasks.Host) (tasks.Plan, error) {
	var changes []tasks.Change
	ids, err := m.leftoverTokens(ctx)
	if m.done.tokenID != "" && !slices.Contains(ids, m.done.tokenID) {
		ids, err = append(ids, m.done.tokenID), nil // ours is revoked, whatever else can't be
	}
	for _, id := range ids {
		changes = append(changes, change("revoke bootstrap token "+id, func(ctx context.Context, _ tasks.Writer) error { return m.revoke(ctx, id) }))
	}
	return tasks.Plan{Changes: changes}, err
}

func (m *member) leftoverTokens(ctx context.Context) ([]string, error) {
	if !m.ownsName {
		return nil, nil
	}
	// One list serves every host at rest. A host that a run was at needs one from after that run.
	var after time.Time
	if m.machine != nil && (m.contended || m.work.restart != "" || m.machine.Bootstrap.Ours) {
		after = m.lockedAt
	}
	tokens, err := m.tokens.Since(ctx, after, func() ([]csr.Token, error) {
		tokens, err := m.client.Tokens(ctx)
		if apierrors.IsForbidden(err) { // a cron job that only renews has no right to Secrets, and needs none
			return nil, nil
		}
		return tokens, err
	})
	var ids []string
	for _, token := range tokens {
		if token.Node == m.name && (!token.HandedOut || m.record.HasLeft()) {
			ids = append(ids, token.ID)
		}
	}
	return ids, err
}

// revoke also deletes what the kubelet had pending with the token, which can never be approved now
// and would be reported as refused for a day.
func (m *member) revoke(ctx context.Context, id string) error {
	if err := m.client.RevokeToken(ctx, id); err != nil {
		return err
	}
	for _, request := range m.view.CSRs(m.name) {
		if request.State == csr.Pending && request.TokenID() == id {
			if err := m.client.DeleteCSR(ctx, request.Name); err != nil && !apierrors.IsForbidden(err) {
				return err
			}
		}
	}
	return nil
}
