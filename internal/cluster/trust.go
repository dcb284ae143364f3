package cluster

import (
	"context"
	"crypto/x509"
	"os"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	tokenapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/installer/installer/internal/failure"
)

// A cluster names its CAs in two places, which differ while a CA is being replaced: cluster-info,
// which is edited by hand, and kube-root-ca.crt, which follows the controller manager's own file.

// readCA prefers what the cluster publishes: the kubeconfig may lead through a proxy with a CA of its own.
func (c *Client) readCA(ctx context.Context, info *Info) error {
	published, err := c.optionalKey(ctx, metav1.NamespacePublic, tokenapi.ConfigMapClusterInfo, tokenapi.KubeConfigKey)
	if err != nil {
		return err
	}
	if config, err := clientcmd.Load([]byte(published)); err == nil && len(config.Clusters) == 1 {
		for _, cluster := range config.Clusters {
			info.CA, info.PublishedEndpoint = cluster.CertificateAuthorityData, cluster.Server
		}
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
		info.CA, _ = os.ReadFile(c.config.CAFile) // an unreadable one was refused with the kubeconfig
	}
	if info.CACerts = certificates(info.CA); len(info.CACerts) == 0 {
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
func (c *Client) WithRootCAs(ctx context.Context, info *Info) (*Info, error) {
	bundle, err := c.rootCA(ctx)
	whole := *info
	whole.rootCAs = certificates(bundle)
	whole.CACerts = union(info.CACerts, whole.rootCAs)
	return &whole, err
}

// Trusts reports whether every one of these is a CA of the cluster.
func (i *Info) Trusts(cas []*x509.Certificate) bool { return sameSet(i.CACerts, union(i.CACerts, cas)) }

// ServerCA returns the bundle for a kubeconfig: any of the cluster's CAs may have signed the API's certificate.
func (i *Info) ServerCA() []byte { return i.bundle(i.CACerts) }

// NodeCA returns what a node's ca.crt is to hold, given what it holds now. That file also says who
// may call the kubelet, so a CA that only kube-root-ca.crt has is kept there, but never added.
func (i *Info) NodeCA(found []byte) []byte {
	published, has := certificates(i.CA), certificates(found)
	kept := slices.DeleteFunc(slices.Clone(has), func(ca *x509.Certificate) bool { return !holds(i.rootCAs, ca) })
	switch {
	case len(i.rootCAs) == 0 && slices.ContainsFunc(has, func(ca *x509.Certificate) bool { return holds(published, ca) }):
		kept = has // nothing shows that the others are not the cluster's
	case len(union(published, kept)) > len(published):
		// cluster-info lags behind, so one that both the node and the cluster have retired is not brought back.
		published = slices.DeleteFunc(published, func(ca *x509.Certificate) bool { return !holds(i.rootCAs, ca) && !holds(has, ca) })
	}
	wanted := union(published, kept)
	if sameSet(wanted, has) && !sameSet(wanted, certificates(i.CA)) {
		return found
	}
	return i.bundle(wanted)
}

// bundle encodes CAs, in the cluster's own bytes if they are just those that it publishes.
func (i *Info) bundle(cas []*x509.Certificate) []byte {
	if sameSet(cas, certificates(i.CA)) {
		return i.CA
	}
	text, _ := cert.EncodeCertificates(cas...) // it writes to memory
	return text
}

// certificates returns none for a bundle that is damaged.
func certificates(bundle []byte) []*x509.Certificate {
	parsed, err := cert.ParseCertsPEM(bundle)
	if err != nil {
		return nil
	}
	return parsed
}

func holds(cas []*x509.Certificate, ca *x509.Certificate) bool {
	return slices.ContainsFunc(cas, ca.Equal)
}

func union(a, b []*x509.Certificate) (all []*x509.Certificate) {
	for _, ca := range slices.Concat(a, b) {
		if !holds(all, ca) {
			all = append(all, ca)
		}
	}
	return all
}

func sameSet(a, b []*x509.Certificate) bool {
	both := len(union(a, b))
	return len(union(a, nil)) == both && len(union(b, nil)) == both
}
