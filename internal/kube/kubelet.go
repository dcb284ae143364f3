package kube

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http/httptrace"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/installer/installer/internal/model/nodeconfig"
)

// The API waits up to 45 s for a kubelet that is off or frozen.
const kubeletTimeout = 5 * time.Second

// kubeletContext ends kubeletTimeout after its request is sent. The time that the request waits for a connection or a
// stream to the API is not the kubelet's: an HTTP/2 connection may carry as few as 100 requests at once.
func kubeletContext(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout+kubeletTimeout)
	timer := time.AfterFunc(kubeletTimeout, cancel)
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:      func(string) { timer.Stop() },
		GotConn:      func(httptrace.GotConnInfo) { timer.Stop() },
		WroteHeaders: func() { timer.Reset(kubeletTimeout) },
	})
	return traced, func() {
		timer.Stop()
		cancel()
	}
}

// Healthz asks a kubelet, through the API, whether it is well. It returns "" if so, and else the
// reason. The error is for an API that refuses us or is itself out of reach.
func (c *Client) Healthz(ctx context.Context, node string) (complaint string, err error) {
	err = c.do(ctx, "reach the kubelet of "+node, func(ctx context.Context) error {
		brief, cancel := kubeletContext(ctx)
		defer cancel()
		err := c.proxy(node, "healthz").Do(brief).Error()
		status, answered := errors.AsType[*apierrors.StatusError](err)
		switch {
		case err == nil:
			complaint = ""
		case brief.Err() != nil && ctx.Err() == nil:
			complaint = fmt.Sprintf("no answer in %s", kubeletTimeout)
		case !answered, apierrors.IsTooManyRequests(err),
			apierrors.IsForbidden(err) && !apierrors.IsUnexpectedServerError(err):
			return err
		default:
			complaint = status.Status().Message
		}
		return nil
	})
	return complaint, err
}

func (c *Client) proxy(node, path string) *rest.Request {
	return c.api.core.Get().Resource("nodes").Name(node).SubResource("proxy").Suffix(path).
		SetHeader("Accept", "application/json, */*").MaxRetries(0)
}

// Configz reads the settings that a kubelet runs with. It returns none if the kubelet does not say, as with
// its debugging handlers off.
func (c *Client) Configz(ctx context.Context, node string) nodeconfig.Settings {
	ctx, cancel := kubeletContext(ctx)
	defer cancel()
	body, _ := c.proxy(node, "configz").DoRaw(ctx)
	var answer struct {
		Settings nodeconfig.Settings `json:"kubeletconfig"`
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	_ = decoder.Decode(&answer)
	return answer.Settings
}

// CertificateExpiry reads when a kubelet's certificates expire from its metrics. A time is zero if
// the kubelet does not answer, or does not rotate that certificate.
func (c *Client) CertificateExpiry(ctx context.Context, node string) (client, serving time.Time) {
	ctx, cancel := kubeletContext(ctx)
	defer cancel()
	body, err := c.proxy(node, "metrics").SetHeader("Accept", "text/plain, */*").Stream(ctx)
	if err != nil {
		return client, serving
	}
	defer body.Close()
	wanted := map[string]*time.Time{
		"kubelet_certificate_manager_client_ttl_seconds": &client,
		"kubelet_certificate_manager_server_ttl_seconds": &serving,
	}
	// Two samples out of thousands: reading by line is far cheaper than parsing them all.
	for lines := bufio.NewScanner(body); len(wanted) > 0 && lines.Scan(); {
		name, sample, _ := strings.Cut(lines.Text(), " ")
		if expiry := wanted[name]; expiry != nil {
			ttl, err := strconv.ParseFloat(sample, 64)
			if err == nil && math.Abs(ttl) < math.MaxInt64/float64(time.Second) {
				*expiry = c.Now().Add(time.Duration(ttl) * time.Second).UTC().Truncate(time.Second)
			}
			delete(wanted, name)
		}
	}
	return client, serving
}
