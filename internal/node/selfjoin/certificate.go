package selfjoin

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
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/kubelet"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// certificate obtains a client certificate, for a key that is made on the host and stays there.
type certificate struct {
	session *Session
	waiter  *kubelet.Waiter
	// bundle is the certificate and its key, from when it is issued.
	bundle []byte
}

func (c *certificate) planRequest(_ context.Context, _ tasks.Host, work node.Work) (tasks.Plan, error) {
	if !work.Steps.Has(plan.RequestCertificate) {
		return tasks.Plan{}, nil
	}
	summary := "obtain a client certificate for " + work.Node()
	return node.Changes(node.Change(summary, func(ctx context.Context, host tasks.Writer) error {
		key, err := pendingKey(ctx, host)
		if err != nil {
			return err
		}
		issued, err := c.awaitIssue(ctx, host, work, key)
		if err != nil {
			return explainCredential(err)
		}
		bundle := slices.Concat(issued, key)
		pair, err := tls.X509KeyPair(bundle, bundle)
		if err != nil || !c.session.API.Client.Now().Before(pair.Leaf.NotAfter) {
			_ = machine.DropPendingKey(ctx, host) // if it stays, the next run ends here too
			return failure.New(failure.CSRNotIssued,
				"the certificate that the cluster issued has expired, or is not for this host's key",
				"run again, which makes a new CSR")
		}
		c.bundle = bundle
		return c.session.becomeNode(ctx, work.Node(), bundle)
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
func requestFor(node, tokenID string, key []byte) (name string, body []byte, err error) {
	private, err := keyutil.ParsePrivateKeyPEM(key)
	if err != nil {
		return "", nil, err
	}
	subject := &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}
	body, err = cert.MakeCSR(private, subject, nil, nil)
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", node, tokenID, key))
	return fmt.Sprintf("node-csr-%x", digest[:10]), body, err
}

func (c *certificate) awaitIssue(
	ctx context.Context, host tasks.Writer, work node.Work, key []byte,
) (issued []byte, err error) {
	name, body, err := requestFor(work.Node(), c.session.applicant.TokenID(), key)
	if err != nil {
		return nil, err
	}
	work.Seen.Host = nil // the kubelet is not ours yet, so its state explains nothing
	_, err = c.waiter.Until(ctx, host, work, func(ctx context.Context) (*plan.Obstacle, error) {
		request, certificate, err := c.session.API.Client.RequestCertificate(ctx, name, body)
		if issued = certificate; err != nil || len(issued) > 0 {
			return nil, err
		}
		found := plan.AwaitIssue(request, c.waiter.Facts(work).Node)
		if found.Patience == 0 { // that is final for this CSR, so the next run needs another
			err = machine.DropPendingKey(ctx, host)
		}
		return found, err
	})
	return issued, err
}

func (c *certificate) planInstall(_ context.Context, _ tasks.Host, work node.Work) (tasks.Plan, error) {
	if !work.Steps.Has(plan.InstallCertificate) {
		return tasks.Plan{}, nil
	}
	summary := "write the client certificate and " + nodeconfig.KubeconfigPath
	return node.Changes(node.Change(summary, func(ctx context.Context, host tasks.Writer) error {
		cluster := work.Seen.Cluster
		if err := machine.Write(ctx, host, nodeconfig.Kubeconfig(cluster.Server, cluster.CA)); err != nil {
			return err
		}
		return machine.InstallClientCertificate(ctx, host, c.bundle)
	}))
}
