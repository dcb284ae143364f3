package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/installer/installer/internal/ansible/playfs"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/provision"
	"github.com/installer/installer/inventory"
)

// standIn has the cluster's part, which e2e/provisioning tests against a real one.
type standIn struct{ err error }

func (s *standIn) Ready(context.Context) error { return s.err }

func (s *standIn) Issue(_ context.Context, p *provision.Profile) (provision.Config, error) {
	return p.Config(&provision.Cluster{}, "token"), s.err
}

type bench struct {
	Options
	*testing.T
	issuer standIn
	mu     sync.Mutex
	log    string
}

func secretOf(file string) string { return "long-enough-secret-of-" + file }

func newBench(t *testing.T) *bench {
	t.Parallel()
	b := &bench{T: t}
	b.SecretsDir, b.Issuer = t.TempDir(), &b.issuer
	hosts := filepath.Join(b.SecretsDir, ".hosts.ini")
	b.write(".hosts.ini", "[workers]\nw1\nw2\n")
	for _, file := range []string{"role-worker", "role-master", "host-w1", "host-w3"} {
		b.write(file, "\ufeff"+secretOf(file)+"\r\n")
	}
	b.Log = func(message string) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.log += message + "\n"
	}
	b.Catalog = func() (*provision.Catalog, error) {
		inv, err := inventory.Load(t.Context(), []string{hosts}, inventory.Options{})
		if err != nil {
			return nil, err
		}
		catalog, _, err := provision.NewCatalog(inv, &value.Map{}, &playfs.Files{})
		return catalog, err
	}
	return b
}

