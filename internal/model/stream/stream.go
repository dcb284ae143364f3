// Package stream cuts a text into its YAML or JSON documents, as kubectl and kubeadm take them. A YAML
// parser alone would read the first, and drop the rest in silence.
package stream

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"gopkg.in/yaml.v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// Document is one of them, and the line of the text that it starts on.
type Document struct {
	Line int
	Text []byte
	// Err says why Text is not one whole document. It never quotes the text, which may be a Secret.
	Err error
}

// Split returns the documents between "---" lines, and those of JSON values that follow one another.
func Split(text []byte) (documents []Document) {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for line := 1; ; {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents
		} else if err != nil {
			cause := errors.New(`a "---" line here has more than a comment after it; put that on the next line`)
			return append(documents, Document{Line: line, Err: cause})
		}
		documents = append(documents, splitPart(part, line)...)
		line += bytes.Count(part, []byte("\n")) + 1 // the reader has dropped the separator
	}
}

func splitPart(part []byte, line int) (documents []Document) {
	if bytes.HasPrefix(part, []byte("---")) { // the reader keeps one that has nothing before it
		_, part, _ = bytes.Cut(part, []byte("\n"))
		line++
	}
	// next skips the space before a document, and returns where it starts.
	next := func(text []byte) int { return line + bytes.Count(text[:len(text)-len(trimmed(text))], []byte("\n")) }
	for rest := part; bytes.HasPrefix(trimmed(rest), []byte("{")); part = rest {
		var object json.RawMessage
		decoder := json.NewDecoder(bytes.NewReader(rest))
		if decoder.Decode(&object) != nil { // YAML has braces too
			break
		}
		documents = append(documents, Document{Line: next(rest), Text: object})
		line, rest = line+bytes.Count(rest[:decoder.InputOffset()], []byte("\n")), rest[decoder.InputOffset():]
	}
	if len(trimmed(part)) == 0 {
		return documents
	}
	return append(documents, Document{Line: next(part), Text: part, Err: checkOnlyOne(part)})
}

func trimmed(text []byte) []byte { return bytes.TrimLeft(text, " \t\r\n") }

// checkOnlyOne leaves a first document that does not parse to the caller's parser, which says why.
func checkOnlyOne(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if decoder.Decode(&yaml.Node{}) != nil || errors.Is(decoder.Decode(&yaml.Node{}), io.EOF) {
		return nil
	}
	return errors.New(`more follows the document that starts here; put a "---" line between two`)
}
