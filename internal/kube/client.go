// Package kube is everything that installer asks of the Kubernetes API: a small typed Client, the View that watches
// Nodes, CSRs and node records, Leases, and the drain. A Client's calls retry transient errors until their context
// ends, and fail with a code for the report.
package kube

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/base/memo"
	"github.com/installer/installer/internal/model/kubeadm"
	"github.com/installer/installer/internal/model/observed"
)

// What we store in a cluster lives in this namespace, under labels and annotations with this prefix.
const (
	Namespace = "kube-system"
	prefix    = "installer.installer.github.io/"
)

// Client is a connection to one cluster.
type Client struct {
	*connection
	dryRun bool
}

// connection is the state that a Client shares with the one that DryRun returns.
type connection struct {
	api      *api
	config   *rest.Config
	log      func(message string)
	rights   memo.Map[Right, bool]
	pinged   memo.Value[error]
	unpooled func() (*http.Client, error)

	clockOffset       atomic.Int64              // the API server's clock less ours, in nanoseconds
	lostAt            atomic.Pointer[time.Time] // when the API last failed to answer
	serverCertificate atomic.Pointer[x509.Certificate]
	// context is the kubeconfig's; "" for a pod's service account.
	context string
	// administers says that the credentials have every right, so that only a server which is starting forbids anything.
	administers bool
}

// Options say which cluster to connect to.
type Options struct {
	// Kubeconfig is a path. If empty: $KUBECONFIG, ~/.kube/config, then the pod's service account.
	Kubeconfig string
	Context    string
	// Log is told when the API stops answering.
	Log func(message string)
}

// silenceKlog keeps client-go's own logging off stderr: the errors that matter come back to us.
var silenceKlog = sync.OnceFunc(func() {
	klog.SetLogger(logr.Discard())
	klog.SetOutput(io.Discard)
})

// New reads the kubeconfig. It sends no request.
func New(options Options) (*Client, error) {
	silenceKlog()
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = options.Kubeconfig, nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: options.Context}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	const hint = "name the cluster with --kubeconfig or $KUBECONFIG; " +
		"kubeadm leaves one at /etc/kubernetes/admin.conf on a control-plane node"
	if clientcmd.IsEmptyConfig(err) {
		return nil, failure.New(failure.Usage, "no kubeconfig names a cluster", hint)
	} else if err != nil {
		return nil, failure.Wrap(failure.Usage, "cannot read the kubeconfig", err, hint)
	}
	client, err := connect(config, options.Log)
	if err == nil {
		raw, _ := loader.RawConfig() // it has just been read
		client.context = cmp.Or(options.Context, raw.CurrentContext)
	}
	return client, err
}

// NewWithTransport returns a client whose every request goes to transport, for a test's API in memory.
func NewWithTransport(server string, transport http.RoundTripper) (*Client, error) {
	return connect(&rest.Config{Host: server, Transport: transport}, nil)
}

// Through returns a client of one API server, at address as dial reaches it, with the credentials of a kubeconfig
// from that host. Only what is embedded there counts: a host must not name files or programs on the controller.
func Through(
	kubeconfig []byte, address string, dial func(ctx context.Context, address string) (net.Conn, error),
	log func(message string),
) (*Client, error) {
	cluster, user, err := kubeadm.Credentials(kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := connect(&rest.Config{
		Host: "https://" + address, Proxy: http.ProxyURL(nil),
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: "kubernetes", CAData: cluster.CertificateAuthorityData,
			CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
		},
	}, log)
	if err == nil {
		client.administers = true
	}
	return client, err
}

// CA returns the certificates by which the kubeconfig knows its API server, if it names any.
func (c *Client) CA() []*x509.Certificate {
	config := rest.CopyConfig(c.config)
	_ = rest.LoadTLSFiles(config) // they were read to connect
	return observed.Certificates(config.CAData)
}

func connect(config *rest.Config, log func(string)) (c *Client, err error) {
	silenceKlog()
	c = &Client{connection: &connection{config: config, log: log}}
	config.QPS = -1 // the server's own flow control answers 429, which is retried
	config.UserAgent = "installer"
	config.WarningHandler = rest.NoWarnings{}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return observer{next, c} })
	c.unpooled = sync.OnceValues(func() (*http.Client, error) { return newUnpooled(config) })
	if c.api, err = newAPI(config); err != nil {
		return nil, failure.Wrap(failure.Usage, "cannot use the kubeconfig's credentials", err, "")
	}
	return c, nil
}

// DryRun returns a client for --check. It reads as c does; a write is not sent and reports no error,
// and a Lease is granted at once. The API's own dry run would need the right to write, so only Apply uses it.
func (c *Client) DryRun() *Client { return &Client{connection: c.connection, dryRun: true} }

// Server is the API's URL as the kubeconfig gives it.
func (c *Client) Server() string { return c.config.Host }

// Context is the name of the kubeconfig's context, or "".
func (c *Client) Context() string { return c.context }

// Now is the time by the API server's clock, which is the one that judges tokens and certificates.
func (c *Client) Now() time.Time { return time.Now().Add(time.Duration(c.clockOffset.Load())) }

// LostWithin reports whether the API failed to answer in the last d. After an outage its controllers and the
// kubelets need time to come back too, so a caller should not yet blame them for being late.
func (c *Client) LostWithin(d time.Duration) bool {
	at := c.lostAt.Load()
	return at != nil && time.Since(*at) < d
}

// Ping returns nil if the API answers within a few seconds. Callers share an answer: thousands of hosts may time out
// together, and a request for each would make the API seem lost.
func (c *Client) Ping(ctx context.Context) error {
	answer, err := c.pinged.Since(ctx, time.Now(), func() (error, error) {
		shared, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingTimeout)
		defer cancel()
		return c.api.core.Get().AbsPath("/version").MaxRetries(0).Do(shared).Error(), nil
	})
	if answer != nil && isTransient(answer) {
		return c.unreachable("reach the API", answer)
	}
	return err
}

const pingTimeout = 3 * time.Second

// observer learns the server's clock and certificate from its answers, at no extra request.
type observer struct {
	next   http.RoundTripper
	client *Client
}

func (o observer) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := o.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.TLS != nil && len(response.TLS.PeerCertificates) > 0 {
		o.client.serverCertificate.Store(response.TLS.PeerCertificates[0])
	}
	// The Date header has whole seconds, so a smaller difference is noise. Only /version counts, because an answer
	// proxied from a kubelet carries that kubelet's date.
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && request.URL.Path == "/version" {
		if date.Before(sent.Add(-2*time.Second)) || date.After(time.Now().Add(time.Second)) {
			o.client.clockOffset.Store(int64(time.Until(date)))
		}
	}
	return response, nil
}

func (c *Client) logf(format string, args ...any) {
	if c.log != nil {
		c.log(fmt.Sprintf(format, args...))
	}
}
