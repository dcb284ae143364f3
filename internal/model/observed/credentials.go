package observed

import (
	"bytes"
	"crypto/x509"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
)

// Kubeconfig is the public part of a kubeconfig on a machine.
type Kubeconfig struct {
	Exists bool
	// Server is "" if the file does not parse.
	Server string
	// CA is empty if the file names a path instead.
	CA []*x509.Certificate
	// Ours says that it is a bootstrap kubeconfig that join wrote.
	Ours bool
	// CertificatePath is the client certificate that it names, and Embedded the one that it holds.
	CertificatePath string
	Embedded        Certificate
}

// Rotates reports whether it names the certificate file that the kubelet keeps renewed.
func (k Kubeconfig) Rotates() bool { return k.CertificatePath == nodeconfig.ClientCertPath }

// Certificates parses a PEM bundle. It returns none for one that is damaged.
func Certificates(bundle []byte) []*x509.Certificate {
	certificates, err := cert.ParseCertsPEM(bundle)
	if err != nil {
		return nil
	}
	return certificates
}

// ShareKey reports whether two CA bundles have a key in common, as they do across a renewal or a rotation.
func ShareKey(a, b []*x509.Certificate) bool {
	return slices.ContainsFunc(a, func(one *x509.Certificate) bool {
		return slices.ContainsFunc(b, func(other *x509.Certificate) bool {
			return bytes.Equal(one.RawSubjectPublicKeyInfo, other.RawSubjectPublicKeyInfo)
		})
	})
}

// Certificate is a kubelet's certificate file.
type Certificate struct {
	Exists bool
	Chain  []*x509.Certificate
}

// Readable reports whether the file holds a certificate, and its key if it should.
func (c Certificate) Readable() bool { return len(c.Chain) > 0 }

// Expiry is zero for a certificate that is not readable.
func (c Certificate) Expiry() time.Time {
	if !c.Readable() {
		return time.Time{}
	}
	return c.Chain[0].NotAfter.UTC()
}

// ValidAt reports whether it is readable and unexpired.
func (c Certificate) ValidAt(now time.Time) bool { return now.Before(c.Expiry()) }

// SignedBy reports whether one of the CAs signed it, directly or through its chain. It looks at
// signatures alone: an expired certificate still shows whose node this is.
func (c Certificate) SignedBy(cas []*x509.Certificate) bool {
	for i, link := range c.Chain {
		if i > 0 && c.Chain[i-1].CheckSignatureFrom(link) != nil {
			return false
		}
		if slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return link.CheckSignatureFrom(ca) == nil }) {
			return true
		}
	}
	return false
}

// Node returns the node name in a client certificate, or "".
func (c Certificate) Node() string {
	if !c.Readable() {
		return ""
	}
	return csr.NodeOf(c.Chain[0].Subject.CommonName)
}

// Lacks returns those of the names and addresses that the certificate does not cover.
func (c Certificate) Lacks(names []string) []string {
	var covered []string
	if c.Readable() {
		covered = csr.SANs(c.Chain[0].DNSNames, c.Chain[0].IPAddresses)
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(covered, name) })
}
