package textfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/installer/installer/internal/base/problem"
)

func TestEveryWayOfSavingGivesTheSameText(t *testing.T) {
	const want = "a: café\nb: 😀\n"
	for name, saveAs := range map[string]encoding.Encoding{
		"UTF-8":             unicode.UTF8,
		"UTF-8 with a mark": unicode.UTF8BOM,
		"UTF-16LE":          unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":          unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			raw, err := saveAs.NewEncoder().String(strings.ReplaceAll(want, "\n", lineEnd))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := Decode("f", []byte(raw)); string(got) != want {
				t.Errorf("%s, %q: got %q, %v", name, lineEnd, got, err)
			}
		}
	}
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	for name, saveAs := range map[string]encoding.Encoding{
		"UTF-16LE with no mark": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE with no mark": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-32LE":              utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		"UTF-32BE":              utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		raw, err := saveAs.NewEncoder().Bytes([]byte("a: café\n"))
		if err != nil {
			t.Fatal(err)
		}
		_, err = Text("f", raw)
		if err == nil || !strings.HasPrefix(err.Error(), "f: ") || !strings.HasSuffix(err.Error(), "save it as UTF-8") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNoByteIsReplaced(t *testing.T) {
	for _, want := range []string{"", "a", "caf\xe9", "\x00\xff\xfe\x80", "\ufffd"} {
		for _, mark := range []string{"", "\ufeff", "\ufeff\ufeff"} {
			if got, err := ToUTF8("f", []byte(mark+want)); string(got) != want || err != nil {
				t.Errorf("%q: got %q, %v", mark+want, got, err)
			}
		}
	}
	for _, damaged := range []string{"\xff\xfea\x00b", "\xff\xfe\x00\xd8a\x00"} {
		if got, err := ToUTF8("f", []byte(damaged)); err == nil {
			t.Errorf("%q: got %q", damaged, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, raw := range map[string][]byte{
		"f:2: this line is not UTF-8": []byte("a\ncaf\xe9\nb\n"),
		"f: not a text file":          []byte("PK\x03\x04\x00\x00"),
		"f: larger than the limit":    bytes.Repeat([]byte("a"), maxSize+1),
	} {
		if _, err := Decode("f", raw); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := Read("/dev/zero"); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("an endless file: %v", err)
	}
	_, err := Read("missing")
	if p, ok := errors.AsType[problem.Problem](err); !ok || p.File != "missing" || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %#v", err)
	}
}

func TestProgramFailures(t *testing.T) {
	for want, script := range map[string]string{
		"exit status 3":       "#!/bin/sh\nexit 3\n",
		"ends in CRLF":        "#!/bin/sh\r\necho\r\n",
		"more than the limit": "#!/bin/sh\nexec cat /dev/zero\n",
		"deadline exceeded":   "#!/bin/sh\nexec sleep 60\n",
	} {
		path := filepath.Join(t.TempDir(), "script")
		if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		timeout := time.Minute
		if strings.Contains(script, "sleep") {
			timeout = 50 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		if _, err := Output(ctx, path, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		cancel()
	}
}