func (b *bench) write(name, content string) string {
	path := filepath.Join(b.SecretsDir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

func (b *bench) start() *Server {
	server, err := New(b.Options)
	if err != nil {
		b.Fatal(err)
	}
	return server
}

func get(server *Server, path, secret, accept string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("Accept", accept)
	if secret != "" {
		request.Header.Set("Authorization", "Bearer "+secret)
	}
	server.ServeHTTP(answer, request)
	return answer
}

func (b *bench) want(server *Server, status int, path, secret string) {
	b.Helper()
	if answer := get(server, path, secret, ""); answer.Code != status {
		b.Errorf("%s: %d, want %d", path, answer.Code, status)
	}
}

func TestASecretOpensOnlyItsOwnConfig(t *testing.T) {
	b := newBench(t)
	server := b.start()
	refusal := fmt.Sprint(get(server, "/ign/v1/role/worker", "wrong", ""))
	for path, owner := range map[string]string{
		"/ign/v1/role/worker": "role-worker", "/ignition?profile=worker": "role-worker",
		"/ign/v1/role/master": "role-master", "/ign/v1/host/w1": "host-w1",
		"/ign/v1/host/w2": "", "/ign/v1/host/nobody": "", "/ign/v1/role/etcd": "",
		"/ign/v1/host/..%2Frole-worker": "", "/ignition": "",
	} {
		for _, secret := range []string{"", secretOf("role-worker"), secretOf("role-master"), secretOf("host-w1")} {
			if secret == secretOf(owner) {
				b.want(server, http.StatusOK, path, secret)
			} else if got := fmt.Sprint(get(server, path, secret, "")); got != refusal ||
				!strings.Contains(got, "401") {
				t.Errorf("%s with %q: %s, want %s", path, secret, got, refusal)
			}
		}
	}
	if strings.Contains(b.log, secretOf("")) {
		t.Errorf("a secret is in the log:\n%s", b.log)
	}
}

func TestAccept(t *testing.T) {
	server := newBench(t).start()
	const ign = "application/vnd.coreos.ignition+json"
	for accept, want := range map[string]string{
		"":                                     `"version": "3.3.0"`,
		"*/*":                                  `"version": "3.3.0"`,
		ign + ";version=3.5.0, */*;q=0.1":      `"version": "3.3.0"`,
		ign + ";version=3.6.0-experimental":    `"version": "3.3.0"`,
		ign + "; version=3.1.0, */*;q=0.1":     `"version": "3.1.0"`,
		ign + "; version=2.2.0, */*; q=0.1":    "Not Acceptable",
		"text/html":                            "Not Acceptable",
		"text/cloud-config;q=0":                "Not Acceptable",
		"*/*, text/cloud-config":               "#cloud-config",
		"text/cloud-config;q=0.5, " + ign + "": `"version": "3.3.0"`,
	} {
		body := get(server, "/ign/v1/role/worker", secretOf("role-worker"), accept).Body.String()
		if !strings.Contains(body, want) {
			t.Errorf("Accept %q: got %.80q, want %s", accept, body, want)
		}
	}
}

func FuzzNegotiate(f *testing.F) {
	f.Add("application/vnd.coreos.ignition+json;version=3.1.0, */*;q=0.1")
	f.Fuzz(func(t *testing.T, accept string) {
		if chosen, ok := negotiate(accept); ok && (chosen.minor < 0 || chosen.minor > provision.NewestSpec) {
			t.Errorf("%q gives %+v", accept, chosen)
		}
	})
}

func TestNotYet(t *testing.T) {
	b := newBench(t)
	server := b.start()
	b.want(server, http.StatusOK, "/readyz", "")
	b.issuer.err = errors.New("the API is down")
	b.want(server, http.StatusOK, "/healthz", "")
	b.want(server, http.StatusServiceUnavailable, "/readyz", "")
	b.want(server, http.StatusServiceUnavailable, "/ign/v1/host/w1", secretOf("host-w1"))
}

func TestRateLimit(t *testing.T) {
	b := newBench(t)
	server := b.start()
	limited := func(accept string, status int) {
		for range 10 * requestBurst {
			if get(server, "/ign/v1/role/worker", "wrong", accept).Code == status {
				return
			}
		}
		t.Errorf("Accept %q never got %d", accept, status)
	}
	limited("", http.StatusTooManyRequests)
	limited("application/vnd.coreos.ignition+json;version=3.3.0", http.StatusServiceUnavailable)
	b.want(server, http.StatusOK, "/healthz", "")
	if !server.limiter.allow("192.0.2.99:1") {
		t.Error("one address used up another's share")
	}
}

func TestBadFilesStopTheStart(t *testing.T) {
	for want, file := range map[string][2]string{
		"16 to 1000":           {"host-w2", "short"},
		"have the same secret": {"host-w2", secretOf("role-master")},
		"is named role-worker": {"role-workers", secretOf("x")},
		"nowhere":              {".hosts.ini", "[workers]\nw1 boot_files='{{ nowhere }}'\n"},
	} {
		t.Run(want, func(t *testing.T) {
			b := newBench(t)
			b.write(file[0], file[1])
			_, err := New(b.Options)
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secretOf("")) {
				t.Errorf("error %v", err)
			}
		})
	}
}

func TestPicksUpChangesAndShutsDown(t *testing.T) {
	b := newBench(t)
	newCertificate := func() *tls.Config {
		chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		b.CertFile, b.KeyFile = b.write(".crt", string(chain)), b.write(".key", string(key))
		trust := &tls.Config{RootCAs: x509.NewCertPool()}
		trust.RootCAs.AppendCertsFromPEM(chain)
		return trust
	}
	newCertificate()
	server := b.start()
	b.want(server, http.StatusNotFound, "/ign/v1/host/w3", secretOf("host-w3"))

	trust := newCertificate()
	b.write(".hosts.ini", "[workers]\nw3\n")
	b.write("role-worker", secretOf("rotated"))
	b.write("host-w1", secretOf("role-master"))
	time.Sleep(reloadPeriod)
	b.want(server, http.StatusOK, "/ign/v1/host/w3", secretOf("host-w3"))
	b.want(server, http.StatusOK, "/ign/v1/role/worker", secretOf("rotated"))
	b.want(server, http.StatusUnauthorized, "/ign/v1/role/worker", secretOf("role-worker"))
	b.want(server, http.StatusUnauthorized, "/ign/v1/role/master", secretOf("role-master"))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- server.Serve(ctx, listener) }()
	if conn, err := tls.Dial("tcp", listener.Addr().String(), trust); err != nil {
		t.Errorf("with the new certificate: %v", err)
	} else {
		conn.Close()
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
