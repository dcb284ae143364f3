// Package pyregex applies Python's regular expressions. It goes through the template filters, so
// that a pattern means the same in a module as in a template.
package pyregex

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/jinja"
)

type scope map[string]any

func (s scope) Lookup(name string) (any, bool, error) {
	v, ok := s[name]
	return v, ok, nil
}

func eval(expression, pattern string, variables scope) (any, error) {
	variables["pattern"] = pattern
	v, err := (&jinja.Env{Scope: variables}).Eval(expression)
	if err != nil {
		return nil, fmt.Errorf("pattern '%s': %w", pattern, err)
	}
	return v, nil
}

// Search reports whether the pattern matches somewhere in the text.
func Search(pattern, text string) (bool, error) {
	v, err := eval("text is search(pattern)", pattern, scope{"text": text})
	return v == true, err
}

// SearchEach is Search for many texts. A bad pattern is an error even if there are none.
func SearchEach(pattern string, texts []string) ([]bool, error) {
	if _, err := Search(pattern, ""); err != nil {
		return nil, err
	}
	var found []bool
	for texts := range slices.Chunk(texts, 1000) {
		items := make([]any, len(texts))
		for i, text := range texts {
			items[i] = text
		}
		v, err := eval("items | select('search', pattern) | list", pattern, scope{"items": items})
		if err != nil {
			return nil, err
		}
		selected, _ := v.([]any)
		for _, text := range texts {
			matches := len(selected) > 0 && selected[0] == text
			if found = append(found, matches); matches {
				selected = selected[1:]
			}
		}
	}
	return found, nil
}

// split replaces up to count matches, or all if count is 0. It returns the text around the matches
// at even indexes and each replacement at an odd one.
func split(pattern, replacement, text string, count int) ([]string, error) {
	mark := "<" + rand.Text() + ">"
	v, err := eval("text | regex_replace(pattern, replacement, count=count)", pattern,
		scope{"text": text, "replacement": mark + replacement + mark, "count": count})
	return strings.Split(jinja.Str(v), mark), err
}

// Replace replaces every match, and counts them. \1 and \g<name> in replacement stand for groups.
func Replace(pattern, replacement, text string) (string, int, error) {
	parts, err := split(pattern, replacement, text, 0)
	return strings.Join(parts, ""), len(parts) / 2, err
}

// Expand fills in the groups of the first match in template.
func Expand(pattern, template, text string) (expanded string, found bool, err error) {
	parts, err := split(pattern, template, text, 1)
	if err != nil || len(parts) != 3 {
		return "", false, err
	}
	return parts[1], true, nil
}

// Index returns where the first match starts and ends, or nil.
func Index(pattern, text string) ([]int, error) {
	parts, err := split(pattern, "", text, 1)
	if err != nil || len(parts) != 3 {
		return nil, err
	}
	return []int{len(parts[0]), len(text) - len(parts[2])}, nil
}
