package builtin_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/installer/installer/runner"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := cmp.Or(errs...); err != nil {
		t.Fatal(err)
	}
}

// tarOf takes "file", "dir/", "link -> target", "hard = file" and "device!".
func tarOf(t *testing.T, members ...string) string {
	t.Helper()
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for _, member := range members {
		header := &tar.Header{Name: member, Mode: 0o755, Uid: os.Getuid(), Gid: os.Getgid()}
		if name, target, ok := strings.Cut(member, " -> "); ok {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeSymlink
		} else if name, target, ok := strings.Cut(member, " = "); ok {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeLink
		} else if strings.HasSuffix(member, "!") {
			header.Typeflag = tar.TypeChar
		} else if !strings.HasSuffix(member, "/") {
			header.Size = int64(len(payload))
		}
		must(t, writer.WriteHeader(header))
		_, err := io.WriteString(writer, payload[:header.Size])
		must(t, err)
	}
	must(t, writer.Close())
	return out.String()
}

func zipOf(t *testing.T, name string) string {
	t.Helper()
	var out bytes.Buffer
	writer := zip.NewWriter(&out)
	member, err := writer.Create(name)
	must(t, err)
	_, err = io.WriteString(member, payload)
	must(t, err, writer.Close())
	return out.String()
}

func compressed[W io.WriteCloser](t *testing.T, text string, newWriter func(io.Writer) (W, error)) string {
	t.Helper()
	var out bytes.Buffer
	writer, err := newWriter(&out)
	must(t, err)
	_, err = io.WriteString(writer, text)
	must(t, err, writer.Close())
	return out.String()
}

func TestUnarchiveFormats(t *testing.T) {
	t.Parallel()
	plain := tarOf(t, "./", "/bin/tool")
	bzip2, err := os.ReadFile("testdata/tool.tar.bz2") // Go can't write the format
	must(t, err)
	for name, archive := range map[string]string{
		"bzip2": string(bzip2),
		"zip":   zipOf(t, "bin/tool"),
		"xz":    compressed(t, plain, xz.NewWriter),
		"zstd":  compressed(t, plain, func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) }),
	} {
		bench := local(t)
		bench.Write(t, "archive", archive)
		bench.Converges(t, "unarchive: {src: 'file://{{ d }}/archive', dest: '{{ d }}', remote_src: true}")
		if got := bench.Read(t, "bin/tool"); got != payload {
			t.Errorf("%s: unpacked %q", name, got)
		}
		bench.Write(t, "archive", archive[:len(archive)-8])
		bench.Want(t, runner.Failed, "unarchive: {src: archive, dest: '{{ d }}'}")
	}
}

func TestUnarchiveStaysInDest(t *testing.T) {
	t.Parallel()
	bench := local(t)
	bench.Write(t, "outside/kept", "kept")
	bench.Write(t, "dest/real/kept", "kept")
	for link, target := range map[string]string{
		"out": "../outside", "in": "real", "dangling": "../outside/new", "file": "../outside/kept",
	} {
		must(t, os.Symlink(target, bench.Path("dest/"+link)))
	}
	const task = "unarchive: {src: archive, dest: '{{ d }}/dest', mode: '0700'}"
	for _, c := range []struct{ archive, message string }{
		{tarOf(t, "first", "../outside/f"), "outside dest"},
		{zipOf(t, "a/../../outside/f"), "outside dest"},
		{tarOf(t, "first", "out/f"), "outside dest"},
		{tarOf(t, "out/"), "outside dest"},
		{tarOf(t, "dangling/f"), "is a link"},
		{tarOf(t, "l -> ../outside", "l/f"), "both as a"},
		{tarOf(t, "real/l -> ../../outside", "in/l/f"), "both as a"},
		{tarOf(t, "real -> ../outside"), "is a directory"},
		{tarOf(t, "h = ../outside/kept"), "no file in the archive"},
		{tarOf(t, "l -> ../outside/kept", "h = l"), "no file in the archive"},
		{tarOf(t, "disk!"), "device"},
	} {
		bench.Write(t, "archive", c.archive)
		bench.Fails(t, task, c.message)
	}
	if _, err := os.Stat(bench.Path("dest/first")); err == nil {
		t.Error("a refused archive was partly unpacked")
	}

	// A link inside dest is followed, and a link in a file's place is replaced.
	bench.Write(t, "archive", tarOf(t, "in/f", "file", "l -> ../outside/kept"))
	bench.Converges(t, task)
	entries, err := os.ReadDir(bench.Path("outside"))
	must(t, err)
	info, err := os.Stat(bench.Path("outside/kept"))
	must(t, err)
	if len(entries) != 1 || info.Mode() != 0o644 || bench.Read(t, "outside/kept") != "kept" ||
		bench.Read(t, "dest/real/f") != payload {
		t.Errorf("outside has %v, and its file the mode %v", entries, info.Mode())
	}
}
