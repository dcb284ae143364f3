package kube

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/installer/installer/internal/model/observed"
)

// Components lists the static pods of the control plane, by the label that kubeadm gives them.
func (c *Client) Components(ctx context.Context) (observed.Components, error) {
	list, err := fetch(ctx, c, "list the control plane's pods", func(ctx context.Context) (*corev1.PodList, error) {
		return c.api.pods(Namespace).List(ctx, metav1.ListOptions{LabelSelector: "tier=control-plane"})
	})
	if err != nil {
		return observed.Components{Forbidden: true}, ignoreForbidden(err)
	}
	return observed.Components{Pods: list.Items}, nil
}

// Leaders sees whether the controller-manager and the scheduler renew their Leases. One that looks stale is
// watched for a few renewals' time, as its holder's clock may be wrong, or another instance be taking over.
func (c *Client) Leaders(ctx context.Context) (observed.Leaders, error) {
	leases, err := c.leaderLeases(ctx)
	if err != nil {
		return observed.Leaders{Forbidden: apierrors.IsForbidden(err)}, ignoreForbidden(err)
	}
	silent, patience := map[string]time.Time{}, time.Duration(0)
	for name, lease := range leases {
		term := time.Duration(*lease.LeaseDurationSeconds) * time.Second
		if c.Now().Sub(lease.RenewTime.Time).Abs() > term/3 || lease.HolderIdentity == nil ||
			*lease.HolderIdentity == "" {
			silent[name], patience = lease.RenewTime.Time, max(patience, term*2/5)
		}
	}
	for deadline := time.Now().Add(patience); len(silent) > 0 && time.Now().Before(deadline) && err == nil; {
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
		}
		leases, err = c.leaderLeases(ctx)
		for name, lease := range leases {
			if !lease.RenewTime.Time.Equal(silent[name]) {
				delete(silent, name)
			}
		}
	}
	return observed.Leaders{Silent: silent}, err
}

// leaderLeases has none for a cluster that runs them without elections.
func (c *Client) leaderLeases(ctx context.Context) (map[string]coordinationv1.LeaseSpec, error) {
	list, err := fetch(ctx, c, "list the Leases in "+Namespace,
		func(ctx context.Context) (*coordinationv1.LeaseList, error) {
			return c.api.leases(Namespace).List(ctx, metav1.ListOptions{})
		})
	if err != nil {
		return nil, err
	}
	leases := map[string]coordinationv1.LeaseSpec{}
	for _, lease := range list.Items {
		if (lease.Name == "kube-controller-manager" || lease.Name == "kube-scheduler") &&
			lease.Spec.RenewTime != nil && lease.Spec.LeaseDurationSeconds != nil {
			leases[lease.Name] = lease.Spec
		}
	}
	return leases, nil
}

// certificates returns those that the connection to the API depends on. Call Version first.
func (c *Client) certificates(cas []*x509.Certificate) (all []observed.Expiring) {
	if len(cas) > 0 { // during a rotation the old one may be about to end
		last := slices.MaxFunc(cas, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		all = append(all, observed.Expiring{Name: "the cluster's CA", NotAfter: last.NotAfter})
	}
	add := func(name string, certificate *x509.Certificate) {
		// One that is issued for a day, as by a login proxy, is always about to end.
		if certificate != nil && certificate.NotAfter.Sub(certificate.NotBefore) > 24*time.Hour {
			all = append(all, observed.Expiring{Name: name, NotAfter: certificate.NotAfter})
		}
	}
	add("the API server's", c.serverCertificate.Load())
	config := rest.CopyConfig(c.config)
	_ = rest.LoadTLSFiles(config) // they were read to connect
	if own := observed.Certificates(config.CertData); len(own) > 0 {
		add("the one in this run's kubeconfig", own[0])
	}
	return all
}
