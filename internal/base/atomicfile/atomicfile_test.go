package atomicfile

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestModesAndLinks(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	for name, c := range map[string]struct {
		write        func(string, []byte) error
		before, want fs.FileMode
	}{
		"new":              {Write, 0, 0o640},
		"existing":         {Write, 0o666, 0o666},
		"new private":      {WritePrivate, 0, 0o600},
		"existing private": {WritePrivate, 0o666, 0o600},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			path, entries := "file", 1
			if c.before != 0 {
				must(t, os.WriteFile("file", []byte("the old text"), 0o600))
				must(t, os.Chmod("file", c.before))
				must(t, os.Symlink("file", "link"))
				path, entries = "link", 2
			}
			must(t, Check(path))
			must(t, c.write(path, []byte("new")))
			info, err := os.Stat("file")
			must(t, err)
			content, _ := os.ReadFile("file")
			left, _ := os.ReadDir(".")
			if info.Mode() != c.want || string(content) != "new" || len(left) != entries {
				t.Errorf("mode %s, content %q, in the directory %v", info.Mode(), content, left)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	for want, err := range map[string]error{
		"cannot create a file in a: no such file": Check("a/file"),
		"cannot create a file in b: no such file": Write("b/file", nil),
		". is a directory":                        Check("."),
	} {
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
