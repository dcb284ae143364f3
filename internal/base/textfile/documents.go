package textfile

import (
	"bytes"
	"iter"
	"regexp"
)

var documentSeparator = regexp.MustCompile(`(?m)^---[ \t]*(#.*)?$`)

// Documents yields the documents of a YAML stream, each with the line that it starts on.
func Documents(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		start, line := 0, 1
		for _, separator := range append(documentSeparator.FindAllIndex(text, -1), []int{len(text), len(text)}) {
			document := text[start:separator[0]]
			blank := len(document) - len(bytes.TrimLeft(document, "\n"))
			if !yield(line+blank, document) {
				return
			}
			start, line = separator[1], line+bytes.Count(document, []byte("\n"))
		}
	}
}
