package node

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/installer/installer/internal/base/memo"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/tasks"
)

// Revoker deletes the bootstrap tokens of hosts that this run has locked: while it does, no live run has one.
type Revoker struct {
	API    *API
	listed memo.Value[[]csr.Token]
}

// Revocation says which tokens of a node go.
type Revocation struct {
	Node string
	// Own is the ID of the one that this run made, if it did.
	Own string
	// HandedOut takes in those from `installer kubeconfig` and `render`, as for a node that has left.
	HandedOut bool
	// Since is how fresh the list of tokens has to be. One list serves every host at rest.
	Since time.Time
}

// Plan returns the changes that revoke them.
func (r *Revoker) Plan(ctx context.Context, revocation Revocation) (tasks.Plan, error) {
	tokens, err := r.listed.Since(ctx, revocation.Since, func() ([]csr.Token, error) {
		tokens, err := r.API.Client.Tokens(ctx)
		if apierrors.IsForbidden(err) { // a cron job that only renews has no right to Secrets, and needs none
			return nil, nil
		}
		return tokens, err
	})
	var ids []string
	for _, token := range tokens {
		if token.Node == revocation.Node && (!token.HandedOut || revocation.HandedOut) {
			ids = append(ids, token.ID)
		}
	}
	if revocation.Own != "" && !slices.Contains(ids, revocation.Own) {
		ids, err = append(ids, revocation.Own), nil // ours is revoked, whatever else can't be
	}
	var changes []tasks.Change
	for _, id := range ids {
		changes = append(changes, APIChange("revoke bootstrap token "+id, func(ctx context.Context) error {
			return r.revoke(ctx, revocation.Node, id)
		}))
	}
	return tasks.Plan{Changes: changes}, err
}

// revoke also deletes what the kubelet had pending with the token, which can never be approved now
// and would be reported as refused for a day.
func (r *Revoker) revoke(ctx context.Context, node, id string) error {
	if err := r.API.Client.RevokeToken(ctx, id); err != nil {
		return err
	}
	for _, request := range r.API.View.CSRs(node) {
		if request.State == csr.Pending && request.TokenID() == id {
			if err := r.API.Client.DeleteCSR(ctx, request.Name); err != nil && !apierrors.IsForbidden(err) {
				return err
			}
		}
	}
	return nil
}

// TokensSince says how fresh a host's list of tokens has to be: from after the lock, if another run may
// have been at work on it. unsettled says that its kubelet needs a start.
func (i Inspection) TokensSince(unsettled bool) time.Time {
	if i.Host != nil && (i.Contended || unsettled || i.Host.Bootstrap.Ours) {
		return i.LockedAt
	}
	return time.Time{}
}
