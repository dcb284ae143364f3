package packages

import (
	"errors"
	"regexp"
	"strings"

	"github.com/installer/installer/internal/ansible/args"
)

// sourceLine is a line of sources.list.
type sourceLine string

var _ args.Checked = sourceLine("")

var (
	// sourcePattern captures the URI, without its scheme and credentials.
	sourcePattern = regexp.MustCompile(`^deb(?:-src)? (?:\[[^\]]*\] )?[\w+.-]+:(?://)?(?:[^ /]*@)?(\S+) \S`)
	notInNames    = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// Check is args.Checked.
func (l sourceLine) Check() error {
	switch {
	case strings.HasPrefix(l.plain(), "ppa:"):
		return errors.New("can't be a ppa:; give the archive's deb line, and fetch its key with get_url")
	case strings.ContainsAny(strings.TrimSpace(string(l)), "\r\n") || !sourcePattern.MatchString(l.plain()):
		return errors.New("must be one line of the form: deb [OPTIONS] URI SUITE COMPONENTS")
	}
	return nil
}

// plain drops the comment and spare spaces.
func (l sourceLine) plain() string {
	text, _, _ := strings.Cut(string(l), "#")
	return strings.Join(strings.Fields(text), " ")
}

// fileName is the name that Ansible gives the file of a checked line, without .list.
func (l sourceLine) fileName() string {
	return strings.Trim(notInNames.ReplaceAllString(sourcePattern.FindStringSubmatch(l.plain())[1], "_"), "_")
}

// without returns a file's text less the lines that say the same as l.
func (l sourceLine) without(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if sourceLine(line).plain() != l.plain() {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
