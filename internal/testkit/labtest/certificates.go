//go:build lab

package labtest

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"
)

// Resign signs the certificate in a file again, as one that is a day old and has this long left. A key in the
// file stays. ca is the path of a key pair on cp1, less .crt and .key.
func (h *Host) Resign(t testing.TB, path, ca string, left time.Duration) {
	t.Helper()
	pair := []byte(ControlPlane().Sh(t, "cat "+ca+".crt "+ca+".key"))
	signer, err := tls.X509KeyPair(pair, pair)
	if err != nil {
		t.Fatal(err)
	}
	block, rest := pem.Decode([]byte(h.Sh(t, "cat "+path) + "\n"))
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	leaf.NotBefore, leaf.NotAfter = time.Now().Add(-24*time.Hour), time.Now().Add(left)
	if block.Bytes, err = x509.CreateCertificate(rand.Reader, leaf, signer.Leaf, leaf.PublicKey,
		signer.PrivateKey); err != nil {
		t.Fatal(err)
	}
	h.WriteFile(t, path, string(pem.EncodeToMemory(block))+string(rest))
}
