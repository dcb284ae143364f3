package cluster

import (
	"context"

	certsv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/installer/installer/internal/csr"
)

// CSR is a kubelet's request as the View last saw it. It is never changed: a new one replaces it.
type CSR struct {
	*csr.Request
	UID types.UID
	// JustIssued says that the View saw it signed.
	JustIssued bool
	// object is kept only while the request is pending.
	object *certsv1.CertificateSigningRequest
}

// Approve approves that very request: if it has changed or been replaced since, the API answers
// with a conflict.
func (c *Client) Approve(ctx context.Context, request *CSR, reason string) error {
	approved := request.object.DeepCopy()
	approved.Status.Conditions = append(approved.Status.Conditions, certsv1.CertificateSigningRequestCondition{
		Type: certsv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "InstallerApproved", Message: reason,
	})
	return c.do(ctx, "approve CSR "+request.Name, func(ctx context.Context) error {
		return c.api.certificates.Put().Resource("certificatesigningrequests").Name(request.Name).SubResource("approval").Body(approved).Do(ctx).Error()
	})
}

// DeleteCSR deletes a request, if it is still there.
func (c *Client) DeleteCSR(ctx context.Context, name string) error {
	return ignoreNotFound(c.do(ctx, "delete CSR "+name, func(ctx context.Context) error {
		return c.api.csrs().Delete(ctx, name, metav1.DeleteOptions{})
	}))
}
