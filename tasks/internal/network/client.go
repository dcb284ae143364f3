package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

// httpArgs are the arguments that get_url and uri share.
type httpArgs struct {
	URL            string            `arg:"url,required" help:"The URL."`
	Headers        map[string]string `arg:"headers" help:"Headers to send. A redirect to another server gets none of them."`
	Username       string            `arg:"url_username" alias:"user,username" help:"The user, for basic authentication."`
	Password       string            `arg:"url_password,secret" alias:"password" help:"The password."`
	ForceBasicAuth bool              `arg:"force_basic_auth" help:"Send them at once, and not only when the server asks."`
	ValidateCerts  bool              `arg:"validate_certs" default:"true" help:"Verify the server's certificate."`
	CAPath         string            `arg:"ca_path" help:"A PEM file on the host, with the authorities to trust."`
	ClientCert     string            `arg:"client_cert" help:"A PEM file on the host, with a client certificate and perhaps its key."`
	ClientKey      string            `arg:"client_key" help:"A PEM file on the host, with the key."`
	UseProxy       bool              `arg:"use_proxy" default:"true" help:"Obey http_proxy, https_proxy and no_proxy in the task's environment."`
	Agent          string            `arg:"http_agent" default:"ansible-httpget" help:"The User-Agent header."`
}

// request is one call, before redirects and authentication.
type request struct {
	method, url string
	body        []byte
	header      http.Header
	// follow is "all", "safe" or "none".
	follow string
}

// client makes requests as a host.
type client struct {
	httpArgs
	transport *transport
}

func (a httpArgs) client(ctx context.Context, host tasks.Host, run hostcmd.Runner, timeout float64) (*client, error) {
	if timeout <= 0 {
		return nil, errors.New("timeout must be above 0")
	}
	if err := hostcmd.Paths(ctx, host, &a.CAPath, &a.ClientCert, &a.ClientKey); err != nil {
		return nil, err
	}
	transport, err := newTransport(ctx, host, run, a, base.Seconds(timeout))
	return &client{a, transport}, err
}

// parseURL does not quote a URL that it refuses, as it may hold a password.
func parseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	if parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" {
		return nil, errors.New("the URL must start with http:// or https:// and name a server")
	}
	return parsed, nil
}

// Display is a URL without its credentials and query, which may be a signature.
func Display(text string) string {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return "the URL"
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

const maxRedirects = 10

// do returns the last response. The caller closes its body.
func (c *client) do(ctx context.Context, r request) (*http.Response, error) {
	first, err := parseURL(r.url)
	if err != nil {
		return nil, err
	}
	user, password, authenticate := c.Username, c.Password, c.ForceBasicAuth && c.Username != ""
	if user == "" && first.User != nil {
		user, authenticate = first.User.Username(), true
		password, _ = first.User.Password()
	}
	target := first
	for range maxRedirects + 2 {
		trusted := target.Host == first.Host && target.Scheme == first.Scheme || upgraded(first, target)
		next, err := c.build(ctx, r, target, trusted)
		if err != nil {
			return nil, err
		}
		if authenticate && trusted {
			next.SetBasicAuth(user, password)
		}
		response, err := c.transport.roundTrip(next, r.body)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", r.method, Display(target.String()), err)
		}
		switch {
		case response.StatusCode == http.StatusUnauthorized && trusted && user != "" && !authenticate:
			authenticate = true
		case r.follows(response):
			target, err = r.redirect(response)
		default:
			return response, nil
		}
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s redirects more than %d times", Display(r.url), maxRedirects)
}

func upgraded(from, to *url.URL) bool {
	return from.Host == to.Host && from.Port() == "" && to.Scheme == "https"
}

func (c *client) build(ctx context.Context, r request, target *url.URL, trusted bool) (*http.Request, error) {
	bare := *target
	bare.User = nil
	next, err := http.NewRequestWithContext(ctx, r.method, bare.String(), nil)
	if err != nil {
		return nil, err
	}
	next.Header.Set("User-Agent", c.Agent)
	maps.Copy(next.Header, r.header)
	for name, v := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(v) {
			return nil, fmt.Errorf("the header %q has a character that HTTP forbids, such as a line end", name)
		}
		if trusted || strings.EqualFold(name, "Accept") {
			next.Header.Set(name, v)
		}
	}
	next.Host = cmp.Or(next.Header.Get("Host"), next.Host)
	return next, nil
}

func (r *request) follows(response *http.Response) bool {
	redirects := slices.Contains([]int{301, 302, 303, 307, 308}, response.StatusCode) &&
		response.Header.Get("Location") != ""
	return redirects &&
		(r.follow == "all" || r.follow == "safe" && (r.method == http.MethodGet || r.method == http.MethodHead))
}

// redirect turns the request into a GET where a browser would.
func (r *request) redirect(response *http.Response) (*url.URL, error) {
	if response.StatusCode <= http.StatusSeeOther && r.method != http.MethodHead {
		r.method, r.body = http.MethodGet, nil
		r.header.Del("Content-Type")
	}
	location, err := response.Location()
	if err != nil {
		return nil, errors.New("the server redirected to a malformed URL")
	}
	return parseURL(location.String())
}

// readBody reads a response that must fit in a variable.
func readBody(body io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(body, hostfile.MaxText+1))
	if len(content) > hostfile.MaxText {
		return nil, fmt.Errorf("the response is larger than the limit of %d MiB; save it with dest",
			hostfile.MaxText>>20)
	}
	return content, err
}
