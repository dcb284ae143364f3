package csr_test

import (
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	certsv1 "k8s.io/api/certificates/v1"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/testkit/csrtest"
)

var now = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

// facts describes the worker n1, with nothing known against it.
func facts() csr.Facts {
	return csr.Facts{
		Now: now, Node: "n1",
		Client: csr.ClientFacts{
			Shared: csr.SharedForNewNodes,
			Token:  &csr.Token{ID: "abcdef", Node: "n1", Created: now.Add(-time.Minute), Expires: now.Add(time.Minute)},
		},
		Serving: csr.ServingFacts{
			Host: csr.Host{
				Identity: []string{"n1", "10.0.0.21"},
				Extra:    []string{"n1.example.com", "192.0.2.7", "*.pool.example.com", "10.1.0.0/16", "fd00:1::/64"},
				Pinned:   []string{"host-a", "172.16.0.21"},
			},
			API: csr.API{
				Endpoints: []string{"api.example.com", "10.0.0.1"}, ControlPlaneHosts: 3,
				SANs: []string{"cp1", "10.0.0.11", "10.96.0.1", "*.api.example.com"},
			},
			Lookups: &csr.Lookups{
				Resolved:  []string{"198.51.100.21"},
				Claimants: map[string]string{"n2": "host n2", "10.1.0.22": "Node n2", "n2.pool.example.com": "host n2"},
				Services: csr.Services{
					Domain: "corp.local", Ranges: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12")},
					Owners: map[string]string{"web.shop": "shop/web", "10.1.9.9": "shop/web"},
				},
			},
		},
	}
}

func request(object *certsv1.CertificateSigningRequest) *csr.Request {
	object.Name, object.CreationTimestamp.Time = "csr-this", now
	return csr.Parse(object)
}

// policyCase is approved if refusal is "", and else refused with a reason that mentions it.
type policyCase struct {
	name    string
	edit    csrtest.Edit
	know    func(*csr.Facts)
	refusal string
}

func check(t *testing.T, build func(csrtest.Edit) *certsv1.CertificateSigningRequest, cases []policyCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			known := facts()
			if c.know != nil {
				c.know(&known)
			}
			if c.edit == nil {
				c.edit = func(*csrtest.Request) {}
			}
			verdict := csr.Review(request(build(c.edit)), known)
			if verdict.Approve != (c.refusal == "") || verdict.Reason == "" ||
				!strings.Contains(verdict.Reason, c.refusal) {
				t.Errorf("verdict %+v, want the refusal %q", verdict, c.refusal)
			}
		})
	}
}

func client(first ...csrtest.Edit) func(csrtest.Edit) *certsv1.CertificateSigningRequest {
	return func(edit csrtest.Edit) *certsv1.CertificateSigningRequest {
		return csrtest.Client("n1", append(first, edit)...)
	}
}

func serving(edit csrtest.Edit) *certsv1.CertificateSigningRequest {
	return csrtest.Serving("n1", edit)
}

