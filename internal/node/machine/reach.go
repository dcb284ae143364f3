package machine

import (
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
	"slices"
	"strings"
	"time"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

const reachTimeout = 6 * time.Second

// Reach connects to the API from the machine, through its sshd, so that it needs no curl. It
// returns nil if nothing was found in the way. proxy is nil for a direct connection.
func Reach(
	ctx context.Context, host tasks.Host, endpoint, proxy *url.URL, cas []*x509.Certificate,
) (*observed.Blockage, error) {
	name, port := endpoint.Hostname(), cmp.Or(endpoint.Port(), "443")
	brief, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	var err error
	layer := "TCP"
	if proxy != nil {
		name, port = proxy.Hostname(),
			cmp.Or(proxy.Port(), map[string]string{"https": "443", "socks5": "1080"}[proxy.Scheme], "80")
	}
	if proxy != nil && proxy.Scheme != "https" {
		var response *http.Response
		if response, err = get(brief, host, endpoint.JoinPath("version").String(), proxy,
			trusting(cas, "")); err == nil {
			err = response.Body.Close()
		}
	} else {
		var connection net.Conn
		if connection, err = host.Dial(brief, net.JoinHostPort(name, port)); err == nil {
			defer connection.Close()
			if proxy == nil { // we can't tell whether the kubelet would trust a proxy's own certificate
				layer, err = "TLS", tls.Client(connection, trusting(cas, name)).HandshakeContext(brief)
			}
		}
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return reachByShell(ctx, host, name, port)
	}
	_, lostHost := errors.AsType[*tasks.Failure](err)
	switch {
	case err == nil:
		return nil, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case brief.Err() != nil:
		return &observed.Blockage{Layer: layer, Cause: fmt.Sprintf("no answer in %s", reachTimeout)}, nil
	case lostHost:
		return nil, err
	}
	return &observed.Blockage{Layer: layer, Cause: err.Error()}, nil
}

// get sends a request from the machine.
func get(
	ctx context.Context, host tasks.Host, target string, proxy *url.URL, trust *tls.Config,
) (*http.Response, error) {
	client := http.Client{Timeout: reachTimeout, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: trust, Proxy: http.ProxyURL(proxy),
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return host.Dial(ctx, address) },
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	return client.Do(request)
}

func trusting(cas []*x509.Certificate, serverName string) *tls.Config {
	roots := x509.NewCertPool()
	for _, ca := range cas {
		roots.AddCert(ca)
	}
	return &tls.Config{ServerName: serverName, RootCAs: roots, MinVersion: tls.VersionTLS12}
}

// CheckAPIServer says why the machine's own API server is not ready. Where its sshd forbids
// forwarding that can't be asked, and it returns nil.
func CheckAPIServer(ctx context.Context, host tasks.Host, state *observed.Host, cas []*x509.Certificate) error {
	address := net.JoinHostPort(cmp.Or(state.AdvertiseAddress, "127.0.0.1"), state.APIPort)
	response, err := get(ctx, host, "https://"+address+"/readyz", nil, trusting(cas, "kubernetes"))
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	// A 401 or 403 still shows that the server is up: it only refuses anonymous requests.
	if response.StatusCode < http.StatusInternalServerError {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<14))
	failed := slices.DeleteFunc(strings.Split(string(body), "\n"),
		func(line string) bool { return !strings.HasPrefix(line, "[-]") })
	return fmt.Errorf("%s: %s", response.Status, strings.Join(failed, "; "))
}

// reachByShell is for an sshd that forbids forwarding. It can try only TCP, and only with bash.
func reachByShell(ctx context.Context, host tasks.Host, name, port string) (*observed.Blockage, error) {
	output, err := host.Probe(ctx, tasks.Script(`exec timeout "$1" bash -c ': <>"/dev/tcp/$1/$2"' bash "$2" "$3"`,
		fmt.Sprint(reachTimeout.Seconds()), name, port))
	const timedOut = 124
	if _, cause, refused := strings.Cut(string(output.Stderr), "connect: "); refused {
		cause, _, _ = strings.Cut(cause, "\n")
		return &observed.Blockage{Layer: "TCP", Cause: cause}, err
	} else if output.ExitCode == timedOut {
		return &observed.Blockage{Layer: "TCP", Cause: fmt.Sprintf("no answer in %s", reachTimeout)}, err
	}
	return nil, err
}
