package ignition

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"
)

// MediaType is that of a config.
const MediaType = "application/vnd.coreos.ignition+json"

const (
	// maxBytes bounds all that one config leads to, as it is held in memory.
	maxBytes = 512 << 20
	// defaultTimeout is how long a server may say "not yet", unless timeouts.httpTotal says otherwise.
	defaultTimeout = time.Minute
)

// fetcher gets the resources of one config, and of those that it leads to.
type fetcher struct {
	roots   *x509.CertPool // nil for the system's
	client  *http.Client
	timeout time.Duration

	configs, bytes int
	warnings       []string
}

// adopt takes on a config's settings for the fetches that follow.
func (f *fetcher) adopt(ctx context.Context, settings types.Ignition) error {
	if settings.Proxy.HTTPProxy != nil || settings.Proxy.HTTPSProxy != nil {
		return errors.New("ignition.proxy is not supported, as the controller does the fetching; " +
			"take it out, and set HTTPS_PROXY here")
	}
	if seconds := deref(settings.Timeouts.HTTPTotal); seconds > 0 {
		f.timeout = time.Duration(seconds) * time.Second
	}
	for _, authority := range settings.Security.TLS.CertificateAuthorities {
		bundle, err := f.fetch(ctx, authority)
		if err != nil {
			return fmt.Errorf("a certificate authority: %w", err)
		}
		f.close()
		if f.roots == nil {
			if f.roots, err = x509.SystemCertPool(); err != nil {
				f.roots = x509.NewCertPool()
			}
		}
		if !f.roots.AppendCertsFromPEM(bundle) {
			return fmt.Errorf("the certificate authority from %s holds no PEM certificate",
				describe(deref(authority.Source)))
		}
	}
	return nil
}

func (f *fetcher) close() {
	if f.client != nil {
		f.client.CloseIdleConnections()
		f.client = nil
	}
}

// fetch returns a resource's content, decompressed and verified.
func (f *fetcher) fetch(ctx context.Context, resource types.Resource) ([]byte, error) {
	content, err := f.get(ctx, resource)
	if err == nil && deref(resource.Compression) == "gzip" {
		var unpacked io.Reader
		if unpacked, err = gzip.NewReader(bytes.NewReader(content)); err == nil {
			content, err = f.readAll(unpacked)
		}
	}
	if err == nil {
		err = verify(content, deref(resource.Verification.Hash))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", describe(deref(resource.Source)), err)
	}
	f.bytes += len(content)
	return content, nil
}

func (f *fetcher) get(ctx context.Context, resource types.Resource) ([]byte, error) {
	source := deref(resource.Source)
	switch scheme, _, _ := strings.Cut(source, ":"); strings.ToLower(scheme) {
	case "":
		return nil, nil
	case "data":
		data, err := dataurl.DecodeString(source)
		if err != nil {
			return nil, errors.New("it does not decode") // the library's error quotes it
		}
		return data.Data, nil
	case "http", "https":
		return f.download(ctx, source, resource.HTTPHeaders)
	default:
		return nil, fmt.Errorf("the scheme %s is not supported; use data, http or https", scheme)
	}
}

// download retries the errors that a server gives while it starts.
func (f *fetcher) download(ctx context.Context, source string, headers types.HTTPHeaders) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(f.timeout, defaultTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	if request.Header, err = headers.Parse(); err != nil {
		return nil, err
	}
	if request.Header.Get("Accept") == "" { // without it, OpenShift answers with spec 2
		request.Header.Set("Accept", fmt.Sprintf("%s;version=%s, */*;q=0.1", MediaType, types.MaxVersion))
	}
	var last error
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		content, transient, err := f.send(request)
		if err == nil || !transient && ctx.Err() == nil {
			return content, err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("gave up waiting: %w", last)
		}
	}
}

func (f *fetcher) send(request *http.Request) (content []byte, transient bool, err error) {
	if f.client == nil {
		f.client = &http.Client{CheckRedirect: checkRedirect, Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: f.roots}, DisableCompression: true,
		}}
	}
	response, err := f.client.Do(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, false, fmt.Errorf("%w; give a pointer config that has the CA in ignition.security.tls",
			withoutURL(err))
	} else if err != nil {
		failed, _ := errors.AsType[*net.OpError](err)
		return nil, failed != nil && failed.Op != "remote error" || errors.Is(err, io.EOF), withoutURL(err)
	}
	defer response.Body.Close()
	if status := response.StatusCode; status != http.StatusOK && status != http.StatusNoContent {
		temporary := status >= 500 || status == http.StatusTooManyRequests
		return nil, temporary, fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
	}
	content, err = f.readAll(response.Body)
	return content, errors.Is(err, io.ErrUnexpectedEOF), err
}

// checkRedirect keeps a config's headers, which hold its secret, from following it elsewhere.
func checkRedirect(next *http.Request, before []*http.Request) error {
	switch {
	case len(before) >= 10:
		return errors.New("too many redirects")
	case before[len(before)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("it redirects from HTTPS to plain HTTP")
	}
	next.Header = http.Header{"Accept": next.Header["Accept"]}
	return nil
}

func (f *fetcher) readAll(source io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(source, int64(maxBytes-f.bytes)+1))
	if f.bytes+len(content) > maxBytes {
		return nil, fmt.Errorf("the config and its contents are larger than %d MiB, which is the limit", maxBytes>>20)
	}
	return content, err
}

func verify(content []byte, hash string) error {
	if hash == "" {
		return nil
	}
	function, want, _ := strings.Cut(hash, "-")
	digest := sha512.New()
	if function == "sha256" { // validation allows no third
		digest = sha256.New()
	}
	digest.Write(content)
	if !strings.EqualFold(hex.EncodeToString(digest.Sum(nil)), want) {
		return fmt.Errorf("its %s hash is not the one in the config", function)
	}
	return nil
}

// describe names a source without what may be secret in it: inline data, a password or a query.
func describe(source string) string {
	parsed, err := url.Parse(source)
	switch {
	case err != nil:
		return "a malformed URL"
	case parsed.Scheme == "data":
		return "a data URL"
	}
	return (&url.URL{Scheme: parsed.Scheme, Opaque: parsed.Opaque, Host: parsed.Host, Path: parsed.Path}).String()
}

func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
