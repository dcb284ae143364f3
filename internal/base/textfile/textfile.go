// Package textfile reads users' files however their editors saved them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/installer/installer/internal/base/problem"
)

// MaxSize is the largest file that is read, in bytes.
const MaxSize = 16 << 20

// Read returns a file's text as Decode does. If the file is missing, the error matches
// fs.ErrNotExist.
func Read(path string) ([]byte, error) {
	raw, err := ReadRaw(path)
	if err != nil {
		return nil, err
	}
	return Decode(path, raw)
}

// ReadRaw returns a file's bytes, if there are at most MaxSize.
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
	raw, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, Unreadable(name, err)
	}
	if len(raw) > MaxSize {
		return nil, tooLarge(name)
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

func tooLarge(name string) error {
	return problem.Problem{File: name, Message: fmt.Sprintf("larger than the limit of %d MiB; split it into several files", MaxSize>>20)}
}

// Decode returns text as valid UTF-8 with no byte-order mark and with LF line ends.
func Decode(name string, raw []byte) ([]byte, error) {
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
	return problem.Problem{File: name, Line: line, Message: "this line is not UTF-8; save the file with the UTF-8 encoding"}
}

// Normalize is Decode for formats that allow any encoding in comments: it lets invalid UTF-8 pass.
func Normalize(name string, raw []byte) ([]byte, error) {
	text, err := Unmark(name, raw)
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

// Unmark converts UTF-16 and UTF-32 to UTF-8 and drops the byte-order mark. It keeps line ends.
func Unmark(name string, raw []byte) ([]byte, error) {
	if len(raw) > MaxSize {
		return nil, tooLarge(name)
	}
	if wide := wideEncoding(raw); wide != nil {
		var err error
		if raw, err = wide.NewDecoder().Bytes(raw); err != nil {
			return nil, problem.Problem{File: name, Message: "broken UTF-16 or UTF-32; save the file with the UTF-8 encoding"}
		}
	}
	if bytes.IndexByte(raw, 0) >= 0 {
		return nil, problem.Problem{File: name, Message: "not a text file: it holds NUL bytes"}
	}
	return bytes.TrimLeft(raw, "\ufeff"), nil
}

// wideEncoding recognizes UTF-16 and UTF-32 by a byte-order mark, or UTF-16 by the zero half of
// its first two characters.
func wideEncoding(raw []byte) encoding.Encoding {
	starts := func(mark string) bool { return bytes.HasPrefix(raw, []byte(mark)) }
	zeroFrom := func(i int) bool {
		return len(raw) >= 4 && raw[i] == 0 && raw[i+2] == 0 && raw[1-i] != 0 && raw[3-i] != 0
	}
	switch {
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe"), zeroFrom(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff"), zeroFrom(0):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}
