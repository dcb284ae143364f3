package redact

import (
	"strings"

	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
)

// keyTree is the keys of a mapping that vaults define, at every depth. A nil branch is the whole value.
type keyTree map[string]keyTree

func (t keyTree) add(mapping *value.Map) {
	for key, v := range mapping.All() {
		name := jinja.Str(key)
		branch, known := t[name]
		inner, isMapping := v.(*value.Map)
		switch {
		case !isMapping || hasTemplatedKey(inner):
			t[name] = nil
		case !known:
			t[name] = keyTree{}
			t[name].add(inner)
		case branch != nil:
			branch.add(inner)
		}
	}
}

func hasTemplatedKey(mapping *value.Map) bool {
	for key := range mapping.All() {
		if strings.Contains(jinja.Str(key), "{") {
			return true
		}
	}
	return false
}

// pick returns the parts of an entry's value that are in the tree.
func (t keyTree) pick(name string, v any) (parts []any) {
	branch, known := t[name]
	if !known {
		return nil
	}
	mapping, isMapping := v.(*value.Map)
	if branch == nil || !isMapping {
		return []any{v}
	}
	for key, item := range mapping.All() {
		parts = append(parts, branch.pick(jinja.Str(key), item)...)
	}
	return parts
}

// AddVariables records the variables of a vault. By its name we can mask a value that is too short to mask
// everywhere, or that is a template.
func (s *Set) AddVariables(vars *value.Map) {
	s = s.run()
	s.Add(vars)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.variables == nil {
		s.variables = keyTree{}
	}
	s.variables.add(vars)
}

// KeepVariable is Keep for as much of a variable as a vault defines: a merged mapping has public members too.
func (s *Set) KeepVariable(name string, v any) {
	run := s.run()
	run.mu.RLock()
	parts := run.variables.pick(name, v)
	run.mu.RUnlock()
	if parts != nil {
		s.Keep(parts)
	}
}

// KeepVariables is KeepVariable for each of them.
func (s *Set) KeepVariables(vars *value.Map) {
	for name, v := range vars.All() {
		s.KeepVariable(jinja.Str(name), v)
	}
}
