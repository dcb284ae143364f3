package ansiblecfg

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/base/problem"
)

// reader looks settings up, and collects their mistakes.
type reader struct {
	*Config
	problems problem.List
}

// setting is one value, with where it was given. Its name is "" if it was not.
type setting struct {
	*reader
	name, text string
	line       int    // 0 in the environment
	override   string // the variable that beats a line of the file
}

// get finds a setting by its names, "ANSIBLE_NAME" or "section.key". The environment beats the file,
// and a later name an earlier one.
func (r *reader) get(names ...string) setting {
	s := setting{reader: r}
	var variables []string
	for _, name := range names {
		section, key, inFile := strings.Cut(name, ".")
		if !inFile {
			variables = append(variables, name)
			continue
		}
		e, ok := r.entries[name]
		if _, hasSection := r.entries[section]; !ok && hasSection {
			e, ok = r.entries["default."+key] // [DEFAULT] holds in every section
		}
		if ok {
			s.name, s.text, s.line = key, strings.TrimSpace(e.text), e.line
		}
	}
	for _, name := range variables {
		s.override = name
		if text, ok := os.LookupEnv(name); ok {
			s.name, s.text, s.line = name, strings.TrimSpace(text), 0
		}
	}
	return s
}

func (s setting) errorf(format string, args ...any) {
	file := ""
	if s.line > 0 {
		file = s.reader.path
	}
	s.problems.Addf(file, s.line, "%s %s", s.name, fmt.Sprintf(format, args...))
}

// refuse says what to do about a value that we can't honour. instead is a value that we can.
func (s setting) refuse(instead, advice string) {
	switch {
	case s.line == 0:
		advice += "unset it"
	case s.override == "":
		advice += "remove this line"
	default:
		advice += fmt.Sprintf("remove this line, or run with %s='%s'", s.override, instead)
	}
	s.errorf("is %q, which is not supported; %s", s.text, advice)
}

// choice returns the value if it is one of those that we support, else the first, which is the default.
func (s setting) choice(supported ...string) string {
	text := strings.ToLower(shortName(unquote(s.text)))
	if slices.Contains(supported, text) {
		return text
	}
	if text != "" {
		s.refuse(supported[0], "")
	}
	return supported[0]
}

func (s setting) flag(fallback bool) bool {
	if s.text == "" {
		return fallback
	}
	flag, err := args.Bool(unquote(s.text))
	if err != nil {
		s.errorf("%v", err)
	}
	return flag
}

// number returns 0 for a setting that is not given.
func (s setting) number(least, most int) int {
	if s.text == "" {
		return 0
	}
	n, err := args.Int(unquote(s.text))
	if err != nil || n < least || n > most {
		s.errorf("must be a whole number from %d to %d, not %q", least, most, s.text)
	}
	return n
}

// list refuses a # comment after the items: Ansible reads it as part of the last one, which then never matches.
func (s setting) list() []string {
	if s.line > 0 && hashComment.MatchString(s.text) {
		s.errorf("has a # that Ansible takes for part of the value; start the comment with ; or on its own line")
	}
	var items []string
	for item := range strings.SplitSeq(s.text, ",") {
		if item = unquote(strings.TrimSpace(item)); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// plugins is list, for the names of plugins.
func (s setting) plugins() []string {
	names := s.list()
	for i, name := range names {
		names[i] = shortName(name)
	}
	return names
}

// resolve makes a path absolute. One in the file is relative to the file.
func (s setting) resolve(path string) string {
	if path = unquote(strings.TrimSpace(path)); path == "" {
		return ""
	} else if s.line == 0 {
		return resolve(".", path)
	}
	return resolve(filepath.Dir(s.reader.path), path)
}

func (s setting) path() string { return s.resolve(s.text) }

func (s setting) paths(separator string) []string {
	var paths []string
	for path := range strings.SplitSeq(s.text, separator) {
		if path = s.resolve(path); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// trusted refuses a setting that can start a program, if it is from another user's file: otherwise
// root would run that user's code just by working in their directory.
func (s setting) trusted() setting {
	if s.foreign && s.line > 0 && s.text != "" {
		s.errorf("can start a program, and this file is another user's; if you trust it, run with ANSIBLE_CONFIG=%s",
			fileName)
	}
	return s
}

var (
	environmentVariable = regexp.MustCompile(`\$(\w+|\{\w+\})`)
	hashComment         = regexp.MustCompile(`[^,\s]\s+#`)
)

func resolve(dir, path string) string {
	if here, err := os.Getwd(); err == nil {
		path = strings.ReplaceAll(path, "{{CWD}}", here)
	}
	path = environmentVariable.ReplaceAllStringFunc(path, func(written string) string {
		if text, ok := os.LookupEnv(strings.Trim(written, "${}")); ok {
			return text
		}
		return written
	})
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		path = home + path[1:]
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func unquote(text string) string {
	if len(text) > 1 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : len(text)-1]
	}
	return text
}

func shortName(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "ansible.builtin."), "ansible.legacy.")
}