func TestRulesForEveryRequest(t *testing.T) {
	addUsage := func(usage certsv1.KeyUsage) csrtest.Edit {
		return func(r *csrtest.Request) { r.Spec.Usages = append(r.Spec.Usages, usage) }
	}
	cases := []policyCase{
		{name: "plain"},
		{name: "RSA 2048", edit: csrtest.RSA(2048)},
		{name: "P-384", edit: csrtest.Curve(elliptic.P384())},
		{name: "Ed25519", edit: func(r *csrtest.Request) { r.Key = ed25519.NewKeyFromSeed(make([]byte, 32)) }},
		{name: "key encipherment", edit: addUsage(certsv1.UsageKeyEncipherment)},
		{name: "says it is no CA", edit: csrtest.Extension(19, struct{}{})},
		{"RSA 1024", csrtest.RSA(1024), nil, "weaker than RSA 2048"},
		{"P-224", csrtest.Curve(elliptic.P224()), nil, "weaker than P-256"},
		{"forged", func(r *csrtest.Request) { r.Forged = true }, nil, "self-signature"},
		{
			"another's name",
			func(r *csrtest.Request) { r.Body.Subject.CommonName = "system:node:n2" }, nil, "common name",
		},
		{
			"name in upper case",
			func(r *csrtest.Request) { r.Body.Subject.CommonName = "system:node:N1" }, nil, "common name",
		},
		{"not a node's name", func(r *csrtest.Request) { r.Body.Subject.CommonName = "admin" }, nil, "common name"},
		{"two names", func(r *csrtest.Request) {
			name := func(text string) pkix.AttributeTypeAndValue {
				return pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: text}
			}
			r.Body.Subject.ExtraNames = []pkix.AttributeTypeAndValue{name("admin"), name("system:node:n1")}
		}, nil, "more than one"},
		{
			"unit in the subject",
			func(r *csrtest.Request) { r.Body.Subject.OrganizationalUnit = []string{"x"} }, nil, "subject",
		},
		{"no organization", csrtest.Organization(), nil, "organization"},
		{"masters too", csrtest.Organization("system:nodes", "system:masters"), nil, "organization"},
		{"extra usage", addUsage(certsv1.UsageCertSign), nil, "usages"},
		{"both kinds of usage", csrtest.Usages("digital signature", "client auth", "server auth"), nil, "usages"},
		{"missing usage", func(r *csrtest.Request) { r.Spec.Usages = r.Spec.Usages[1:] }, nil, "usages"},
		{"CA", csrtest.AsCA, nil, "CA"},
		{"signs certificates", csrtest.Extension(15, asn1.BitString{Bytes: []byte{0x04}, BitLength: 6}), nil, "CA"},
		{"malformed constraints", csrtest.Extension(19, "text"), nil, "malformed"},
		{"email", csrtest.WithEmail, nil, "email"},
		{"URI", csrtest.WithURI, nil, "URI"},
		{
			"SAN of another type",
			csrtest.Extension(17, []asn1.RawValue{{Class: asn1.ClassContextSpecific, Tag: 8, Bytes: []byte{1}}}),
			nil, "other SAN",
		},
		{"from another node", csrtest.From("system:node:n2", "system:nodes"), nil, "requester"},
		{"from a namesake outside the group", csrtest.From("system:node:n1", "system:authenticated"), nil, "requester"},
		{"from an administrator", csrtest.From("kubernetes-admin", "system:masters"), nil, "requester"},
		{"after leave", nil, func(f *csr.Facts) { f.Left = true }, "leave"},
	}
	t.Run("client", func(t *testing.T) { check(t, client(), cases) })
	t.Run("serving", func(t *testing.T) { check(t, serving, cases) })
}

var (
	fromOurToken   = csrtest.From("system:bootstrap:abcdef", "system:bootstrappers", csr.TokenGroup)
	fromOtherToken = csrtest.From("system:bootstrap:zzzzzz", "system:bootstrappers")
)

func TestOurTokens(t *testing.T) {
	check(t, client(fromOurToken), []policyCase{
		{name: "for this node"},
		{name: "in join, over a Ready Node", know: func(f *csr.Facts) {
			f.Client.Shared, f.Exists, f.Ready = csr.SharedNotInJoin, true, true
		}},
		{"for another node", nil, func(f *csr.Facts) { f.Client.Token.Node = "n2" }, `minted for "n2"`},
		{"expired", nil, func(f *csr.Facts) { f.Client.Token.Expires = now }, "expired"},
		{"revoked", nil, func(f *csr.Facts) { f.Client.Token = nil }, "revoked"},
		{"another ID", nil, func(f *csr.Facts) { f.Client.Token.ID = "other1" }, "revoked"},
		{
			"newer than the request", nil,
			func(f *csr.Facts) { f.Client.Token.Created = now.Add(time.Second) }, "older than token",
		},
		{
			"in our group, posing as the node",
			csrtest.From("system:node:n1", "system:nodes", csr.TokenGroup), nil, "not one that we minted",
		},
		{"with a name", csrtest.SANs("n1"), nil, "no SANs"},
		{"with an address", csrtest.SANs("10.0.0.21"), nil, "no SANs"},
	})
	check(t, serving, []policyCase{{"asking to serve", fromOurToken, nil, "requester"}})
}

