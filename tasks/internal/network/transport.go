package network

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

// transport sends one request at a time through the host.
type transport struct {
	host    tasks.Host
	run     hostcmd.Runner
	args    httpArgs
	timeout time.Duration
	tunnel  *http.Transport
	// useProgram is set once the host's sshd has refused to forward.
	useProgram bool
}

const proxyScript = `printf '%s\n' "${http_proxy:-$HTTP_PROXY}" "${https_proxy:-$HTTPS_PROXY}" "${no_proxy:-$NO_PROXY}"`

func newTransport(
	ctx context.Context, host tasks.Host, run hostcmd.Runner, args httpArgs, timeout time.Duration,
) (*transport, error) {
	t := &transport{host: host, run: run, args: args, timeout: timeout}
	config, err := t.tlsConfig(ctx)
	if err != nil {
		return nil, err
	}
	t.tunnel = &http.Transport{
		DialContext: t.dial, TLSClientConfig: config, DisableKeepAlives: true, DisableCompression: true,
	}
	if !args.UseProxy {
		return t, nil
	}
	output, err := hostcmd.Check(ctx, host.Probe, "reading the proxy settings", hostcmd.Script(proxyScript))
	settings := append(strings.Split(output, "\n"), "", "")
	proxy := (&httpproxy.Config{HTTPProxy: settings[0], HTTPSProxy: settings[1], NoProxy: settings[2]}).ProxyFunc()
	t.tunnel.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	return t, err
}

func (t *transport) tlsConfig(ctx context.Context) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: !t.args.ValidateCerts}
	if t.args.CAPath != "" {
		authorities, err := hostfile.ReadText(ctx, t.host, t.args.CAPath)
		if err != nil {
			return nil, fmt.Errorf("ca_path: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
			return nil, fmt.Errorf("ca_path: %s has no PEM certificate", t.args.CAPath)
		}
	}
	if t.args.ClientCert == "" {
		if t.args.ClientKey != "" {
			return nil, errors.New("client_key requires client_cert")
		}
		return config, nil
	}
	certificate, certificateErr := hostfile.ReadText(ctx, t.host, t.args.ClientCert)
	key, keyErr := hostfile.ReadText(ctx, t.host, cmp.Or(t.args.ClientKey, t.args.ClientCert))
	pair, pairErr := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err := cmp.Or(certificateErr, keyErr, pairErr); err != nil {
		return nil, fmt.Errorf("client_cert: %w", err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// bundleScript prints the authorities that the host trusts.
const bundleScript = `for file in "$SSL_CERT_FILE" /etc/ssl/certs/ca-certificates.crt \
	/etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem; do
	[ -f "$file" ] && exec cat -- "$file"
done; true`

// roundTrip tries again only after failures that come before the request is sent.
func (t *transport) roundTrip(request *http.Request, body []byte) (*http.Response, error) {
	if t.useProgram {
		return t.viaProgram(request, body)
	}
	if len(body) > 0 {
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	response, err := t.tunnel.RoundTrip(request)
	switch config := t.tunnel.TLSClientConfig; {
	case errors.Is(err, errors.ErrUnsupported):
		t.useProgram = true
	case config.RootCAs == nil && errors.As(err, new(*tls.CertificateVerificationError)):
		// The host may trust a private authority. Its bundle is large, so it is read only now.
		bundle, err := hostcmd.Check(request.Context(), t.host.Probe, "reading the host's CA certificates",
			hostcmd.Script(bundleScript))
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(bundle))
	default:
		return response, err
	}
	return t.roundTrip(request, body)
}

func (t *transport) dial(ctx context.Context, _, address string) (net.Conn, error) {
	return dial(ctx, t.host, address, t.timeout)
}

// dial returns a connection from the host that fails once it has been silent for the timeout.
func dial(ctx context.Context, host tasks.Host, address string, timeout time.Duration) (net.Conn, error) {
	attempt, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := host.Dial(attempt, address)
	if err != nil && attempt.Err() != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("timed out after %s connecting to %s", timeout, address)
	} else if err != nil {
		return nil, err
	}
	watched := &watchedConn{Conn: conn, timeout: timeout}
	watched.timer = time.AfterFunc(timeout, func() {
		watched.expired.Store(true)
		_ = conn.Close() // Read reports the timeout
	})
	return watched, nil
}

// watchedConn stands in for deadlines, which a connection through SSH does not have.
type watchedConn struct {
	net.Conn
	timeout time.Duration
	timer   *time.Timer
	expired atomic.Bool
}

func (c *watchedConn) Read(p []byte) (int, error)  { return c.progress(c.Conn.Read(p)) }
func (c *watchedConn) Write(p []byte) (int, error) { return c.progress(c.Conn.Write(p)) }

func (c *watchedConn) progress(n int, err error) (int, error) {
	if err == nil {
		c.timer.Reset(c.timeout)
	} else if c.expired.Load() {
		err = fmt.Errorf("timed out: the server was silent for %s", c.timeout)
	}
	return n, err
}

func (c *watchedConn) Close() error {
	c.timer.Stop()
	return c.Conn.Close()
}
