package kubetest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/installer/installer/internal/kube"
)

// server is never dialled. It is an address, so that nothing asks DNS for it.
const server = "https://127.0.0.1:6443"

var decoder = serializer.NewCodecFactory(scheme).UniversalDeserializer()

// Request is a call to the API, in RBAC's words.
type Request struct {
	// Resource may name a subresource after a slash.
	Verb, Resource  string
	Namespace, Name string
	// Body is nil for a read or a patch.
	Body  runtime.Object
	query url.Values
}

// String is such as "create pods/eviction web".
func (r Request) String() string { return strings.TrimSpace(r.Verb + " " + r.Resource + " " + r.Name) }

// A Hook sees a request before the API does, and may block. A *apierrors.StatusError from it is the
// API's answer, any other error is the network's, and nil lets the request through.
type Hook func(ctx context.Context, r Request) error

// Connection is one client of an API, with faults and rights of its own.
type Connection struct {
	*kube.Client
	api *API

	mu       sync.Mutex
	hook     Hook
	denied   []string
	requests []Request
}

// Connect returns a new client, which has every right.
func (a *API) Connect() *Connection {
	a.t.Helper()
	c := &Connection{api: a}
	var err error
	if c.Client, err = kube.NewWithTransport(server, c); err != nil {
		a.t.Fatal(err)
	}
	return c
}

// Intercept sets the hook for later requests. nil removes it.
func (c *Connection) Intercept(hook Hook) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hook = hook
}

// Deny takes a right away: such requests are forbidden, and an access review says so.
func (c *Connection) Deny(verb, resource string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.denied = append(c.denied, verb+" "+resource)
}

func (c *Connection) may(verb, resource string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.Contains(c.denied, verb+" "+resource)
}

// Count returns how many requests with a verb and resource the client has sent.
func (c *Connection) Count(verb, resource string) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.requests {
		if r.Verb == verb && r.Resource == resource {
			n++
		}
	}
	return n
}

// Writes returns the requests so far that could have stored something, refused ones too.
func (c *Connection) Writes() (writes []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.requests {
		reads := r.Verb == "get" || r.Verb == "list" || r.Verb == "watch"
		if !reads && !strings.HasSuffix(r.Resource, "accessreviews") {
			writes = append(writes, r.String())
		}
	}
	return writes
}

// RoundTrip answers a request of the client.
func (c *Connection) RoundTrip(request *http.Request) (*http.Response, error) {
	r, err := parse(request)
	if err != nil {
		c.api.t.Errorf("kubetest cannot read %s %s: %v", request.Method, request.URL, err)
		return nil, err
	}
	code := http.StatusOK
	body, err := c.serve(request.Context(), r)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code, body = int(refusal.Status().Code), encode(statusOf(refusal))
	} else if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {runtime.ContentTypeJSON}}
	return &http.Response{StatusCode: code, Header: header, Body: body, Request: request}, nil
}

func (c *Connection) serve(ctx context.Context, r Request) (io.ReadCloser, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	c.mu.Lock()
	c.requests = append(c.requests, r)
	hook := c.hook
	c.mu.Unlock()
	if hook != nil {
		if err := hook(ctx, r); err != nil {
			return nil, err
		}
	}
	if !c.may(r.Verb, r.Resource) {
		return nil, apierrors.NewForbidden(schema.GroupResource{Resource: r.Resource}, r.Name, errors.New("denied"))
	}
	if review, ok := r.Body.(*authorizationv1.SelfSubjectAccessReview); ok {
		asked := review.Spec.ResourceAttributes
		review.Status.Allowed = c.may(asked.Verb, strings.TrimSuffix(asked.Resource+"/"+asked.Subresource, "/"))
		return encode(review), nil
	}
	c.api.mu.Lock()
	defer c.api.mu.Unlock()
	if r.Verb == "watch" {
		return c.api.watch(ctx, r), nil
	}
	answer, err := c.api.answer(r)
	return encode(answer), err
}

// watch streams the changes after the request's resourceVersion. It needs a.mu.
func (a *API) watch(ctx context.Context, r Request) io.ReadCloser {
	sent, _ := strconv.Atoi(r.query.Get("resourceVersion")) // with none, all of history
	if sent < a.compacted {
		gone := statusOf(apierrors.NewResourceExpired("too old resource version"))
		return encode(map[string]any{"type": watch.Error, "object": gone})
	}
	reader, writer := io.Pipe()
	closing := a.closing
	go func() {
		defer func() { writer.CloseWithError(ctx.Err()) }()
		for {
			a.mu.Lock()
			events, changed, closed := a.history[sent:], a.changed, a.closing != closing
			a.mu.Unlock()
			if closed {
				return
			}
			for _, e := range events {
				if r.selects(e.Object) && json.NewEncoder(writer).Encode(e) != nil {
					return
				}
			}
			sent += len(events)
			select {
			case <-changed:
			case <-closing:
			case <-ctx.Done():
				return
			}
		}
	}()
	return reader
}

// parse reads /api/v1/REST or /apis/GROUP/VERSION/REST, where REST is [namespaces/NS/]RESOURCE[/NAME[/SUB]].
func parse(request *http.Request) (r Request, err error) {
	r.query = request.URL.Query()
	parts := strings.Split(strings.Trim(request.URL.Path, "/"), "/")
	if skip := map[string]int{"api": 2, "apis": 3}[parts[0]]; skip < len(parts) {
		parts = parts[skip:]
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	r.Resource = parts[0]
	if len(parts) > 1 {
		r.Name = parts[1]
	}
	if len(parts) > 2 {
		r.Resource += "/" + parts[2]
	}
	switch r.Verb = strings.ToLower(request.Method); {
	case r.Verb == "post":
		r.Verb = "create"
	case r.Verb == "put":
		r.Verb = "update"
	case r.query.Has("watch"):
		r.Verb = "watch"
	case r.Verb == "get" && r.Name == "":
		r.Verb = "list"
	}
	if request.Body == nil || r.Verb == "patch" {
		return r, nil
	}
	defer request.Body.Close()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return r, err
	}
	r.Body, _, err = decoder.Decode(body, nil, nil)
	if object, ok := r.Body.(Object); ok && r.Name == "" {
		r.Name = object.GetName()
	}
	return r, err
}

// selects reports whether a list or watch covers an object.
func (r Request) selects(object Object) bool {
	byLabel, err := labels.Parse(r.query.Get("labelSelector"))
	utilruntime.Must(err)
	set := fields.Set{metav1.ObjectNameField: object.GetName()}
	if pod, ok := object.(*corev1.Pod); ok {
		set["spec.nodeName"] = pod.Spec.NodeName
	}
	return keyOf(object).resource == r.Resource && (r.Namespace == "" || r.Namespace == object.GetNamespace()) &&
		byLabel.Matches(labels.Set(object.GetLabels())) &&
		fields.ParseSelectorOrDie(r.query.Get("fieldSelector")).Matches(set)
}

func statusOf(err *apierrors.StatusError) metav1.Status {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return status
}

func encode(answer any) io.ReadCloser {
	text, err := json.Marshal(answer)
	utilruntime.Must(err)
	return io.NopCloser(bytes.NewReader(text))
}