func TestSharedCredentials(t *testing.T) {
	rival := func(from csrtest.Edit, age time.Duration, state csr.State) func(*csr.Facts) {
		other := request(csrtest.Client("n1", from))
		other.Name, other.Created, other.State = "csr-rival", now.Add(-age), state
		return func(f *csr.Facts) { f.Client.Others = []*csr.Request{other} }
	}
	account := func(name string) csrtest.Edit {
		return csrtest.From("system:serviceaccount:"+name, "system:serviceaccounts")
	}
	policy := func(shared csr.SharedPolicy, exists, ready bool) func(*csr.Facts) {
		return func(f *csr.Facts) { f.Client.Shared, f.Exists, f.Ready = shared, exists, ready }
	}
	check(t, client(fromOtherToken), []policyCase{
		{name: "another tool's token"},
		{name: "kube-system's account", edit: account("kube-system:node-bootstrapper")},
		{name: "OpenShift 3's account", edit: account("openshift-infra:node-bootstrapper")},
		{name: "OpenShift 4's account", edit: account("openshift-machine-config-operator:node-bootstrapper")},
		{name: "--rejoin over a dead Node", know: policy(csr.SharedForNodesNotReady, true, false)},
		{name: "the newest", know: rival(fromOtherToken, time.Second, csr.Pending)},
		{name: "a newer one was denied", know: rival(fromOtherToken, -time.Second, csr.Denied)},
		{"the account in another namespace", account("default:node-bootstrapper"), nil, "requester"},
		{"a token's name outside its group", csrtest.From("system:bootstrap:zzzzzz"), nil, "requester"},
		{"in join", nil, policy(csr.SharedNotInJoin, false, false), "only `installer approve`"},
		{"--require-bound-token", nil, policy(csr.SharedTurnedOff, false, false), "--require-bound-token"},
		{"over a dead Node", nil, policy(csr.SharedForNewNodes, true, false), "--rejoin"},
		{"--rejoin over a Ready Node", nil, policy(csr.SharedForNodesNotReady, true, true), "Ready"},
		{"a token of ours is waiting", nil, func(f *csr.Facts) { f.Client.HasToken = true }, "token was minted"},
		{"for a control-plane host", nil, func(f *csr.Facts) { f.Client.ControlPlane = true }, "control-plane host"},
		{"not the newest", nil, rival(fromOtherToken, -time.Second, csr.Pending), "newer"},
		{"a newer one was issued", nil, rival(fromOtherToken, -time.Second, csr.Issued), "newer"},
		{"a tie", nil, rival(fromOtherToken, 0, csr.Pending), "exactly as new"},
		{
			"two requesters", nil, rival(account("kube-system:node-bootstrapper"), time.Hour, csr.Pending),
			"two requesters",
		},
	})

	known := facts()
	rival(fromOtherToken, time.Second, csr.Pending)(&known)
	verdict := csr.Review(request(csrtest.Client("n1", fromOtherToken)), known)
	if !strings.Contains(verdict.Warning, "competing keys") {
		t.Errorf("verdict %+v, want a warning of competing keys", verdict)
	}
}

