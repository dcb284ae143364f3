package csr

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certsv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
)

const (
	nodeUserPrefix = "system:node:"
	nodesGroup     = "system:nodes"
)

// Kind is which of a kubelet's two certificates a request is for.
type Kind string

// The kinds, as the report names them.
const (
	Client  Kind = "client"
	Serving Kind = "serving"
)

// State is how far a request has come.
type State int

// The states. Only Pending and Approved can change.
const (
	Pending  State = iota
	Approved       // but not signed yet
	Issued
	Denied
	Failed // the signer would not sign it
)

// Request is a CSR to one of the kubelet signers, parsed.
type Request struct {
	Name    string
	Kind    Kind
	Created time.Time
	// Node is the node that it names, or "" if it names none.
	Node string
	// User and Groups are the requester, as the API server recorded it.
	User   string
	Groups []string
	Usages []certsv1.KeyUsage
	State  State
	// Remark is the message of a Denied or Failed condition.
	Remark string

	// body is parsed again for each review: most requests never get one, and a parsed one is large.
	body []byte
	sans []string
}

// Parse reads a CSR. It returns nil for another signer's.
func Parse(object *certsv1.CertificateSigningRequest) *Request {
	r := &Request{
		Name: object.Name, Created: object.CreationTimestamp.Time,
		User: object.Spec.Username, Groups: object.Spec.Groups, Usages: object.Spec.Usages,
		body: object.Spec.Request,
	}
	switch object.Spec.SignerName {
	case certsv1.KubeAPIServerClientKubeletSignerName:
		r.Kind = Client
	case certsv1.KubeletServingSignerName:
		r.Kind = Serving
	default:
		return nil
	}
	r.State, r.Remark = stateOf(object.Status)
	if body, err := r.parseBody(); err == nil {
		r.Node, r.sans = NodeOf(body.Subject.CommonName), SANs(body.DNSNames, body.IPAddresses)
	}
	if r.Node == "" { // so that a malformed request is reported under the node that sent it
		r.Node = NodeOf(r.User)
	}
	return r
}

// WithStatus returns the request as it is with a later status. The rest of a CSR never changes.
func (r *Request) WithStatus(status certsv1.CertificateSigningRequestStatus) *Request {
	later := *r
	later.State, later.Remark = stateOf(status)
	return &later
}

// NodeOf returns the NAME of a user or common name system:node:NAME, or "".
func NodeOf(user string) string {
	if name, ok := strings.CutPrefix(user, nodeUserPrefix); ok {
		return name
	}
	return ""
}

func stateOf(status certsv1.CertificateSigningRequestStatus) (State, string) {
	state := Pending
	for _, condition := range status.Conditions {
		switch {
		case condition.Status == corev1.ConditionFalse:
		case condition.Type == certsv1.CertificateDenied:
			return Denied, strings.TrimSpace(condition.Reason + " " + condition.Message)
		case condition.Type == certsv1.CertificateFailed:
			return Failed, strings.TrimSpace(condition.Reason + " " + condition.Message)
		case condition.Type == certsv1.CertificateApproved:
			state = Approved
		}
	}
	if len(status.Certificate) > 0 {
		state = Issued
	}
	return state, ""
}

// parseBody reads the first PEM block, which is the one that the signer signs.
func (r *Request) parseBody() (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(r.body)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return nil, errors.New("it holds no PEM certificate request")
	}
	body, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("it does not parse: %w", err)
	}
	return body, nil
}

// FromNode reports whether the requester is the node that the request names.
func (r *Request) FromNode() bool {
	return r.Node != "" && r.User == nodeUserPrefix+r.Node && slices.Contains(r.Groups, nodesGroup)
}

// FromOurToken reports whether the requester is in the group of the tokens that we mint.
func (r *Request) FromOurToken() bool { return slices.Contains(r.Groups, TokenGroup) }

// TokenID returns the ID of the bootstrap token that made the request, or "".
func (r *Request) TokenID() string {
	id, ok := strings.CutPrefix(r.User, tokenapi.BootstrapUserPrefix)
	if ok && slices.Contains(r.Groups, tokenapi.BootstrapDefaultGroup) {
		return id
	}
	return ""
}

// SANs returns the names and addresses that the request asks for, in canonical form.
func (r *Request) SANs() []string { return r.sans }
