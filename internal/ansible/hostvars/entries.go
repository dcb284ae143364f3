package hostvars

import (
	"fmt"

	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
)

// entries is a mapping as its own templates see it. Each entry is evaluated only when it is used,
// so that one may be defined by another.
type entries struct {
	scope   *Scope
	path    string
	written *value.Map
}

func (e entries) Keys() []string { return keys(e.written) }

func (e entries) Lookup(key string) (any, bool, error) {
	v, found := e.written.Get(key)
	if !found || isPlain(v) {
		return v, found, nil
	}
	path := fmt.Sprintf("%s[%q]", e.path, key)
	if mapping, ok := v.(*value.Map); ok && hasOnlyNames(mapping) {
		return entries{e.scope, path, mapping}, true, nil
	}
	if known, ok := e.scope.evaluated[path]; ok {
		return known, known != jinja.Omit, nil
	}
	v, err := e.scope.remember(path, v)
	return v, v != jinja.Omit, err
}

// hasOnlyNames reports whether every key is text, as jinja.Lazy needs.
func hasOnlyNames(mapping *value.Map) bool { return len(keys(mapping)) == mapping.Len() }
