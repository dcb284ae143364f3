package hostshell

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/installer/installer/tasks"
)

func (h *host) write(file tasks.File) error { return h.WriteFile(h.t.Context(), file, nil) }

func (h *host) wantOnly(names ...string) {
	h.t.Helper()
	found, err := fs.Glob(os.DirFS(h.dir), "*")
	must(h.t, err)
	if !slices.Equal(found, names) {
		h.t.Errorf("the directory holds %q, want %q", found, names)
	}
}

func TestFilesOfEverySizeComeBackUnchanged(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		name := strings.ReplaceAll(awkward(), "/", "")[:255]
		for _, size := range []int{0, 1, inlineSize, inlineSize + 1, 2*blockSize + 3} {
			content := randomBytes(size)
			must(t, h.write(tasks.File{Path: name, Content: bytes.NewReader(content)}))
			onDisk, err := os.ReadFile(h.path(name))
			must(t, err)
			read, err := h.ReadFile(t.Context(), name)
			must(t, err)
			if !bytes.Equal(onDisk, content) || !bytes.Equal(read, content) {
				t.Errorf("%d bytes became %d on disk and %d when read", size, len(onDisk), len(read))
			}
		}
		h.wantOnly(name)
	})
}

func TestWriteSetsOrKeepsTheMode(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		must(t, os.WriteFile(h.path("by-umask"), nil, 0o666))
		byUmask, err := os.Stat(h.path("by-umask"))
		must(t, err)
		for _, c := range []struct {
			set  *fs.FileMode
			want fs.FileMode
		}{
			{nil, byUmask.Mode()},
			{new(0o750 | fs.ModeSetuid), 0o750 | fs.ModeSetuid},
			{nil, 0o750 | fs.ModeSetuid},
			{new(fs.FileMode(0o400)), 0o400},
			{nil, 0o400},
			{new(fs.FileMode(0)), 0},
		} {
			must(t, h.write(tasks.File{
				Path: h.path("a/b/file"), Content: strings.NewReader("x"), Mode: c.set, MakeParents: true,
			}))
			if info, err := os.Stat(h.path("a/b/file")); err != nil || info.Mode() != c.want {
				t.Errorf("got %v (%v), want %v", info.Mode(), err, c.want)
			}
		}
		if info, _ := os.Stat(h.path("a")); info.Mode().Perm() != 0o755 {
			t.Errorf("the parent has mode %v", info.Mode())
		}
	})
}

// brokenReader fails once the first piece of a large file has gone, and calls a check just before.
type brokenReader struct {
	*bytes.Reader
	check func()
}

func (r brokenReader) Read(p []byte) (int, error) {
	if r.Size()-int64(r.Len()) >= blockSize {
		r.check()
		return 0, io.ErrClosedPipe
	}
	return r.Reader.Read(p)
}

func TestFailedWriteLeavesTheOldFileAndNoLitter(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		must(t, os.WriteFile(h.path("file"), []byte("old"), 0o644))
		must(t, syscall.Mkfifo(h.path("pipe"), 0o600))
		// What a power cut left: no process has this id.
		must(t, os.WriteFile(h.path(".installer-test.99999999.ABC"), nil, 0o600))
		broken := brokenReader{bytes.NewReader(randomBytes(2 * blockSize)), func() {
			temps, _ := filepath.Glob(h.path(".installer-*"))
			if info, err := os.Stat(temps[0]); len(temps) != 1 || err != nil || info.Mode() != 0o600 {
				t.Errorf("halfway there are %q; want one file of mode 0600", temps)
			}
		}}
		for want, file := range map[string]tasks.File{
			"closed pipe":               {Path: "file", Content: broken},
			"no-such-user":              {Path: "file", Owner: "no-such-user"},
			"no such file or directory": {Path: "none/file"},
			"not a directory":           {Path: "file/below"},
			"is a directory":            {Path: h.dir},
			"not a regular file":        {Path: "pipe"},
			"does not name a file":      {Path: "dir/"},
		} {
			if err := h.write(file); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if content, _ := os.ReadFile(h.path("file")); string(content) != "old" {
			t.Errorf("the file now holds %.20q", content)
		}
		h.wantOnly("file", "pipe")
	})
}

func TestReadErrors(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		must(t, syscall.Mkfifo(h.path("pipe"), 0o600))
		for path, want := range map[string]error{
			"-": fs.ErrNotExist, "": fs.ErrNotExist, "pipe/x": fs.ErrNotExist, ".": syscall.EISDIR,
		} {
			if _, err := h.ReadFile(t.Context(), path); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", path, err, want)
			}
		}
		if _, err := h.ReadFile(t.Context(), "pipe"); err == nil || !strings.Contains(err.Error(), "named pipe") {
			t.Errorf("got %v", err)
		}
	})
}

func TestStatAgreesWithTheKernel(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		odd := h.path("a b\n'c\n")
		must(t, os.WriteFile(odd, []byte("12345"), 0o640))
		must(t, os.Symlink("no/where\n", h.path("link")))
		must(t, syscall.Mkfifo(h.path("pipe"), 0o600))
		paths := []string{odd, h.path("link"), h.path("pipe"), "/dev/null", "/usr", "", odd + "/below", odd}
		for i := range statBatch {
			paths = append(paths, h.path(fmt.Sprint("none", i)))
		}
		paths = append(paths, h.dir)
		infos, err := h.Stat(t.Context(), paths...)
		must(t, err)
		for i, got := range infos {
			want := tasks.FileInfo{Path: paths[i]}
			if info, err := os.Lstat(paths[i]); err == nil {
				ids := info.Sys().(*syscall.Stat_t)
				want = tasks.FileInfo{
					Path: paths[i], Exists: true, Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime(),
					UID: int(ids.Uid), GID: int(ids.Gid), Owner: got.Owner, Group: got.Group,
				}
				want.LinkTarget, _ = os.Readlink(paths[i])
			}
			if got != want {
				t.Errorf("got %+v\nwant %+v", got, want)
			}
		}
		if null := infos[3]; null.Owner != "root" || null.Group != "root" {
			t.Errorf("/dev/null belongs to %s:%s", null.Owner, null.Group)
		}
		// A path that can't be looked at is an error, not a missing file.
		must(t, os.Symlink("loop", h.path("loop")))
		_, err = h.Stat(t.Context(), "none", "loop/x")
		if err == nil || !strings.HasPrefix(err.Error(), "stat loop/x") {
			t.Errorf("got %v", err)
		}
	})
}
