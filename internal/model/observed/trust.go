package observed

import (
	"crypto/x509"
	"slices"

	"k8s.io/client-go/util/cert"
)

// WithRootCAs returns a copy that also knows the CAs in kube-root-ca.crt.
func (c *Cluster) WithRootCAs(bundle []byte) *Cluster {
	whole := *c
	whole.rootCAs, whole.KnowsRootCAs = Certificates(bundle), true
	whole.CACerts = union(c.CACerts, whole.rootCAs)
	return &whole
}

// Trusts reports whether every one of these is a CA of the cluster.
func (c *Cluster) Trusts(cas []*x509.Certificate) bool {
	return sameSet(c.CACerts, union(c.CACerts, cas))
}

// ServerCA returns the bundle for a kubeconfig: any of the cluster's CAs may have signed the API's certificate.
func (c *Cluster) ServerCA() []byte { return c.bundle(c.CACerts) }

// NodeCA returns what a node's ca.crt is to hold, given what it holds now. That file also says who
// may call the kubelet, so a CA that only kube-root-ca.crt has is kept there, but never added.
func (c *Cluster) NodeCA(found []byte) []byte {
	published, has := Certificates(c.CA), Certificates(found)
	kept := slices.DeleteFunc(slices.Clone(has), func(ca *x509.Certificate) bool { return !holds(c.rootCAs, ca) })
	switch {
	case len(c.rootCAs) == 0 &&
		slices.ContainsFunc(has, func(ca *x509.Certificate) bool { return holds(published, ca) }):
		kept = has // nothing shows that the others are not the cluster's
	case len(union(published, kept)) > len(published):
		// cluster-info lags behind, so one that both the node and the cluster have retired is not brought back.
		published = slices.DeleteFunc(published, func(ca *x509.Certificate) bool {
			return !holds(c.rootCAs, ca) && !holds(has, ca)
		})
	}
	wanted := union(published, kept)
	if sameSet(wanted, has) && !sameSet(wanted, Certificates(c.CA)) {
		return found
	}
	return c.bundle(wanted)
}

// bundle encodes CAs, in the cluster's own bytes if they are just those that it publishes.
func (c *Cluster) bundle(cas []*x509.Certificate) []byte {
	if sameSet(cas, Certificates(c.CA)) {
		return c.CA
	}
	text, _ := cert.EncodeCertificates(cas...) // it writes to memory
	return text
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
