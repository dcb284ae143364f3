package builtin_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/installer/installer/internal/testkit/sshtest"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks/internal/moduletest"
)

// overSSH returns a bench whose host is this machine, through an sshd with the settings.
func overSSH(t *testing.T, settings ...string) *moduletest.Bench {
	t.Helper()
	sshd, bench := sshtest.Start(t, settings...), local(t)
	bench.Inventory = bench.Path("hosts.ini")
	bench.Write(t, "hosts.ini", fmt.Sprintf(
		"there ansible_host=%s ansible_port=%d ansible_user=%s ansible_ssh_private_key_file=%s "+
			"ansible_ssh_common_args='-o UserKnownHostsFile=%s'\n",
		sshd.Address, sshd.Port, sshd.User, sshd.KeyFile, sshd.KnownHosts))
	return bench
}

// pathWith returns a directory with the basic tools and one more program.
func pathWith(t *testing.T, program string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range strings.Fields("cat grep head mktemp rm sed sha256sum stat tr " + program) {
		must(t, os.Symlink(sshtest.Program(t, name), filepath.Join(dir, name)))
	}
	return dir
}

func TestHTTPThroughTheHost(t *testing.T) {
	t.Parallel()
	for name, forwarding := range map[string]string{"forwarding": "yes", "curl": "no", "wget": "no"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bench, server := overSSH(t, "AllowTcpForwarding "+forwarding), newServer(t)
			environment := ", environment: {PATH: " + pathWith(t, strings.TrimPrefix(name, "forwarding")) + "}"
			spy := bench.Spy()
			bench.Converges(t, "spied: {module: get_url, with: {url: '"+server.URL+
				"/redirect?to=/private', dest: '{{ d }}/f', user: ops, password: open-sesame}}"+environment)
			if got := bench.Read(t, "f"); got != payload {
				t.Errorf("downloaded %q", got)
			}
			bench.Want(t, runner.OK, "spied: {module: uri, with: {url: "+server.URL+
				`/echo, method: PUT, body: "a\nb", headers: {X-Token: 'open"ses\ame'}}}, register: r, `+
				`failed_when: "r.json.method != 'PUT' or r.json.body.split() != ['a', 'b'] `+
				`or r.json.token | length != 12 or r.x_request_id != '7'"`+environment)
			bench.Fails(t, "uri: {url: "+server.URL+"/missing}"+environment, "Status code was 404")
			bench.Fails(t, "get_url: {url: "+server.URL+"/cut, dest: '{{ d }}/cut'}"+environment, "/cut")
			spy.WantNoArgument(t, "open")

			port := server.URL[strings.LastIndex(server.URL, ":")+1:]
			bench.Want(t, runner.OK, "wait_for: {port: "+port+", timeout: 5}")
			bench.Fails(t, "wait_for: {port: "+port+", state: stopped, timeout: 0}", "still there")
			bench.Want(t, runner.OK, "wait_for: {port: '{{ ansible_port }}', search_regex: OpenSSH, timeout: 5}")
		})
	}
}

func TestRedirectKeepsSecretsFromOtherServers(t *testing.T) {
	t.Parallel()
	bench, first, second := local(t), newServer(t), newServer(t)
	task := func(to, want string) string {
		return "uri: {url: '" + first.URL + "/redirect?to=" + to +
			"', user: a, password: hidden, force_basic_auth: true, headers: {X-Token: t}}, " +
			"register: r, failed_when: '[r.json.token, r.json.authorization] | select | list | length != " + want + "'"
	}
	bench.Want(t, runner.OK, task("/echo", "2"))
	bench.Want(t, runner.OK, task(second.URL+"/echo", "0"))
	bench.Fails(t, "get_url: {url: '"+first.URL+"/redirect?to=file://{{ d }}/play.yaml', dest: '{{ d }}/f'}",
		"must start with http")
}

func TestCertificatesAreVerified(t *testing.T) {
	t.Parallel()
	bench, server := local(t), httptest.NewTLSServer(site())
	defer server.Close()
	bench.Write(t, "ca.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	task := "uri: {url: " + server.URL + "/echo"
	bench.Fails(t, task+"}", "certificate")
	bench.Want(t, runner.OK, task+", validate_certs: false}")
	bench.Want(t, runner.OK, task+", ca_path: '{{ d }}/ca.pem'}")
	bench.Want(t, runner.OK, task+"}, environment: {SSL_CERT_FILE: '{{ d }}/ca.pem'}")
}

func TestTheTasksProxyIsUsed(t *testing.T) {
	t.Parallel()
	var asked atomic.Value
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Store(r.RequestURI)
	}))
	defer proxy.Close()
	// The address is this machine's, but is not loopback, which is never proxied.
	address := strings.Replace(proxy.URL, "127.0.0.1", "0.0.0.0", 1)
	bench := local(t)
	for options, want := range map[string]string{
		"}, environment: {no_proxy: '', NO_PROXY: ''": address + "/a",
		"}, environment: {no_proxy: 0.0.0.0":          "/a",
		", use_proxy: false}, environment: {a: b":     "/a",
	} {
		bench.Want(t, runner.OK, "uri: {url: '"+address+"/a'"+options+", http_proxy: '"+proxy.URL+"'}")
		if asked.Load() != want {
			t.Errorf("%s: the server was asked for %v, want %s", options, asked.Load(), want)
		}
	}
}

func TestSilentServerTimesOut(t *testing.T) {
	t.Parallel()
	local(t).Fails(t, "uri: {url: "+newServer(t).URL+"/silent, timeout: 0.2}", "timed out")
}
