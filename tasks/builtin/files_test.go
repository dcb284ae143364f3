package builtin_test

import (
	"fmt"
	"os"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

func TestRoundTrips(t *testing.T) {
	t.Parallel()
	bench := local(t)
	bench.Write(t, "files/a", "a\n")
	bench.Write(t, "templates/a.j2", "{{ 1 + 1 }}\n")
	spy := bench.Spy()
	for task, want := range map[string][]int{
		"copy, with: {src: a, dest: '{{ d }}/copied', mode: u+x}":             {2, 1},
		"copy, with: {src: a, dest: '{{ d }}'}":                               {2, 1},
		"copy, with: {content: a, dest: '{{ d }}/content'}":                   {2, 1},
		"template, with: {src: a.j2, dest: '{{ d }}/rendered', mode: '0600'}": {2, 1},
		"lineinfile, with: {path: '{{ d }}/sub/f', line: a, create: true}":    {2, 1},
		"stat, with: {path: '{{ d }}/files/a'}":                               {1, 1},
		"setup":                                                               {1, 1},
	} {
		for run, trips := range want {
			if result := bench.Task(t, "spied: {module: "+task+"}", false); result.Failure != nil {
				t.Fatalf("%s: %v", task, result.Failure)
			}
			if got := spy.Trips(); got != trips {
				t.Errorf("%s: run %d took %d round trips, want %d", task, run+1, got, trips)
			}
		}
	}
}

func TestAwkwardNamesStayNames(t *testing.T) {
	bench := local(t)
	t.Chdir(bench.Dir) // the local connection starts here, so the names can be relative
	for _, name := range []string{"-rf a\nb\n", `'"; touch pwned; *[a]\`, "$(touch pwned)`touch pwned` %s é"} {
		quoted := func(suffix string) string { return fmt.Sprintf("%q", name+suffix) }
		bench.Converges(t, "file: {path: "+quoted("")+", state: directory, mode: '0700'}")
		bench.Converges(t, "copy: {dest: "+quoted("/"+name)+", content: a, validate: test -f %s}")
		bench.Converges(t, "lineinfile: {path: "+quoted("/"+name)+", line: b, backup: true}")
		bench.Converges(t, "file: {src: "+quoted("")+", path: "+quoted(".link")+", state: link}")
		bench.Converges(t, "copy: {src: "+quoted("/")+", dest: "+quoted(".copy")+", remote_src: true}")
		bench.Converges(t, "file: {path: "+quoted(".link")+", recurse: true, mode: g+w}")
		bench.Want(t, runner.OK, "stat: {path: "+quoted(".link")+
			"}, register: r, failed_when: r.stat.lnk_target | length != "+fmt.Sprint(len([]rune(name))))
		if got := bench.Read(t, name+".copy/"+name); got != "a\nb\n" {
			t.Errorf("%q holds %q", name, got)
		}
		bench.Converges(t, "file: {path: "+quoted("")+", state: absent}")
	}
	if _, err := os.Stat(bench.Path("pwned")); err == nil {
		t.Error("a name was run as a command")
	}
}

func TestDiffs(t *testing.T) {
	t.Parallel()
	bench := local(t)
	bench.Write(t, "f", "a=1\n")
	bench.Write(t, "binary", "\x00")
	bench.Write(t, "large", strings.Repeat("a=1\n", 30_000))
	diff := func(before, after string) []tasks.Diff {
		return []tasks.Diff{{Path: bench.Path("f"), Before: before, After: after}}
	}
	for task, want := range map[string][]tasks.Diff{
		"copy: {dest: '{{ d }}/f', content: b}":                 diff("a=1\n", "b"),
		"replace: {path: '{{ d }}/f', regexp: '1', replace: 2}": diff("a=1\n", "a=2\n"),
		"file: {path: '{{ d }}/f', mode: go-r}":                 diff("mode: 0644\n", "mode: 0600\n"),
		"file: {path: '{{ d }}/f', state: absent}":              diff("state: file\n", "state: absent\n"),
		"copy: {dest: '{{ d }}/binary', content: b}":            nil,
		"copy: {dest: '{{ d }}/large', content: b}":             nil,
	} {
		result := bench.Task(t, task, true)
		if difference := cmp.Diff(want, result.Diffs); difference != "" || !result.Changed {
			t.Errorf("%s: %s\n%s", task, result.Status, difference)
		}
	}
}

func TestEditsKeepTheFilesForm(t *testing.T) {
	t.Parallel()
	bench := local(t)
	for _, c := range []struct{ before, task, after string }{
		{"\ufeffa=1\r\nb\r\n", "lineinfile: {regexp: '^a=1$', line: a=2", "\ufeffa=2\r\nb\r\n"},
		{"a\r\n", "blockinfile: {marker: '{mark}', block: x", "a\r\nBEGIN\r\nx\r\nEND\r\n"},
		{"\ufeff[s]\r\n", "ini_file: {section: s, option: a, value: 1", "\ufeff[s]\r\na = 1\r\n"},
		{"caf\xe9\r\na\n", "replace: {regexp: ^a$, replace: b", "caf\xe9\r\nb\n"},
		{"x", "lineinfile: {insertafter: x, line: b", "x\nb\n"},
	} {
		bench.Write(t, "f", c.before)
		bench.Converges(t, c.task+", path: '{{ d }}/f'}")
		if got := bench.Read(t, "f"); got != c.after {
			t.Errorf("%s: got %q, want %q", c.task, got, c.after)
		}
	}
}

func TestLargeFilesStream(t *testing.T) {
	const size = 48<<20 + 1
	bench := local(t)
	bench.Write(t, "large", "start")
	if err := os.Truncate(bench.Path("large"), size); err != nil {
		t.Fatal(err)
	}
	for _, task := range []string{
		"copy: {src: large, dest: '{{ d }}/sent'}",
		"get_url: {url: 'file://{{ d }}/sent', dest: '{{ d }}/got'}",
		"fetch: {src: '{{ d }}/got', dest: fetched, flat: true}",
	} {
		if peak := peakLiveHeap(func() { bench.Want(t, runner.Changed, task) }); peak > size/2 {
			t.Errorf("%s: held %d bytes for a file of %d", task, peak, size)
		}
	}
	bench.Want(t, runner.OK, "copy: {src: fetched, dest: '{{ d }}/large'}")
	bench.Fails(t, "slurp: {src: '{{ d }}/large'}", "the limit is 32 MiB")
}

func peakLiveHeap(work func()) uint64 {
	done, peak := make(chan struct{}), make(chan uint64, 1)
	go func() {
		var most uint64
		for sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}; ; {
			metrics.Read(sample)
			most = max(most, sample[0].Value.Uint64())
			select {
			case <-done:
				peak <- most
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	func() {
		defer close(done)
		work()
	}()
	return <-peak
}

func TestFetchStaysInDest(t *testing.T) {
	t.Parallel()
	bench := local(t)
	bench.Write(t, "f", "a")
	bench.Converges(t, "fetch: {src: '/../../..{{ d }}/f', dest: out}")
	if got := bench.Read(t, "out/here"+bench.Path("f")); got != "a" {
		t.Errorf("fetched %q", got)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	t.Parallel()
	bench := local(t)
	bench.Write(t, "f", "a\n")
	bench.Write(t, "wide", "\xff\xfea\x00")
	bench.Write(t, "windows.sh", "#!/bin/sh\r\ntrue\r\n")
	for task, message := range map[string]string{
		"copy: {dest: '{{ d }}/f'}":                                          "either src or content",
		"copy: {dest: '{{ d }}', content: a}":                                "is a directory",
		"copy: {dest: '', content: a}":                                       "path is empty",
		"copy: {dest: '{{ d }}/f', content: b, mode: '0999'}":                "neither octal",
		"copy: {dest: '{{ d }}/f', content: b, validate: 'true'}":            "must contain %s",
		"copy: {dest: '{{ d }}/f', content: b, checksum: abc}":               "not abc",
		"copy: {dest: '{{ d }}/no/f', content: b}":                           "no does not exist",
		"copy: {dest: '{{ d }}/f', src: missing}":                            "not on the controller",
		"file: {path: '{{ d }}/f', src: a}":                                  "src requires",
		"file: {path: '{{ d }}/.', state: absent}":                           "refusing to remove",
		"file: {path: '{{ d }}/f', modification_time: today}":                "YYYYMMDDHHMM.SS",
		"find: {paths: '{{ d }}', age: 3y}":                                  "known unit",
		"lineinfile: {path: '{{ d }}/f'}":                                    "line is required",
		"lineinfile: {path: '{{ d }}', line: a}":                             "is a directory",
		"lineinfile: {path: '{{ d }}/wide', line: a}":                        "UTF-16",
		"blockinfile: {path: '{{ d }}/f', block: a, marker: same}":           "two different",
		`replace: {path: '{{ d }}/f', regexp: a, replace: '\2'}`:             "group",
		"ini_file: {path: '{{ d }}/f', option: a}":                           "value or values",
		`command: {cmd: "echo 'a"}`:                                          "not closed",
		"script: windows.sh":                                                 "CRLF",
		"setup: {gather_subset: networks}":                                   `"network"`,
		"get_url: {url: 'ftp:///a', dest: '{{ d }}/f'}":                      "must start with http",
		"get_url: {url: 'file:///dev/null', dest: f, checksum: 'sha256:ab'}": "64 hexadecimal",
		"unarchive: {src: f, dest: '{{ d }}', extra_opts: [\"{{ '-k' }}\"]}": "not supported",
		"wait_for: {port: 70000}":                                            "between 1 and 65535",
	} {
		bench.Fails(t, task, message)
	}
	if got := bench.Read(t, "f"); got != "a\n" {
		t.Errorf("a refused task left %q", got)
	}
}
