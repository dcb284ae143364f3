// Package csrtest builds kubelet CSRs for tests: a valid one, altered in one way for each case.
package csrtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"net/url"

	certsv1 "k8s.io/api/certificates/v1"
)

// Request is a CSR before it is signed with its key.
type Request struct {
	Body   x509.CertificateRequest
	Key    crypto.Signer
	Spec   certsv1.CertificateSigningRequestSpec
	Forged bool
}

// Edit alters a request.
type Edit func(*Request)

// Client returns a node's renewal of its client certificate.
func Client(node string, edits ...Edit) *certsv1.CertificateSigningRequest {
	return build(node, certsv1.KubeAPIServerClientKubeletSignerName, certsv1.UsageClientAuth, edits)
}

// Serving returns a node's request for a serving certificate, for its name alone.
func Serving(node string, edits ...Edit) *certsv1.CertificateSigningRequest {
	return build(node, certsv1.KubeletServingSignerName, certsv1.UsageServerAuth, append([]Edit{SANs(node)}, edits...))
}

func build(node, signer string, usage certsv1.KeyUsage, edits []Edit) *certsv1.CertificateSigningRequest {
	r := &Request{
		Body: x509.CertificateRequest{
			Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
		},
		Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
		Spec: certsv1.CertificateSigningRequestSpec{
			SignerName: signer, Usages: []certsv1.KeyUsage{certsv1.UsageDigitalSignature, usage},
			Username: "system:node:" + node, Groups: []string{"system:nodes", "system:authenticated"},
		},
	}
	for _, edit := range edits {
		edit(r)
	}
	der := must(x509.CreateCertificateRequest(rand.Reader, &r.Body, r.Key))
	if r.Forged {
		der[len(der)-1] ^= 1
	}
	r.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	return &certsv1.CertificateSigningRequest{Spec: r.Spec}
}

// SANs sets the names and addresses.
func SANs(sans ...string) Edit {
	return func(r *Request) {
		r.Body.DNSNames, r.Body.IPAddresses = nil, nil
		for _, san := range sans {
			if ip := net.ParseIP(san); ip != nil {
				r.Body.IPAddresses = append(r.Body.IPAddresses, ip)
			} else {
				r.Body.DNSNames = append(r.Body.DNSNames, san)
			}
		}
	}
}

// From sets the requester.
func From(user string, groups ...string) Edit {
	return func(r *Request) { r.Spec.Username, r.Spec.Groups = user, groups }
}

// Organization sets the subject's groups.
func Organization(groups ...string) Edit {
	return func(r *Request) { r.Body.Subject.Organization = groups }
}

// Usages sets the usages.
func Usages(usages ...certsv1.KeyUsage) Edit { return func(r *Request) { r.Spec.Usages = usages } }

// RSA gives the request an RSA key.
func RSA(bits int) Edit { return func(r *Request) { r.Key = must(rsa.GenerateKey(rand.Reader, bits)) } }

// Curve gives the request an ECDSA key.
func Curve(curve elliptic.Curve) Edit {
	return func(r *Request) { r.Key = must(ecdsa.GenerateKey(curve, rand.Reader)) }
}

// Extension adds the certificate extension 2.5.29.id.
func Extension(id int, value any) Edit {
	return func(r *Request) {
		r.Body.ExtraExtensions = append(r.Body.ExtraExtensions,
			pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, id}, Value: must(asn1.Marshal(value))})
	}
}

// AsCA asks for a CA's certificate.
func AsCA(r *Request) { Extension(19, struct{ IsCA bool }{true})(r) }

// WithEmail adds an email SAN.
func WithEmail(r *Request) { r.Body.EmailAddresses = []string{"root@example.com"} }

// WithURI adds a URI SAN.
func WithURI(r *Request) { r.Body.URIs = []*url.URL{{Scheme: "spiffe", Host: "cluster.local"}} }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
