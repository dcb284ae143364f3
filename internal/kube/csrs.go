package kube

import (
	"context"

	certsv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/model/observed"
)

// Approve approves that very request: if it has changed or been replaced since, the API answers
// with a conflict. sent is false in a dry run.
func (c *Client) Approve(ctx context.Context, request *observed.CSR, reason string) (sent bool, err error) {
	approved := request.Object.DeepCopy()
	approved.Status.Conditions = append(approved.Status.Conditions, certsv1.CertificateSigningRequestCondition{
		Type: certsv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "InstallerApproved", Message: reason,
	})
	return !c.dryRun, c.write(ctx, "approve CSR "+request.Name, func(ctx context.Context) error {
		return c.api.certificates.Put().Resource("certificatesigningrequests").
			Name(request.Name).SubResource("approval").Body(approved).Do(ctx).Error()
	})
}

// DeleteCSR deletes a request, if it is still there.
func (c *Client) DeleteCSR(ctx context.Context, name string) error {
	return ignoreNotFound(c.write(ctx, "delete CSR "+name, func(ctx context.Context) error {
		return c.api.csrs().Delete(ctx, name, metav1.DeleteOptions{})
	}))
}
