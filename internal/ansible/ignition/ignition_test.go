package ignition

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/installer/installer/inventory"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

func spec(version, rest string) string {
	return fmt.Sprintf(`{"ignition": {"version": %q}, %s}`, version, rest)
}

func dataURL(content string) string {
	return "data:;base64," + base64.StdEncoding.EncodeToString([]byte(content))
}

func fileWith(path, contents string) string {
	return fmt.Sprintf(`"storage": {"files": [{"path": %q, "contents": {%s}}]}`, path, contents)
}

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// apply runs the module on this machine, with a config in which DIR stands for dir.
func apply(t *testing.T, dir, config string, check bool) runner.TaskResult {
	t.Helper()
	book := filepath.Join(t.TempDir(), "play.yaml")
	write(t, filepath.Join(filepath.Dir(book), "c.ign"), strings.ReplaceAll(config, "DIR", dir))
	write(t, book, "[{hosts: all, connection: local, gather_facts: false, tasks: [{ignition: {src: c.ign}}]}]")
	playbook := must[*runner.Playbook](t)(runner.Load(book, runner.LoadOptions{Modules: []tasks.Module{Module()}}))
	hosts := must[*inventory.Inventory](t)(inventory.Load(t.Context(), []string{"here,"}, inventory.Options{}))
	options := runner.Options{Inventory: hosts, Check: check, Diff: true}
	return must[*runner.Result](t)(runner.Run(t.Context(), playbook, options)).Hosts[0].Tasks[0]
}

// tree describes everything below dir.
func tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		content, _ := os.ReadFile(path)
		description := fmt.Sprintf("%v %s", info.Mode(), content)
		if target, err := os.Readlink(path); err == nil {
			description = "-> " + target
		}
		found[strings.TrimPrefix(path, dir+"/")] = description
		return nil
	})
	return must[map[string]string](t)(found, err)
}

func converge(t *testing.T, dir, config string, want map[string]string) {
	t.Helper()
	before := tree(t, dir)
	for i, status := range []runner.Status{runner.Changed, runner.Changed, runner.OK} {
		result := apply(t, dir, config, i == 0)
		if result.Status != status || len(result.Diffs) > 0 {
			t.Fatalf("run %d: %s, want %s; changes %q, diffs %q, failure %v",
				i+1, result.Status, status, result.Changes, result.Diffs, result.Failure)
		}
		if i == 0 && !cmp.Equal(before, tree(t, dir)) {
			t.Fatal("the check changed something")
		}
	}
	if diff := cmp.Diff(want, tree(t, dir)); diff != "" {
		t.Fatal(diff)
	}
}

func TestConvergesAndMends(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/log", "old\n")
	config := spec("3.2.0", `"storage": {
		"links": [{"path": "DIR/hard", "target": "DIR/a/b/it's $x", "hard": true},
			{"path": "DIR/l/soft", "target": "../log", "overwrite": true}],
		"files": [
			{"path": "DIR/a/b/it's $x", "mode": 384, "overwrite": true, "contents": {"source": "data:,one%0A"},
				"append": [{"source": "data:,two"}]},
			{"path": "DIR/empty"},
			{"path": "DIR/log", "append": [{"source": "data:,new%0A"}]}],
		"directories": [{"path": "DIR/a/b", "mode": 448}]}`)
	want := map[string]string{
		"a": "drwxr-xr-x ", "a/b": "drwx------ ", "a/b/it's $x": "-rw------- one\ntwo", "hard": "-rw------- one\ntwo",
		"empty": "-rw-r--r-- ", "log": "-rw-r--r-- old\nnew\n", "l": "drwxr-xr-x ", "l/soft": "-> ../log",
	}
	converge(t, dir, config, want)

	write(t, dir+"/hard", "ONE\nTWO")
	for _, err := range []error{
		os.Chmod(dir+"/a/b", 0o777), os.Remove(dir + "/l/soft"), os.Symlink("/", dir+"/l/soft"),
	} {
		must[int](t)(0, err)
	}
	converge(t, dir, config, want)
}

func TestALinkToADirectoryStandsForOne(t *testing.T) {
	dir := t.TempDir()
	for _, err := range []error{
		os.Mkdir(dir+"/usr", 0o700), os.Symlink("usr", dir+"/lib"), os.Symlink("nowhere", dir+"/broken"),
	} {
		must[int](t)(0, err)
	}
	converge(t, dir, spec("3.3.0", `"storage": {"files": [{"path": "DIR/lib/new"}],
		"directories": [{"path": "DIR/lib", "mode": 493, "overwrite": true},
			{"path": "DIR/broken", "overwrite": true}]}`),
		map[string]string{"usr": "drwx------ ", "usr/new": "-rw-r--r-- ", "lib": "-> usr", "broken": "drwxr-xr-x "})
}