func TestOwnership(t *testing.T) {
	sans := csrtest.SANs
	as := func(edit func(*csr.Host)) func(*csr.Facts) { return func(f *csr.Facts) { edit(&f.Serving.Host) } }
	extra := func(san string) func(*csr.Facts) { return as(func(h *csr.Host) { h.Extra = append(h.Extra, san) }) }
	pinned := func(san string) func(*csr.Facts) { return as(func(h *csr.Host) { h.Pinned = append(h.Pinned, san) }) }
	identity := func(san string) func(*csr.Facts) {
		return as(func(h *csr.Host) { h.Identity = append(h.Identity, san) })
	}
	reported := func(san string) func(*csr.Facts) { return as(func(h *csr.Host) { h.Reported = []string{san} }) }
	controlPlane := func(hosts int, know func(*csr.Facts)) func(*csr.Facts) {
		return func(f *csr.Facts) {
			know(f)
			f.Serving.Host.ControlPlane, f.Serving.API.ControlPlaneHosts = true, hosts
		}
	}
	check(t, serving, []policyCase{
		{name: "declared", edit: sans("n1", "10.0.0.21", "n1.example.com", "192.0.2.7")},
		{name: "in another spelling", edit: sans("N1.Example.COM.", "::ffff:10.0.0.21")},
		{name: "by glob and CIDR", edit: sans("x.pool.example.com", "10.1.2.3", "fd00:1::5")},
		{name: "resolved and pinned", edit: sans("198.51.100.21", "host-a", "172.16.0.21")},
		{name: "reported and trusted", edit: sans("203.0.113.5"), know: reported("203.0.113.5")},
		{name: "another's, on the operator's word", edit: sans("10.1.0.22"), know: extra("10.1.0.22")},
		{"none", sans(), nil, "no DNS or IP SAN"},
		{"one of several is unknown", sans("n1", "10.0.0.21", "203.0.113.5"), nil, "203.0.113.5 is not known"},
		{"glob over two labels", sans("a.b.pool.example.com"), nil, "not known"},
		{"glob as a suffix", sans("x.pool.example.com.evil.test"), nil, "not known"},
		{"glob over an address", sans("10.0.0.99"), extra("*.*.*.*"), "not known"},
		{"not a name", sans("n1 n2"), nil, "not a DNS name"},
		{"wildcard", sans("*.pool.example.com"), nil, "wildcard"},
		{"loopback", sans("127.0.0.1"), identity("127.0.0.1"), "loopback"},
		{"IPv6 loopback", sans("::1"), extra("::/0"), "loopback"},
		{"unspecified", sans("0.0.0.0"), extra("0.0.0.0/0"), "loopback"},
		{"localhost", sans("localhost"), extra("localhost"), "loopback"},
		{"another host's, by glob", sans("n2.pool.example.com"), nil, "belongs to host n2"},
		{"another Node's, by CIDR", sans("10.1.0.22"), nil, "belongs to Node n2"},
		{"another host's, pinned", sans("n2"), pinned("n2"), "belongs to host n2"},
		{"another host's, reported", sans("n2"), reported("n2"), "belongs to host n2"},
		{"a Service's address, by CIDR", sans("10.1.9.9"), nil, "Service shop/web"},
		{"in the Service range", sans("10.96.7.7"), pinned("10.96.7.7"), "Service range"},
		{"a Service's short name", sans("web.shop"), reported("web.shop"), "Service shop/web"},
		{"a Service's name", sans("hook.system.svc"), extra("*.*.*"), "Services"},
		{"a Service's full name", sans("hook.system.svc.corp.local"), pinned("hook.system.svc.corp.local"), "Services"},
		{"with the lookups missing", sans("host-a"), func(f *csr.Facts) { f.Serving.Lookups = nil }, "belongs to"},

		{"the API's address", sans("10.0.0.1"), identity("10.0.0.1"), "10.0.0.1 is the API's address"},
		{
			"the API's address as a name", func(r *csrtest.Request) { r.Body.DNSNames = []string{"10.0.0.1"} },
			extra("10.0.0.0/8"), "API's address",
		},
		{"the API's name", sans("API.example.com."), extra("api.example.com"), "API's name"},
		{"under the API's wildcard", sans("x.api.example.com"), extra("x.api.example.com"), "API's name"},
		{"kubernetes", sans("kubernetes"), controlPlane(1, identity("kubernetes")), "API's name"},
		{name: "a control-plane host's own", edit: sans("cp1"), know: controlPlane(3, identity("cp1"))},
		{name: "its own, by its record", edit: sans("10.0.0.11"), know: controlPlane(3, pinned("10.0.0.11"))},
		{
			name: "the endpoint, where it is the host", edit: sans("10.0.0.1"),
			know: controlPlane(3, identity("10.0.0.1")),
		},
		{name: "the endpoint, of the only host", edit: sans("10.0.0.1"), know: controlPlane(1, pinned("10.0.0.1"))},
		{"a virtual address, pinned", sans("10.0.0.1"), controlPlane(3, pinned("10.0.0.1")), "may be shared"},
		{"a virtual address, listed", sans("10.0.0.1"), controlPlane(1, extra("10.0.0.1")), "may be shared"},
		{
			"another control-plane host's, reported", sans("10.0.0.11"),
			controlPlane(3, reported("10.0.0.11")), "API's address",
		},
		{"the API's Service address", sans("10.96.0.1"), controlPlane(1, pinned("10.96.0.1")), "Service range"},
	})

	verdict := csr.Review(request(serving(sans("n1", "203.0.113.5", "10.0.0.1"))), facts())
	if !slices.Equal(verdict.Unlisted, []string{"203.0.113.5"}) {
		t.Errorf("node_extra_sans could grant %q, want only the unknown address", verdict.Unlisted)
	}
}

