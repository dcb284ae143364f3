package install

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestReadPKI(t *testing.T) {
	newCA := func() (certificate, key string) {
		private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		return string(must(cert.EncodeCertificates(must(cert.NewSelfSignedCACert(cert.Config{}, private))))),
			string(must(keyutil.MarshalPrivateKeyToPEM(private)))
	}
	ca, key := newCA()
	_, otherKey := newCA()
	leaf, leafKey, _ := cert.GenerateSelfSignedCertKey("leaf", nil, nil)
	now := time.Now().Add(time.Minute)
	for _, c := range []struct {
		files map[string]string
		at    time.Time
		want  string
	}{
		{
			map[string]string{
				"ca.crt": "\ufeff" + strings.ReplaceAll(ca, "\n", "\r\n"), "ca.key": key, "sa.pub": ca, "sa.key": key,
			}, now, "[ca.crt ca.key sa.key sa.pub]",
		},
		{map[string]string{"ca.pem": ca}, now, "no key pair here"},
		{map[string]string{"ca.crt": ca}, now, "ca.key is missing"},
		{map[string]string{"ca.crt": ca, "ca.key": otherKey}, now, "does not match"},
		{map[string]string{"ca.crt": ca + key, "ca.key": key}, now, "private key too"},
		{map[string]string{"ca.crt": string(leaf), "ca.key": string(leafKey)}, now, "not a CA"},
		{map[string]string{"ca.crt": ca, "ca.key": key}, now.AddDate(20, 0, 0), "valid only"},
		{map[string]string{"sa.pub": ca, "sa.key": otherKey}, now, "public half"},
	} {
		dir := t.TempDir()
		for name, content := range c.files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		pki, err := ReadPKI(dir, c.at)
		got := fmt.Sprint(pki)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
