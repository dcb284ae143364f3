package network

import (
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

type uriTask struct {
	httpArgs
	Method          string  `arg:"method" default:"GET" help:"The method."`
	Body            any     `arg:"body,ordered" help:"What to send: text, or data for body_format."`
	BodyFormat      string  `arg:"body_format" choices:"raw,json,form-urlencoded" default:"raw" help:"How to encode body."`
	StatusCode      []int   `arg:"status_code" default:"200" help:"The statuses that mean success. -1 is no response."`
	ReturnContent   bool    `arg:"return_content" help:"Return the response's text as content. JSON is always returned, as json."`
	FollowRedirects string  `arg:"follow_redirects" choices:"safe,all,none,yes,no" default:"safe" help:"safe follows them for GET and HEAD."`
	Timeout         float64 `arg:"timeout" default:"30" help:"Seconds that the server may be silent."`
	Dest            string  `arg:"dest" help:"A file on the host, or a directory, to save the response in."`
	Creates         string  `arg:"creates" help:"Do nothing if this path exists."`
	Removes         string  `arg:"removes" help:"Do nothing unless this path exists."`
	hostfile.AttributeArgs
}

var methodName = regexp.MustCompile(`^[A-Z]+$`)

func (t *uriTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	r, requestErr := t.request()
	attributes, attributesErr := t.Attributes()
	if err := cmp.Or(requestErr, attributesErr, hostcmd.Paths(ctx, host, &t.Dest, &t.Creates, &t.Removes)); err != nil {
		return tasks.Plan{}, err
	}
	for _, guard := range []struct {
		path, reason string
		exists       bool
	}{{t.Creates, "exists", true}, {t.Removes, "does not exist", false}} {
		if guard.path == "" {
			continue
		}
		state, err := hostfile.Look(ctx, host, hostfile.Query{Path: guard.path})
		if err != nil || state.Exists == guard.exists {
			stdout := fmt.Sprintf("skipped, since '%s' %s", guard.path, guard.reason)
			return tasks.Plan{Output: map[string]string{"stdout": stdout}}, err
		}
	}
	result := value.NewMap("changed", false, "status", -1, "url", t.URL, "redirected", false)
	apply := func(ctx context.Context, host tasks.Writer) error {
		start := time.Now()
		defer func() { result.Set("elapsed", int(time.Since(start).Seconds())) }()
		return t.send(ctx, host, r, hostfile.Writer{Attributes: attributes}, result)
	}
	change := tasks.Change{Summary: r.method + " " + Display(t.URL), Opaque: true, Apply: apply}
	return tasks.Plan{Output: result, Changes: []tasks.Change{change}}, nil
}

func (t *uriTask) request() (request, error) {
	follow := cmp.Or(map[string]string{"yes": "all", "no": "none"}[t.FollowRedirects], t.FollowRedirects)
	r := request{method: strings.ToUpper(t.Method), url: t.URL, header: http.Header{}, follow: follow}
	if _, err := parseURL(t.URL); err != nil {
		return r, err
	}
	if !methodName.MatchString(r.method) {
		return r, fmt.Errorf("the method %q is not a single word", t.Method)
	}
	if t.BodyFormat != "raw" {
		types := map[string]string{"json": "application/json", "form-urlencoded": "application/x-www-form-urlencoded"}
		r.header.Set("Content-Type", types[t.BodyFormat])
	}
	body, err := t.encodeBody()
	r.body = []byte(body)
	return r, err
}

func (t *uriTask) encodeBody() (string, error) {
	switch t.Body.(type) {
	case nil:
		return "", nil
	case *value.Map, []any:
	default:
		return jinja.Str(t.Body), nil
	}
	switch t.BodyFormat {
	case "json":
		return args.JSON(t.Body)
	case "raw":
		return "", errors.New("body is not text; set body_format to json or form-urlencoded")
	}
	pairs, _ := t.Body.([]any)
	if fields, ok := t.Body.(*value.Map); ok {
		for key, v := range fields.All() {
			pairs = append(pairs, []any{key, v})
		}
	}
	var encoded []string
	for _, item := range pairs {
		pair, _ := item.([]any)
		if len(pair) != 2 {
			return "", errors.New("a form must be a mapping, or a list of pairs")
		}
		values, ok := pair[1].([]any)
		if !ok {
			values = pair[1:]
		}
		for _, v := range values {
			encoded = append(encoded, url.QueryEscape(jinja.Str(pair[0]))+"="+url.QueryEscape(jinja.Str(v)))
		}
	}
	return strings.Join(encoded, "&"), nil
}

func (t *uriTask) send(
	ctx context.Context, host tasks.Writer, r request, writer hostfile.Writer, result *value.Map,
) error {
	client, err := t.client(ctx, host, host.Run, t.Timeout)
	if err != nil {
		return err
	}
	if t.ReturnContent {
		result.Set("content", "")
	}
	response, err := client.do(ctx, r)
	if err != nil {
		if ctx.Err() != nil || errors.As(err, new(*tasks.Failure)) {
			return err
		}
		return t.checkStatus(-1, "Request failed: "+err.Error(), result)
	}
	defer response.Body.Close()
	describeResponse(response, r.url, result)
	if t.Dest != "" && slices.Contains(t.StatusCode, response.StatusCode) &&
		response.StatusCode != http.StatusNotModified {
		err = t.save(ctx, host, response, writer, result)
	} else {
		err = t.keep(response, result)
	}
	message := fmt.Sprintf("OK (%s bytes)", cmp.Or(response.Header.Get("Content-Length"), "unknown"))
	if response.StatusCode >= http.StatusMultipleChoices {
		message = fmt.Sprintf("HTTP Error %d: %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return cmp.Or(err, t.checkStatus(response.StatusCode, message, result))
}

func (t *uriTask) checkStatus(status int, message string, result *value.Map) error {
	if slices.Contains(t.StatusCode, status) {
		result.Set("msg", message)
		return nil
	}
	wanted := strings.ReplaceAll(fmt.Sprint(t.StatusCode), " ", ", ")
	//nolint:staticcheck // playbooks test for Ansible's words
	return fmt.Errorf("Status code was %d and not %s: %s", status, wanted, message)
}

// reserved are the keys of a result that a server's header must not set.
var reserved = []string{
	"changed", "failed", "skipped", "unreachable", "rc", "results", "json", "content", "path", "ansible_facts",
}

func describeResponse(response *http.Response, asked string, result *value.Map) {
	for _, name := range slices.Sorted(maps.Keys(response.Header)) {
		if key := strings.ToLower(strings.ReplaceAll(name, "-", "_")); !slices.Contains(reserved, key) {
			result.Set(key, strings.Join(response.Header[name], ", "))
		}
	}
	cookies, pairs := &value.Map{}, []string{}
	for _, cookie := range response.Cookies() {
		cookies.Set(cookie.Name, cookie.Value)
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	final := response.Request.URL.String()
	result.Update(value.NewMap("status", response.StatusCode, "url", final,
		"redirected", Display(final) != Display(asked),
		"cookies", cookies, "cookies_string", strings.Join(pairs, "; ")))
}

// keep puts the body in the result, if that is wanted.
func (t *uriTask) keep(response *http.Response, result *value.Map) error {
	isJSON := strings.Contains(strings.ToLower(response.Header.Get("Content-Type")), "json")
	if !isJSON && !t.ReturnContent {
		return nil
	}
	content, err := readBody(response.Body)
	if err != nil {
		return err
	}
	if t.ReturnContent {
		result.Set("content", string(content))
	}
	if data, err := value.FromJSON(content); isJSON && err == nil {
		result.Set("json", data)
	}
	return nil
}

func (t *uriTask) save(
	ctx context.Context, host tasks.Writer, response *http.Response, writer hostfile.Writer, result *value.Map,
) error {
	hash := sha1.New()
	spool, size, err := hostfile.Spool(io.TeeReader(response.Body, hash))
	if err != nil {
		return err
	}
	defer spool.Close()
	states, err := hostfile.Inspect(ctx, host,
		hostfile.Query{Path: t.Dest, Follow: true, Checksum: hostfile.AnyChecksum},
		hostfile.Query{Path: hostfile.Join(t.Dest, responseFileName(response)), Checksum: hostfile.AnyChecksum})
	if err != nil {
		return err
	}
	if states[0].Kind == hostfile.Directory {
		states = states[1:]
	}
	put := func(ctx context.Context, host tasks.Writer, file tasks.File) error {
		file.Content = spool
		return host.WriteFile(ctx, file)
	}
	changes, _, err := writer.Converge(states[0],
		hostfile.Content{Checksum: hex.EncodeToString(hash.Sum(nil)), Size: size, Put: put})
	if err := cmp.Or(err, hostcmd.Apply(ctx, host, changes)); err != nil {
		return err
	}
	result.Update(value.NewMap("path", states[0].Path, "changed", len(changes) > 0))
	if size > hostfile.MaxText {
		return nil
	}
	response.Body = io.NopCloser(io.NewSectionReader(spool, 0, size))
	return t.keep(response, result)
}
