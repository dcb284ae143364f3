package hostcmd

import "strings"

// Sections is a script's output by heading.
type Sections map[string]string

// SplitSections cuts output at each mark, which a heading and a newline follow. The mark must be
// random, so that no file's content can pass for a heading.
func SplitSections(output, mark string) Sections {
	found := Sections{}
	for _, section := range strings.Split(output, mark)[1:] {
		heading, body, _ := strings.Cut(section, "\n")
		found[heading] = body
	}
	return found
}

// Has reports whether the script printed a heading.
func (s Sections) Has(heading string) bool {
	_, ok := s[heading]
	return ok
}

// Line returns a section without the space around it.
func (s Sections) Line(heading string) string { return strings.TrimSpace(s[heading]) }
