package machine

import (
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/installer/installer/internal/model/observed"
)

func TestSameKey(t *testing.T) {
	var pems []string
	for range 3 {
		chain, _, err := cert.GenerateSelfSignedCertKey("ca", nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		first, _ := cert.EncodeCertificates(observed.Certificates(chain)[0])
		pems = append(pems, string(first))
	}
	ca, other, root := pems[0], pems[1], pems[2]
	for name, c := range map[string]struct {
		found, wanted string
		same          bool
	}{
		"without the chain and the text": {ca, "Subject: ca\n" + ca + root, true},
		"another CA under the same root": {other + root, ca + root, false},
		"no certificate":                 {"junk", ca, false},
		"the same private key":           {"key\n", "key", true},
		"another private key":            {"key", "other", false},
	} {
		if got := sameKey([]byte(c.found), []byte(c.wanted)); got != c.same {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