// Skipping the lookups must never change a verdict.
func TestLookupsAreAskedForWhenTheyMatter(t *testing.T) {
	for _, controlPlane := range []bool{false, true} {
		for _, san := range []string{
			"n1", "n1.example.com", "host-a", "x.pool.example.com", "10.1.0.22", "10.0.0.1", "cp1", "127.0.0.1",
		} {
			r, known := request(serving(csrtest.SANs(san))), facts()
			known.Serving.Host.ControlPlane = controlPlane
			full := csr.Review(r, known)
			known.Serving.Lookups = nil
			if !known.Serving.NeedsLookups(r) && csr.Review(r, known).Reason != full.Reason {
				t.Errorf("%s is judged otherwise without the lookups that it does not ask for", san)
			}
		}
	}
}

func TestOtherSignersAreNotOurs(t *testing.T) {
	object := csrtest.Client("n1", func(r *csrtest.Request) {
		r.Spec.SignerName = certsv1.KubeAPIServerClientSignerName
	})
	if r := csr.Parse(object); r != nil {
		t.Errorf("parsed %+v", r)
	}
}

func TestStem(t *testing.T) {
	for _, name := range []string{"node1", "Node-01", "node_001.example.com"} {
		if stem := csr.Stem(name); stem != "node1" {
			t.Errorf("Stem(%q) = %q", name, stem)
		}
	}
	if csr.Stem("node10") == "node1" || csr.Stem("10.0.0.1") == csr.Stem("10.0.0.2") {
		t.Error("different nodes share a stem")
	}
}

// Whatever the bytes, a review ends, and approves only what the host owns.
func FuzzReview(f *testing.F) {
	for _, edit := range []csrtest.Edit{
		csrtest.SANs("n1", "10.0.0.21"), csrtest.SANs("n2"), csrtest.AsCA, csrtest.WithURI,
	} {
		block, _ := pem.Decode(serving(edit).Spec.Request)
		f.Add(block.Bytes)
	}
	f.Fuzz(func(t *testing.T, der []byte) {
		object := csrtest.Serving("n1")
		object.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
		r := request(object)
		if csr.Review(r, facts()).Approve && !slices.Equal(r.SANs(), []string{"n1", "10.0.0.21"}) {
			t.Errorf("approved %q", r.SANs())
		}
	})
}
