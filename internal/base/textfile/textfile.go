// Package textfile reads users' text files: UTF-8, or UTF-16 with a byte-order mark, with any line ends.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/installer/installer/internal/base/problem"
)

// maxSize is the largest file that is read, in bytes.
const maxSize = 16 << 20

// Read returns a file's text as Decode does. If the file is missing, the error matches
// fs.ErrNotExist.
func Read(path string) ([]byte, error) {
	raw, err := ReadRaw(path)
	if err != nil {
		return nil, err
	}
	return Decode(path, raw)
}

// ReadRaw returns a file's bytes, if there are at most maxSize.
func ReadRaw(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Unreadable(path, err)
	}
	defer file.Close()
	return ReadAll(path, file)
}

// ReadAll is ReadRaw for a stream.
func ReadAll(name string, r io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if err != nil {
		return nil, Unreadable(name, err)
	}
	if err := CheckSize(name, raw); err != nil {
		return nil, err
	}
	return raw, nil
}

// Unreadable turns an error of the file system into a problem.Problem that still matches it.
func Unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return ioProblem{problem.Problem{File: path, Message: err.Error()}, err}
}

type ioProblem struct {
	problem.Problem
	cause error
}

func (p ioProblem) Unwrap() []error { return []error{p.Problem, p.cause} }

// CheckSize refuses content that is larger than maxSize.
func CheckSize(name string, content []byte) error {
	if len(content) <= maxSize {
		return nil
	}
	message := fmt.Sprintf("larger than the limit of %d MiB; split it into several files", maxSize>>20)
	return problem.Problem{File: name, Message: message}
}

// Decode returns text as valid UTF-8 with no byte-order mark and with LF line ends.
func Decode(name string, raw []byte) ([]byte, error) {
	if err := CheckSize(name, raw); err != nil {
		return nil, err
	}
	text, err := Normalize(name, raw)
	if err != nil {
		return nil, err
	}
	if utf8.Valid(text) {
		return text, nil
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			break
		}
	}
	return nil, NotUTF8(name, number)
}

// NotUTF8 is the error for a line in a legacy encoding, which can't be guessed.
func NotUTF8(name string, line int) error {
	return problem.Problem{
		File: name, Line: line, Message: "this line is not UTF-8; save the file with the UTF-8 encoding",
	}
}

// Normalize is Decode for formats that allow any encoding in comments: it lets invalid UTF-8 pass.
func Normalize(name string, raw []byte) ([]byte, error) {
	text, err := Text(name, raw)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	// Joining files with cat leaves their byte-order marks at the start of lines.
	return bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n")), nil
}

// Text is ToUTF8 for what must be text, so it refuses NUL bytes. It keeps line ends.
func Text(name string, raw []byte) ([]byte, error) {
	text, err := ToUTF8(name, raw)
	if err == nil && bytes.IndexByte(text, 0) >= 0 {
		return nil, notText(name, "it holds NUL bytes, as UTF-32 and UTF-16 with no byte-order mark do")
	}
	return text, err
}

// ToUTF8 drops a byte-order mark, and converts the rest if the mark says UTF-16. All other bytes
// stay as they are, so a binary password or a Latin-1 template is not damaged.
func ToUTF8(name string, raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	// The decoder does not fail: it writes U+FFFD for what is not UTF-16, and NULs for UTF-32.
	converted := !bytes.HasSuffix(raw, text)
	if err != nil || converted && bytes.ContainsAny(text, "\x00\ufffd") {
		return nil, notText(name, "it is UTF-32, or damaged UTF-16")
	}
	return bytes.TrimLeft(text, "\ufeff"), nil // some editors add a second mark
}

func notText(name, cause string) error {
	return problem.Problem{File: name, Message: "not a text file: " + cause + "; save it as UTF-8"}
}
