package stream

import (
	"fmt"
	"strings"
	"testing"
)

func show(text string) string {
	var shown []string
	for _, document := range Split([]byte(text)) {
		content := strings.Join(strings.Fields(string(document.Text)), "")
		if document.Err != nil {
			content = "error"
		}
		shown = append(shown, fmt.Sprint(document.Line, " ", content))
	}
	return strings.Join(shown, ", ")
}

var samples = map[string]string{
	"":                                    "",
	"a: 1":                                "1 a:1",
	"a: 1\n---\n\nb: 2\n--- # c\nc: 3\n":  "1 a:1, 4 b:2, 6 c:3",
	"---\na: 1\n---\n---\nb: 2\n---\n":    "2 a:1, 5 b:2",
	"a: |\n  ---\n  x\n":                  "1 a:|---x",
	"{a: 1}\n---\n{b: 2}\n":               "1 {a:1}, 3 {b:2}",
	"{\"a\":\n1}\n\n{\"b\": 2}{\"c\": 3}": `1 {"a":1}, 4 {"b":2}, 4 {"c":3}`,
	"---\n{\"a\": 1}\n{\"b\": 2}\n":       `2 {"a":1}, 3 {"b":2}`,
	"{\"a\": 1}\n{\"b\": ":                `1 {"a":1}, 2 {"b":`,
	"{a: 1}\n{b: 2}\n":                    "1 error",
	"a: 1\n...\nb: 2\n":                   "1 error",
	"a: 1\n...\n":                         "1 a:1...",
	"a: 1\n--- {b: 2}\n":                  "1 error",
}

func TestSplit(t *testing.T) {
	for text, want := range samples {
		for _, saved := range []string{text, strings.ReplaceAll(text, "\n", "\r\n")} {
			if got := show(saved); got != want {
				t.Errorf("%q: got %s, want %s", saved, got, want)
			}
		}
	}
}

func FuzzSplit(f *testing.F) {
	for text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		last := 1
		for _, document := range Split([]byte(text)) {
			if document.Line < last || document.Line > strings.Count(text, "\n")+1 {
				t.Errorf("line %d follows %d", document.Line, last)
			}
			last = document.Line
		}
	})
}
