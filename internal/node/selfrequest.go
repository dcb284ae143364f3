package node

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509/pkix"
	"fmt"
	"slices"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// planRequest obtains a client certificate, for a key that is made here and stays here.
func (s *Self) planRequest(context.Context, tasks.Host) (tasks.Plan, error) {
	if !s.work.token {
		return tasks.Plan{}, nil
	}
	return plan(change("obtain a client certificate for "+s.name, func(ctx context.Context, host tasks.Writer) error {
		key, err := pendingKey(ctx, host)
		if err != nil {
			return err
		}
		certificate, err := s.awaitIssue(ctx, host, key)
		if err != nil {
			return explainCredential(err)
		}
		bundle := slices.Concat(certificate, key)
		if pair, err := tls.X509KeyPair(bundle, bundle); err != nil || !s.client.Now().Before(pair.Leaf.NotAfter) {
			_ = machine.DropPendingKey(ctx, host) // if it stays, the next run ends here too
			return failure.New(failure.CSRNotIssued, "the certificate that the cluster issued has expired, or is not for this host's key", "run again, which makes a new CSR")
		}
		s.issued = bundle
		return s.becomeNode(ctx, bundle)
	}))
}

// pendingKey returns the key that an earlier run saved, or saves a new one.
func pendingKey(ctx context.Context, host tasks.Writer) ([]byte, error) {
	key, err := machine.PendingKey(ctx, host)
	if _, damaged := keyutil.ParsePrivateKeyPEM(key); err != nil || damaged == nil {
		return key, err
	}
	if key, err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
		return nil, err
	}
	return key, machine.SavePendingKey(ctx, host, key)
}

// requestFor returns a CSR's name and body. The name follows from the key, so a later run finds the
// same CSR; and from the token, as a CSR that an older token made can never be approved.
func (s *Self) requestFor(key []byte) (name string, body []byte, err error) {
	private, err := keyutil.ParsePrivateKeyPEM(key)
	if err != nil {
		return "", nil, err
	}
	body, err = cert.MakeCSR(private, &pkix.Name{CommonName: "system:node:" + s.name, Organization: []string{"system:nodes"}}, nil, nil)
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", s.name, s.applicant.TokenID(), key))
	return fmt.Sprintf("node-csr-%x", digest[:10]), body, err
}

func (s *Self) awaitIssue(ctx context.Context, host tasks.Writer, key []byte) (certificate []byte, err error) {
	name, body, err := s.requestFor(key)
	if err != nil {
		return nil, err
	}
	// The kubelet is not ours yet, so its state explains nothing: keep the wait from looking at it.
	waiter := &member{Fleet: s.Fleet, info: s.info, spec: s.spec, name: s.name}
	_, err = waiter.await(ctx, host, func(ctx context.Context) (*obstacle, error) {
		request, issued, err := s.client.RequestCertificate(ctx, name, body)
		if certificate = issued; err != nil || len(issued) > 0 {
			return nil, err
		}
		switch request.State {
		case csr.Pending:
			return s.unapproved(request), nil
		case csr.Approved:
			return s.notIssued(&observed.CSR{Request: request}), nil
		}
		// That is final for this CSR, so the next run needs another.
		if err := machine.DropPendingKey(ctx, host); err != nil {
			return nil, err
		}
		if request.State == csr.Denied {
			return nil, failure.New(failure.CSRRefused, fmt.Sprintf("client CSR %s was denied: %s", name, request.Remark), "have this node allowed, then run again, which makes a new CSR")
		}
		return nil, failure.New(failure.CSRNotIssued, fmt.Sprintf("the cluster would not sign client CSR %s: %s", name, request.Remark), "see the log of kube-controller-manager")
	})
	return certificate, err
}
