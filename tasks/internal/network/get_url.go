package network

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

type getURLTask struct {
	httpArgs
	Dest     string  `arg:"dest,required" help:"The file on the host, or a directory to put it in."`
	Checksum string  `arg:"checksum" help:"ALGORITHM:DIGEST, or ALGORITHM:URL of a list. A file that has it is not downloaded again."`
	Force    bool    `arg:"force" help:"Download even if the server says that its file is no newer."`
	Timeout  float64 `arg:"timeout" default:"10" help:"Seconds that the server may be silent."`
	Backup   bool    `arg:"backup" help:"Keep the old file beside the new, with the time in its name."`
	hostfile.AttributeArgs

	host   tasks.Host
	web    *client
	result getURLResult
}

type getURLResult struct {
	hostfile.Written
	URL        string `json:"url"`
	StatusCode int    `json:"status_code,omitempty"`
	Msg        string `json:"msg"`
}

func (t *getURLTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	t.host, t.result = host, getURLResult{URL: t.URL, Msg: "file already exists"}
	writer, err := hostfile.WriteArgs{AttributeArgs: t.AttributeArgs, Backup: t.Backup}.Writer()
	if err != nil {
		return tasks.Plan{}, err
	}
	if _, local := localPath(t.URL); !local {
		if _, err := parseURL(t.URL); err != nil {
			return tasks.Plan{}, err
		}
	}
	want, err := parseChecksum(ctx, t.Checksum, urlFileName(t.URL), t.readList)
	if err != nil {
		return tasks.Plan{}, err
	}
	state, err := t.destination(ctx)
	if err != nil {
		return tasks.Plan{}, err
	}
	current, err := t.isCurrent(ctx, state, want)
	if err != nil {
		return tasks.Plan{}, err
	}
	plan := tasks.Plan{Output: &t.result}
	if current {
		plan.Changes, t.result.Written = writer.Changes(state), writer.Kept(state)
		return plan, nil
	}
	put := func(ctx context.Context, host tasks.Writer, file tasks.File) error {
		return t.download(ctx, host, file, want)
	}
	plan.Changes, t.result.Written, err = writer.Replace(state, hostfile.Content{Put: put})
	return plan, err
}

func localPath(address string) (string, bool) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "file" {
		return "", false
	}
	return parsed.Path, true
}

func urlFileName(address string) string {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || strings.HasSuffix(parsed.Path, "/") {
		return "index.html"
	}
	return safeName(parsed.Path)
}

// safeName keeps a name that a server chose inside dest.
func safeName(name string) string {
	if name = path.Base(path.Clean("/" + name)); name == "/" {
		return "index.html"
	}
	return name
}

// responseFileName is the name of a download into a directory.
func responseFileName(response *http.Response) string {
	_, params, err := mime.ParseMediaType(response.Header.Get("Content-Disposition"))
	if err == nil && params["filename"] != "" {
		return safeName(params["filename"])
	}
	return urlFileName(response.Request.URL.String())
}

// get succeeds for status 200, and for 304 if the request has headers that allow it.
func (t *getURLTask) get(ctx context.Context, address string, header http.Header) (response *http.Response, err error) {
	if name, local := localPath(address); local {
		source := &http.Request{URL: &url.URL{Path: name}}
		return &http.Response{
			StatusCode: http.StatusOK, Request: source, Body: io.NopCloser(hostfile.NewReader(ctx, t.host, name)),
		}, nil
	}
	if t.web == nil {
		if t.web, err = t.client(ctx, t.host, t.host.Probe, t.Timeout); err != nil {
			return nil, err
		}
	}
	response, err = t.web.do(ctx, request{method: http.MethodGet, url: address, header: header, follow: "all"})
	if err != nil {
		return nil, err
	}
	t.result.StatusCode = response.StatusCode
	if response.StatusCode != http.StatusOK && (response.StatusCode != http.StatusNotModified || header == nil) {
		defer response.Body.Close()
		return nil, fmt.Errorf("GET %s: HTTP Error %s", Display(address), response.Status)
	}
	return response, nil
}

func (t *getURLTask) readList(ctx context.Context, address string) (string, error) {
	response, err := t.get(ctx, address, nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	list, err := readBody(response.Body)
	return string(list), err
}

// destination describes dest or, if that is a directory, the file in it that the server names.
func (t *getURLTask) destination(ctx context.Context) (hostfile.State, error) {
	if err := hostcmd.Paths(ctx, t.host, &t.Dest); err != nil {
		return hostfile.State{}, err
	}
	state, err := hostfile.Look(ctx, t.host, hostfile.Query{Path: t.Dest, Follow: true})
	if err != nil || state.Kind != hostfile.Directory && !strings.HasSuffix(t.Dest, "/") {
		return state, err
	}
	response, err := t.get(ctx, t.URL, nil)
	if err != nil {
		return state, err
	}
	defer response.Body.Close()
	return hostfile.Look(ctx, t.host, hostfile.Query{Path: hostfile.Join(t.Dest, responseFileName(response))})
}

// isCurrent compares the file with the checksum or, without one, with what the server has now.
func (t *getURLTask) isCurrent(ctx context.Context, state hostfile.State, want checksum) (bool, error) {
	if state.Kind != hostfile.Regular {
		return false, nil
	}
	if want.digest == "" {
		header := http.Header{"Cache-Control": {"no-cache"}}
		if !t.Force {
			header = http.Header{"If-Modified-Since": {time.Unix(state.Mtime, 0).UTC().Format(http.TimeFormat)}}
		}
		response, err := t.get(ctx, t.URL, header)
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusNotModified {
			return true, nil
		}
		hash := algorithms[want.algorithm]()
		if _, err := io.Copy(hash, response.Body); err != nil {
			return false, fmt.Errorf("downloading %s: %w", Display(t.URL), err)
		}
		want.digest = hex.EncodeToString(hash.Sum(nil))
	}
	have, err := hostfile.Digests(ctx, t.host, want.algorithm, state.Path)
	return err == nil && have[0] == want.digest, err
}

// download writes to the host only what has arrived whole, with the right checksum.
func (t *getURLTask) download(ctx context.Context, host tasks.Writer, file tasks.File, want checksum) error {
	response, err := t.get(ctx, t.URL, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	hash := algorithms[want.algorithm]()
	spool, size, err := hostfile.Spool(io.TeeReader(response.Body, hash))
	if err != nil {
		return fmt.Errorf("downloading %s: %w", Display(t.URL), err)
	}
	defer spool.Close()
	if have := hex.EncodeToString(hash.Sum(nil)); want.digest != "" && have != want.digest {
		return fmt.Errorf("the checksum of %s is %s:%s, not %s", Display(t.URL), want.algorithm, have, want.digest)
	}
	t.result.Size, t.result.Msg, file.Content = size, fmt.Sprintf("OK (%d bytes)", size), spool
	return host.WriteFile(ctx, file)
}

// Download fetches a URL, as get_url would, to a file on the controller that is gone once closed.
func Download(ctx context.Context, host tasks.Host, address string, validateCerts bool) (io.ReadSeekCloser, error) {
	task := &getURLTask{host: host}
	if err := args.Decode(task, value.NewMap("url", address, "dest", "", "validate_certs", validateCerts)); err != nil {
		return nil, err
	}
	response, err := task.get(ctx, address, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	spool, _, err := hostfile.Spool(response.Body)
	return spool, err
}
