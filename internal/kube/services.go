package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
)

// Services lists the names and addresses that belong to the cluster's Services.
func (c *Client) Services(ctx context.Context, info *observed.Cluster) (csr.Services, error) {
	services := csr.Services{
		Domain: info.Kubeadm.Networking.DNSDomain, Ranges: info.ServiceRanges(), Owners: map[string]string{},
	}
	list, err := fetch(ctx, c, "list Services, to tell their addresses from a node's",
		func(ctx context.Context) (*corev1.ServiceList, error) {
			return c.api.services("").List(ctx, metav1.ListOptions{})
		})
	if err != nil {
		return services, err
	}
	for _, service := range list.Items {
		names := slices.Concat([]string{service.Name + "." + service.Namespace},
			service.Spec.ClusterIPs, service.Spec.ExternalIPs)
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			names = append(names, ingress.IP, ingress.Hostname)
		}
		for _, name := range names {
			if name != "" && name != corev1.ClusterIPNone {
				services.Owners[csr.Canonical(name)] = service.Namespace + "/" + service.Name
			}
		}
	}
	return services, nil
}