func TestChangesNothingIfSomethingIsInTheWay(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/mine", "mine")
	must[int](t)(0, os.Mkdir(dir+"/dir", 0o755))
	before := tree(t, dir)
	result := apply(t, dir, spec("3.0.0", `"storage": {"files": [
		{"path": "DIR/first"}, {"path": "DIR/mine", "contents": {"source": "data:,your"}},
		{"path": "DIR/dir", "overwrite": true, "contents": {"source": "data:,"}}]}`), false)
	f := result.Failure
	if f == nil || !strings.Contains(f.Message, `/mine exists and differs`) ||
		!strings.Contains(f.Message, "/dir is a directory") {
		t.Errorf("failure %v", f)
	}
	if diff := cmp.Diff(before, tree(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestRefusals(t *testing.T) {
	for want, config := range map[string]string{
		"passwd.users, storage.disks": spec("3.3.0",
			`"passwd": {"users": [{"name": "core"}]}, "storage": {"disks": [{"device": "/dev/vdb"}]}`),
		"kernelArguments":                spec("3.3.0", `"kernelArguments": {"shouldExist": ["quiet"]}`),
		"c.ign:2: storage.file":          spec("3.3.0", "\n"+`"storage": {"file": []}`),
		"storage.files.0.path":           spec("3.3.0", fileWith("relative", "")),
		"must be one of 3.0.0 to 3.5.0":  spec("2.2.0", `"storage": {}`),
		"c.ign:1: invalid character":     "#cloud-config\n",
		"not an Ignition config":         "",
		"the scheme s3 is not supported": spec("3.3.0", fileWith("/f", `"source": "s3://bucket/key"`)),
		"sha256 hash is not the one": spec("3.3.0",
			fileWith("/f", `"source": "data:,SECRET", "verification": {"hash": "sha256-`+strings.Repeat("0", 64)+`"}`)),
		"gzip: invalid header": spec("3.3.0",
			fileWith("/f", `"source": "data:,SECRETSECRET", "compression": "gzip"`)),
		"name of a systemd unit": spec("3.3.0", `"systemd": {"units": [{"name": "../x.service"}]}`),
		"has a slash": spec("3.3.0",
			`"systemd": {"units": [{"name": "x.service", "dropins": [{"name": "../../x.conf"}]}]}`),
		"ignition.proxy": `{"ignition": {"version": "3.3.0", "proxy": {"httpsProxy": "https://127.0.0.1:1"}}}`,
	} {
		_, err := Read(t.Context(), "c.ign", []byte(config))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("error %v, want %q in it", err, want)
		}
	}
}

func TestFollowsAPointer(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprint(zipper, "unzipped")
	zipper.Close()
	var tries atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch authorized := r.Header.Get("X-Secret") == "s"; {
		case r.URL.Path == "/moved" && !authorized:
			_, _ = w.Write(zipped.Bytes())
		case r.URL.Path == "/loop":
			fmt.Fprintf(w, `{"ignition": {"version": "3.1.0", "config": {"merge": [{"source": "https://%s/loop"}]}}}`,
				r.Host)
		case !authorized || r.URL.Path == "/moved":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/zip":
			http.Redirect(w, r, "/moved", http.StatusFound)
		case tries.Add(1) == 1 || !strings.Contains(r.Header.Get("Accept"), "version=3."):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			replacement := spec("3.5.0", fileWith("/both", fmt.Sprintf(
				`"source": "https://%s/zip", "compression": "gzip", `+
					`"httpHeaders": [{"name": "X-Secret", "value": "s"}], "verification": {"hash": "sha256-%x"}`,
				r.Host, sha256.Sum256([]byte("unzipped")))))
			fmt.Fprintf(w, `{"ignition": {"version": "3.0.0", "config": {"replace": {"source": %q}}}, %s}`,
				dataURL(replacement), fileWith("/discarded", ""))
		}
	}))
	server.Config.ErrorLog = log.New(&bytes.Buffer{}, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	pointer := func(path, secret string) []byte {
		return fmt.Appendf(nil, "\ufeff"+
			`{"ignition": {"version": "3.3.0", "security": {"tls": {"certificateAuthorities": [{"source": %q}]}},
			"config": {"merge": [{"source": %q, "httpHeaders": [{"name": "X-Secret", "value": %q}]}]}},
			"storage": {"files": [{"path": "/both", "mode": 384, "contents": {"source": "data:,parent"}}]}}`,
			dataURL(string(ca)), server.URL+path, secret)
	}

	config := must[*Config](t)(Read(t.Context(), "pointer", pointer("/config", "s")))
	want := []Node{{Path: "/both", Mode: new(fs.FileMode(0o600)), Content: []byte("unzipped")}}
	if diff := cmp.Diff(want, config.Nodes); diff != "" {
		t.Error(diff)
	}
	for want, text := range map[string][]byte{
		"/config: the server answered 403": pointer("/config?token=SECRET", "wrong"),
		"in a loop":                        pointer("/loop", "s"),
	} {
		_, err := Read(t.Context(), "pointer", text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("error %v, want %q in it", err, want)
		}
	}
	if _, err := Load(t.Context(), server.URL); err == nil || !strings.Contains(err.Error(), "give a pointer config") {
		t.Errorf("with no CA: %v", err)
	}
}
