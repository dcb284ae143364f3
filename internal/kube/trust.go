package kube

import (
	"context"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	tokenapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
)

// A cluster names its CAs in two places, which differ while a CA is being replaced: cluster-info,
// which is edited by hand, and kube-root-ca.crt, which follows the controller manager's own file.

// readCA prefers what the cluster publishes: the kubeconfig may lead through a proxy with a CA of its own.
func (c *Client) readCA(ctx context.Context, info *observed.Cluster) (err error) {
	if info.CA, info.PublishedEndpoint, err = c.published(ctx); err != nil {
		return err
	}
	if len(info.CA) == 0 {
		if info.CA, err = c.rootCA(ctx); err != nil {
			return err
		}
	}
	if len(info.CA) == 0 {
		info.CA = c.config.CAData
	}
	if len(info.CA) == 0 {
		info.CA, _ = os.ReadFile(c.config.CAFile) // New has already refused an unreadable file
	}
	if info.CACerts = observed.Certificates(info.CA); len(info.CACerts) == 0 {
		return failure.New(failure.Usage, "neither the cluster nor the kubeconfig gives the cluster's CA certificate",
			"put certificate-authority-data in the kubeconfig")
	}
	return nil
}

func (c *Client) rootCA(ctx context.Context) ([]byte, error) {
	bundle, err := c.optionalKey(ctx, Namespace, "kube-root-ca.crt", "ca.crt")
	return []byte(bundle), err
}

// WithRootCAs returns a copy of info that knows the CAs in kube-root-ca.crt too.
func (c *Client) WithRootCAs(ctx context.Context, info *observed.Cluster) (*observed.Cluster, error) {
	bundle, err := c.rootCA(ctx)
	return info.WithRootCAs(bundle), err
}

// published reads cluster-info. Both results are empty if the cluster has none.
func (c *Client) published(ctx context.Context) (ca []byte, endpoint string, err error) {
	text, err := c.optionalKey(ctx, metav1.NamespacePublic, tokenapi.ConfigMapClusterInfo, tokenapi.KubeConfigKey)
	if config, damaged := clientcmd.Load([]byte(text)); damaged == nil && len(config.Clusters) == 1 {
		for _, cluster := range config.Clusters {
			ca, endpoint = cluster.CertificateAuthorityData, cluster.Server
		}
	}
	return ca, endpoint, err
}
