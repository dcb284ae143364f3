package machine

import (
	"bytes"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/installer/installer/internal/csr"
	"github.com/installer/installer/internal/nodeconfig"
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

	certificatePath string
	embedded        Certificate
}

// Rotates reports whether it names the certificate file that the kubelet keeps renewed.
func (k Kubeconfig) Rotates() bool { return k.certificatePath == nodeconfig.ClientCertPath }

func parseKubeconfig(found sections, heading string) Kubeconfig {
	kubeconfig := Kubeconfig{Exists: found.has(heading)}
	config, err := clientcmd.Load([]byte(found[heading]))
	if err != nil {
		return kubeconfig
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil {
		return kubeconfig
	}
	cluster := config.Clusters[current.Cluster]
	kubeconfig.Server, kubeconfig.Ours = cluster.Server, current.AuthInfo == nodeconfig.BootstrapUser
	kubeconfig.CA = Certificates(cluster.CertificateAuthorityData)
	if user := config.AuthInfos[current.AuthInfo]; user != nil {
		kubeconfig.certificatePath = user.ClientCertificate
		kubeconfig.embedded = Certificate{Exists: len(user.ClientCertificateData) > 0, chain: Certificates(user.ClientCertificateData)}
	}
	return kubeconfig
}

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
	chain  []*x509.Certificate
}

func parseCertificate(found sections, heading string, withKey bool) Certificate {
	certificate := Certificate{Exists: found.has(heading)}
	if !withKey || strings.Contains(found[heading], "PRIVATE KEY") {
		certificate.chain = Certificates([]byte(found[heading]))
	}
	return certificate
}

// Readable reports whether the file holds a certificate, and its key if it should.
func (c Certificate) Readable() bool { return len(c.chain) > 0 }

// Expiry is zero for a certificate that is not readable.
func (c Certificate) Expiry() time.Time {
	if !c.Readable() {
		return time.Time{}
	}
	return c.chain[0].NotAfter.UTC()
}

// ValidAt reports whether it is readable and unexpired.
func (c Certificate) ValidAt(now time.Time) bool { return now.Before(c.Expiry()) }

// SignedBy reports whether one of the CAs signed it, directly or through its chain. It looks at
// signatures alone: an expired certificate still shows whose node this is.
func (c Certificate) SignedBy(cas []*x509.Certificate) bool {
	for i, link := range c.chain {
		if i > 0 && c.chain[i-1].CheckSignatureFrom(link) != nil {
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
	return csr.NodeOf(c.chain[0].Subject.CommonName)
}

// Lacks returns those of the names and addresses that the certificate does not cover.
func (c Certificate) Lacks(names []string) []string {
	var covered []string
	if c.Readable() {
		covered = csr.SANs(c.chain[0].DNSNames, c.chain[0].IPAddresses)
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(covered, name) })
}
