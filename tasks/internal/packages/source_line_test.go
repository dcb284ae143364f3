package packages

import (
	"strings"
	"testing"
)

func TestSourceLine(t *testing.T) {
	const withOptions = "deb [arch=amd64 signed-by=/k.gpg] https://me:pw@example.test/linux/debian/ stable main"
	for line, want := range map[sourceLine]string{
		withOptions: "example_test_linux_debian",
		"deb-src  http://example.test/core:/v1.34/deb/ /\n": "example_test_core_v1_34_deb",
		"ppa:someone/thing":              "can't be a ppa",
		"deb http://example.test":        "must be one line",
		"deb http://a b\ndeb http://c d": "must be one line",
		"# deb http://example.test a":    "must be one line",
	} {
		if err := line.Check(); err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: %v, want %s", line, err, want)
		} else if err == nil && line.fileName() != want {
			t.Errorf("%q: the file is %s, want %s", line, line.fileName(), want)
		}
	}
}
