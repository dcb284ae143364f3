// Package redact masks known secrets in what is shown to the user.
package redact

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/installer/installer/internal/jinja"
	"github.com/installer/installer/internal/value"
)

// Mask stands for a secret.
const Mask = "********"

// minLength keeps a vault's "no" or "22" from being masked inside every other word.
const minLength = 4

// Set is the secrets seen so far. It is safe for concurrent use, and its zero value is empty.
type Set struct {
	mu      sync.Mutex
	secrets map[string]bool
	// variables are the names that a vault defines.
	variables map[string]bool
	replacer  *strings.Replacer // nil when it has to be rebuilt
}

// Add records every string and number in a value, and each line: output is often split or trimmed.
func (s *Set) Add(v any) {
	switch v := v.(type) {
	case string:
		s.add(v)
		for line := range strings.Lines(v) {
			s.add(strings.TrimSpace(line))
		}
	case value.Unsafe:
		s.Add(string(v))
	case int, float64:
		s.add(jinja.Str(v))
	case []any:
		for _, item := range v {
			s.Add(item)
		}
	case *value.Map:
		for _, item := range v.All() {
			s.Add(item)
		}
	}
}

// AddVariables records the variables of a vault. Their names tell of values too short to be masked.
func (s *Set) AddVariables(vars *value.Map) {
	s.Add(vars)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.variables == nil {
		s.variables = map[string]bool{}
	}
	for name := range vars.All() {
		s.variables[jinja.Str(name)] = true
	}
}

// HasVariable reports whether a vault defines a variable of that name.
func (s *Set) HasVariable(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.variables[name]
}

// AddSealed records the vault values inside a value, and reports whether it has any. Those that
// don't open can't leak.
func (s *Set) AddSealed(v any) (found bool) {
	switch v := v.(type) {
	case value.Sealed:
		if text, err := v.Open(); err == nil {
			s.Add(text)
		}
		return true
	case []any:
		for _, item := range v {
			found = s.AddSealed(item) || found
		}
	case *value.Map:
		for _, item := range v.All() {
			found = s.AddSealed(item) || found
		}
	}
	return found
}

func (s *Set) add(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(secret) < minLength || s.secrets[secret] {
		return
	}
	if s.secrets == nil {
		s.secrets = map[string]bool{}
	}
	s.secrets[secret], s.replacer = true, nil
}

// Text returns text with the secrets masked.
func (s *Set) Text(text string) string {
	s.mu.Lock()
	if s.replacer == nil && len(s.secrets) > 0 {
		longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
		var pairs []string
		for _, secret := range slices.SortedFunc(maps.Keys(s.secrets), longestFirst) {
			pairs = append(pairs, secret, Mask)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	replacer := s.replacer
	s.mu.Unlock()
	if replacer == nil {
		return text
	}
	return replacer.Replace(text)
}

// In reports whether a value holds a secret.
func (s *Set) In(v any) bool {
	switch v := v.(type) {
	case string:
		return s.Text(v) != v
	case value.Unsafe:
		return s.In(string(v))
	case int, float64:
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.secrets[jinja.Str(v)]
	case []any:
		return slices.ContainsFunc(v, s.In)
	case *value.Map:
		for _, item := range v.All() {
			if s.In(item) {
				return true
			}
		}
	}
	return false
}

// Texts returns a masked copy of a list.
func (s *Set) Texts(texts []string) []string {
	masked := slices.Clone(texts)
	for i, text := range masked {
		masked[i] = s.Text(text)
	}
	return masked
}

// Value returns a masked copy of a value.
func (s *Set) Value(v any) any {
	switch v := v.(type) {
	case string:
		return s.Text(v)
	case value.Unsafe:
		return s.Text(string(v))
	case value.Sealed:
		return Mask
	case int, float64:
		if s.In(v) {
			return Mask
		}
	case []any:
		masked := make([]any, len(v))
		for i, item := range v {
			masked[i] = s.Value(item)
		}
		return masked
	case *value.Map:
		masked := &value.Map{}
		for key, item := range v.All() {
			masked.Set(s.Value(key), s.Value(item))
		}
		return masked
	}
	return v
}
