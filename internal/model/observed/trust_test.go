package observed

import (
	"crypto/ed25519"
	"testing"

	"k8s.io/client-go/util/cert"
)

// A bundle is written as its CAs' names: o is the old one, n the new, and x a stranger.
func TestNodeCA(t *testing.T) {
	cas := map[rune][]byte{'?': []byte("damaged")}
	for _, name := range "onx" {
		_, key, _ := ed25519.GenerateKey(nil)
		ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: string(name)}, key)
		if err != nil {
			t.Fatal(err)
		}
		cas[name], _ = cert.EncodeCertificates(ca)
	}
	bundle := func(names string) (text []byte) {
		for _, name := range names {
			text = append(text, cas[name]...)
		}
		return text
	}
	for _, c := range []struct{ published, root, found, want string }{
		{"o", "o", "", "o"},
		{"o", "o", "?", "o"},
		{"o", "o", "o?", "o"},
		{"o", "o", "ox", "o"},
		{"o", "on", "o", "o"},
		{"o", "on", "no", "no"},
		{"o", "on", "nxo", "on"},
		{"o", "on", "n", "on"},
		{"o", "n", "n", "n"},
		{"o", "n", "on", "on"},
		{"on", "on", "o", "on"},
		{"on", "o", "o", "on"},
		{"n", "on", "on", "on"},
		{"n", "n", "on", "n"},
		{"o", "x", "o", "o"}, // pods reach the API through a front with a CA of its own
		{"o", "x", "", "o"},
		{"o", "", "on", "on"},
		{"o", "", "x", "o"},
	} {
		info := &Cluster{CA: bundle(c.published), rootCAs: Certificates(bundle(c.root))}
		if got := info.NodeCA(bundle(c.found)); string(got) != string(bundle(c.want)) {
			var names string
			for _, ca := range Certificates(got) {
				names += ca.Subject.CommonName
			}
			t.Errorf("%+v: got %q", c, names)
		}
	}
}
