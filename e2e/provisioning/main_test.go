//go:build lab && slow

package provisioning

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/installer/installer/internal/testkit/labtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // these mostly wait, so the number of cores is too low a default
	labtest.MainWithProvisioners(m)
}

// bridge is the tests' own address on the lab's network.
const bridge = "10.77.0.1"

// server is a running installer serve.
type server struct {
	*labtest.Process
	url, secrets, ca string
	client           *http.Client
}

// serve starts one, with a secret for each of the subjects, and waits until it listens.
func serve(t *testing.T, subjects []string, args ...string) *server {
	t.Helper()
	chain, key, err := cert.GenerateSelfSignedCertKey(bridge, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(chain)
	s := &server{
		secrets: t.TempDir(), ca: save(t, string(chain)+string(key)),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: trust}},
	}
	for _, subject := range subjects {
		if err := os.WriteFile(filepath.Join(s.secrets, subject), []byte(rand.Text()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s.Process = labtest.Start(t, append([]string{
		"serve", "--listen", bridge + ":0", "--secrets", s.secrets, "--tls-cert", s.ca, "--tls-key", s.ca,
	}, args...)...)
	labtest.Eventually(t, 30*time.Second, func() error {
		match := regexp.MustCompile(`listening on (\S+)\n`).FindStringSubmatch(s.Stderr())
		if match == nil {
			return errors.New("the server is not listening")
		}
		s.url = "https://" + match[1]
		return nil
	})
	return s
}

// fetch asks for a path with a subject's secret, or with "" none, and returns the body.
func (s *server) fetch(t *testing.T, wantStatus int, path, subject string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	if subject != "" {
		request.Header.Set("Authorization", "Bearer "+read(t, filepath.Join(s.secrets, subject)))
	}
	response, err := s.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != wantStatus {
		t.Fatalf("%s with the secret of %q: %d, want %d (%v)", path, subject, response.StatusCode, wantStatus, err)
	}
	return string(body)
}

func (s *server) pointer(t *testing.T, args ...string) string {
	t.Helper()
	return render(t, append(args, "--pointer", s.url, "--secrets", s.secrets, "--tls-ca", s.ca)...).Stdout
}

func render(t *testing.T, args ...string) labtest.Result {
	t.Helper()
	run := labtest.Installer(t, append([]string{"render"}, args...)...)
	if run.ExitCode != 0 {
		t.FailNow()
	}
	return run
}

func awaitWorking(t *testing.T, name string) {
	t.Helper()
	labtest.Eventually(t, 2*time.Minute, func() error { return labtest.Working(t, name) })
}

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func wantIn(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}
