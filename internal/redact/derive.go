package redact

import (
	"slices"
	"strings"
)

// Derive is told what an operation was given and what it made. If it was given a secret, what it
// made is one too, apart from the lines that only rearrange known secrets and its other inputs.
func (s *Set) Derive(result, inputs any) {
	if !s.In(inputs) {
		return
	}
	if lines := s.Unexplained(result, inputs); len(lines) > 0 {
		s.add(lines, minDerived)
	}
}

// Unexplained returns the lines of a result that, once masked, have a word that the masked inputs lack.
func (s *Set) Unexplained(result, inputs any) (lines []string) {
	given := s.Texts(texts(inputs, true))
	joined := strings.Join(given, "")
	known := map[string]bool{"true": true, "false": true, "null": true, "True": true, "False": true, "None": true}
	for _, text := range append(given, joined) {
		for _, word := range words(text) {
			known[word] = true
		}
	}
	isNew := func(word string) bool { return !known[word] }
	for _, text := range texts(result, false) {
		masked := s.Text(text)
		if masked == text && !strings.ContainsFunc(text, inWord) && !strings.Contains(joined, text) {
			lines = append(lines, text) // punctuation alone may be a piece of a password
		}
		for line := range strings.Lines(text) {
			if slices.ContainsFunc(words(s.Text(line)), isNew) {
				lines = append(lines, strings.TrimSpace(line))
			}
		}
	}
	return lines
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !inWord(r) })
}
