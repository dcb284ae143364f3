//go:build lab

package stock

import (
	"crypto/elliptic"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	certsv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/testkit/csrtest"
	"github.com/installer/installer/internal/testkit/labtest"
)

type request = *certsv1.CertificateSigningRequest

// submit creates a CSR as its requester: with the token if there is one, else by impersonation.
func submit(t *testing.T, name string, object request, token string) {
	t.Helper()
	config := labtest.RESTConfig()
	if token != "" {
		config = rest.AnonymousClientConfig(config)
		config.BearerToken = token
	} else {
		config.Impersonate = rest.ImpersonationConfig{UserName: object.Spec.Username, Groups: object.Spec.Groups}
	}
	object.Name = name
	requests := kubernetes.NewForConfigOrDie(config).CertificatesV1().CertificateSigningRequests()
	labtest.Eventually(t, 10*time.Second, func() error { // a new token or binding takes a moment to count
		_, err := requests.Create(t.Context(), object, metav1.CreateOptions{})
		return err
	})
}

func approved(t *testing.T, name string) bool {
	t.Helper()
	object, err := labtest.Client().CertificatesV1().CertificateSigningRequests().
		Get(t.Context(), name, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if len(object.Status.Conditions) > 0 && object.Status.Conditions[0].Reason != "InstallerApproved" {
		t.Errorf("%s has the condition %+v, which is not our approval", name, object.Status.Conditions[0])
	}
	return len(object.Status.Conditions) > 0
}

// mint stores a token as version 1 of the format has it, which every later release must go on reading.
func mint(t *testing.T, id, node string) string {
	t.Helper()
	labtest.Kubectl(t, fmt.Sprintf(`create -f - <<EOF
apiVersion: v1
kind: Secret
type: bootstrap.kubernetes.io/token
metadata:
  name: bootstrap-token-%[1]s
  namespace: kube-system
  labels: {installer.installer.github.io/token: join}
  annotations: {installer.installer.github.io/node: %[2]s}
stringData:
  token-id: %[1]s
  token-secret: "0123456789abcdef"
  expiration: "%[3]s"
  usage-bootstrap-authentication: "true"
  auth-extra-groups: system:bootstrappers:installer:nodes
EOF`, id, node, time.Now().Add(time.Hour).UTC().Format(time.RFC3339)))
	return id + ".0123456789abcdef"
}

// leaveApprovalsToUs lets anyone ask, and stops the cluster from approving renewals by itself.
func leaveApprovalsToUs(t *testing.T) {
	t.Helper()
	labtest.Kubectl(t,
		"delete clusterrolebinding kubeadm:node-autoapprove-certificate-rotation anyone --ignore-not-found")
	labtest.Kubectl(t,
		"create clusterrolebinding anyone --clusterrole system:node-bootstrapper --group system:authenticated")
}

// The hosts of this inventory do not exist: approve connects to none.
const listed = `workers:
  hosts:
    a: {ansible_host: 10.77.1.1, node_extra_sans: ["*.pool.test", 10.0.0.0/8, 10.77.0.10, "*.*.*"]}
    b: {ansible_host: 10.77.1.2, node_extra_sans: [b.pool.test]}
    nat1: {ansible_host: 192.0.2.1, ansible_port: 2201}
    nat2: {ansible_host: 192.0.2.1, ansible_port: 2202}
    fresh: {}
    twice: {}
    existing: {}
    reserved: {}
bastions:
  hosts:
    bastion: {ansible_host: 10.77.1.9}
`

func TestPolicyAgainstTheRealAPI(t *testing.T) {
	leaveApprovalsToUs(t)
	labtest.Kubectl(t, `create -f - <<EOF
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "existing"},
  "status": {"addresses": [{"type": "InternalIP", "address": "10.77.1.50"}]}}
EOF`)
	defer labtest.Kubectl(t, "delete node existing")
	labtest.Kubectl(t, "create service clusterip web --tcp 80 --clusterip 10.96.5.5")
	tokenOfA, _ := mint(t, "aaaaaa", "a"), mint(t, "rrrrrr", "reserved")
	defer labtest.Kubectl(t, "-n kube-system delete secret bootstrap-token-aaaaaa bootstrap-token-rrrrrr")

	sans, from := csrtest.SANs, csrtest.From
	client, serving := csrtest.Client, csrtest.Serving
	account := from("system:serviceaccount:kube-system:node-bootstrapper")
	otherToken := from("system:bootstrap:zzzzzz", "system:bootstrappers")
	bad := map[string]request{
		"api-address":             serving("a", sans("a", "10.77.0.10")),
		"api-name":                serving("a", sans("cp1")),
		"api-service":             serving("a", sans("kubernetes.default.svc")),
		"api-service-address":     serving("a", sans("10.96.0.1")),
		"service-address":         serving("a", sans("10.96.5.5")),
		"service-name":            serving("a", sans("web.default.svc")),
		"others-address":          serving("a", sans("10.77.1.2")),
		"others-name":             serving("a", sans("b")),
		"others-san":              serving("a", sans("b.pool.test")),
		"bastions-address":        serving("a", sans("10.77.1.9")),
		"other-nodes-address":     serving("a", sans("10.77.1.50")),
		"unknown-address":         serving("b", sans("b", "203.0.113.9")),
		"unknown-name":            serving("b", sans("bank.example.com")),
		"shared-address":          serving("nat1", sans("192.0.2.1")),
		"wildcard":                serving("a", sans("*.pool.test")),
		"loopback":                serving("a", sans("127.0.0.1")),
		"localhost":               serving("a", sans("localhost")),
		"no-san":                  serving("a", sans()),
		"email":                   serving("a", csrtest.WithEmail),
		"uri":                     serving("a", csrtest.WithURI),
		"ca":                      serving("a", csrtest.AsCA),
		"weak-rsa":                serving("a", csrtest.RSA(1024)),
		"weak-curve":              serving("a", csrtest.Curve(elliptic.P224())),
		"serving-for-clients":     serving("a", csrtest.Usages("digital signature", "server auth", "client auth")),
		"serving-by-stranger":     serving("a", from("mallory")),
		"serving-by-account":      serving("a", account),
		"masters":                 client("a", csrtest.Organization("system:nodes", "system:masters")),
		"no-organization":         client("a", csrtest.Organization()),
		"client-with-san":         client("a", sans("a")),
		"client-ca":               client("a", csrtest.AsCA),
		"client-by-stranger":      client("b", from("mallory")),
		"client-by-namesake":      client("b", from("system:node:b")),
		"client-by-other-account": client("b", from("system:serviceaccount:default:node-bootstrapper")),
		"revoked-token":           client("b", from("system:bootstrap:bbbbbb", "system:bootstrappers", csr.TokenGroup)),
		"shared-over-node":        client("existing", account),
		"shared-over-token":       client("reserved", account),
		"two-requesters-1":        client("twice", account),
		"two-requesters-2":        client("twice", otherToken),
	}
	good := map[string]request{
		"renewal":    client("a"),
		"declared":   serving("a", sans("a", "10.77.1.1")),
		"by-pattern": serving("a", sans("x.pool.test", "10.5.5.5")),
		"shared":     client("fresh", account),
	}
	ignored := map[string]request{
		"unlisted": serving("unlisted"), "not-a-node": serving("bastion"),
		"other-signer": client("a", func(r *csrtest.Request) { r.Spec.SignerName = "example.com/signer" }),
	}
	for _, requests := range []map[string]request{bad, good, ignored} {
		for name, object := range requests {
			submit(t, name, object, "")
		}
	}
	bad["token-for-another"], good["token"] = client("b"), client("a")
	submit(t, "token-for-another", bad["token-for-another"], tokenOfA)
	submit(t, "token", good["token"], tokenOfA)

	inventory := labtest.Inventory(t, listed)
	labtest.Report(t, 0, "approve", "-i", inventory, "--check")
	labtest.Report(t, 2, "approve", "-i", inventory, "--node", "fresh", "--require-bound-token", "--timeout", "4s")
	if approved(t, "renewal") || approved(t, "shared") {
		t.Fatal("--check or --require-bound-token approved")
	}
	r := labtest.Report(t, 2, "approve", "-i", inventory, "--timeout", "12s")
	reported := map[string]string{}
	for _, host := range r.Hosts {
		for _, entry := range host.CSRs {
			reported[entry.Name] = entry.Decision
		}
	}
	for want, requests := range map[string]map[string]request{"refused": bad, "approved": good, "": ignored} {
		for name := range requests {
			if reported[name] != want || approved(t, name) != (want == "approved") {
				t.Errorf("%s is reported as %q, want %q; approved: %t", name, reported[name], want, approved(t, name))
			}
		}
	}
	if host := labtest.HostIn(t, r, "a"); host.Status != "changed" {
		t.Errorf("a is %s: refusals must not fail a host that has its certificates", host.Status)
	}
	labtest.WantFailure(t, r, "twice", "csr-refused", "two requesters")
	labtest.WantFailure(t, r, "nat2", "csr-missing")

	labtest.Report(t, 2, "approve", "--node", "existing", "--rejoin", "--timeout", "4s")
	if !approved(t, "shared-over-node") {
		t.Error("--rejoin did not approve for a Node that is not Ready")
	}
}

func TestNearlyMatchingNameIsPointedOut(t *testing.T) {
	leaveApprovalsToUs(t)
	submit(t, "fqdn",
		csrtest.Client("near01.example.test", csrtest.From("system:serviceaccount:kube-system:node-bootstrapper")), "")
	r := labtest.Report(t, 2, "approve", "--node", "near1", "--timeout", "2h")
	labtest.WantFailure(t, r, "near1", "csr-missing", "node_name: near01.example.test")
	if approved(t, "fqdn") {
		t.Error("the near match was approved")
	}
}

func TestWatchApprovesAsRequestsCome(t *testing.T) {
	leaveApprovalsToUs(t)
	run := labtest.Start(t, "approve", "--watch", "--node", "watched", "-o", "json")
	var want []string
	for i := range 3 {
		name := fmt.Sprint("watched-", i)
		submit(t, name, csrtest.Serving("watched"), "")
		labtest.Eventually(t, 30*time.Second, func() error {
			if !strings.Contains(run.Stderr(), "approved serving CSR "+name) || !approved(t, name) {
				return fmt.Errorf("%s is pending", name)
			}
			return nil
		})
		want = append(want, name)
	}
	run.Signal(t, syscall.SIGTERM)
	var got []string
	for _, entry := range run.Wait(t).Report(t, 143).Hosts[0].CSRs {
		got = append(got, entry.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the report has %q, want %q", got, want)
	}
}
