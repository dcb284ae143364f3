package archive

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/installer/installer/tasks/internal/hostfile"
)

// selection says which members to unpack, and under what names, as tar's options would.
type selection struct {
	include, exclude []glob
	components       int
	// noOwners gives what is unpacked to the user who unpacks it.
	noOwners bool
}

type glob struct {
	text string
	*regexp.Regexp
}

func newSelection(include, exclude []string, options tarOptions) (s selection, err error) {
	for option, v := range options.all() {
		switch option {
		case "--strip-components", "--strip":
			if s.components, err = strconv.Atoi(v); err != nil || s.components < 0 {
				return s, fmt.Errorf("extra_opts: %s takes a number, not %q", option, v)
			}
		case "--exclude":
			exclude = append(exclude, v)
		case "--no-same-owner":
			s.noOwners = true
		default:
			if !slices.Contains(ignoredOptions, option) {
				return s, fmt.Errorf("extra_opts %w", unsupported(option))
			}
		}
	}
	if s.include, err = compileGlobs(include, ""); err != nil {
		return s, err
	}
	s.exclude, err = compileGlobs(exclude, "(?:.*/)?") // tar does not anchor these
	return s, err
}

// compileGlobs returns expressions that also match whatever is below a match.
func compileGlobs(texts []string, prefix string) ([]glob, error) {
	var globs []glob
	for _, text := range texts {
		body := strings.TrimSuffix(strings.TrimPrefix(hostfile.GlobPattern(path.Clean("./"+text)), "(?s)^"), "$")
		pattern, err := regexp.Compile("(?s)^" + prefix + body + "(?:/.*)?$")
		if err != nil {
			return nil, fmt.Errorf("the glob %q is malformed", text)
		}
		globs = append(globs, glob{text, pattern})
	}
	return globs, nil
}

func (s selection) apply(members []member) ([]member, error) {
	for _, wanted := range s.include {
		if !slices.ContainsFunc(members, func(m member) bool { return wanted.MatchString(m.name) }) {
			return nil, fmt.Errorf("it has no member %s", wanted.text)
		}
	}
	return slices.DeleteFunc(slices.Clone(members), func(m member) bool {
		matches := func(g glob) bool { return g.MatchString(m.name) }
		return slices.ContainsFunc(s.exclude, matches) || len(s.include) > 0 && !slices.ContainsFunc(s.include, matches)
	}), nil
}

// strip drops leading directories from names. For tar, a leading "." is one.
func (s selection) strip(members []member) []member {
	var kept []member
	for _, m := range members {
		if parts := strings.FieldsFunc(m.listed, func(r rune) bool { return r == '/' }); len(parts) > s.components {
			m.name = path.Join(parts[s.components:]...)
			kept = append(kept, m)
		}
	}
	return kept
}
