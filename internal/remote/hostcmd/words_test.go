package hostcmd

import (
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

func FuzzSplit(f *testing.F) {
	f.Add("a b", `it's "q" \`)
	f.Add("", "$x\n\t~")
	f.Fuzz(func(t *testing.T, first, second string) {
		_, _ = Split(first) // any text must end without a panic
		line := shellquote.Join(first, second)
		reference, err := shellquote.Split(line)
		if err != nil || !slices.Equal(reference, []string{first, second}) || strings.Contains(line, "\r") {
			return // the quoting library mangles invalid UTF-8, and for a shell CR is no space
		}
		if words, err := Split(line); err != nil || !slices.Equal(words, []string{first, second}) {
			t.Errorf("Split(%q) = %q, %v", line, words, err)
		}
	})
}
