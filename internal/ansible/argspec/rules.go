package argspec

import (
	"errors"
	"slices"

	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
)

// rule says which keys of a mapping go together.
type rule struct {
	kind  string
	names []string
	// key makes names required: under required_by if it is given, and under required_if if its value
	// equals the field "is".
	key   string
	is    any
	anyOf bool
}

// parseRules returns none for a kind that is not a rule's.
func parseRules(kind string, v any) (rules []rule, err error) {
	switch kind {
	case "mutually_exclusive", "required_together", "required_one_of":
		for _, group := range items(v) {
			rules = append(rules, rule{kind: kind, names: names(group)})
		}
	case "required_by":
		needs, ok := v.(*value.Map)
		if !ok {
			return nil, errors.New("write a mapping of each key to those that it needs")
		}
		for key, needed := range needs.All() {
			rules = append(rules, rule{kind: kind, key: jinja.Str(key), names: names(needed)})
		}
	case "required_if":
		for _, entry := range items(v) {
			parts := items(entry)
			if len(parts) < 3 {
				return nil, errors.New("write each entry as [KEY, VALUE, [NEEDED, ...]]")
			}
			anyOf := len(parts) > 3 && parts[3] == true
			rules = append(rules, rule{kind, names(parts[2]), jinja.Str(parts[0]), parts[1], anyOf})
		}
	}
	return rules, nil
}

// broken returns what is wrong with a mapping, or "".
func (r rule) broken(given *value.Map) string {
	present := len(slices.DeleteFunc(slices.Clone(r.names), func(name string) bool {
		v, ok := given.Get(name)
		return !ok || v == nil && r.kind == "required_by"
	}))
	trigger, triggered := given.Get(r.key)
	lacking := present < len(r.names) && (!r.anyOf || present == 0)
	switch {
	case r.kind == "mutually_exclusive" && present > 1:
		return "takes only one of " + join(r.names)
	case r.kind == "required_together" && present > 0 && lacking:
		return "needs all or none of " + join(r.names)
	case r.kind == "required_one_of" && present == 0:
		return "needs one of " + join(r.names)
	case r.kind == "required_by" && trigger != nil && lacking:
		return "has " + r.key + ", and so needs " + join(r.names)
	case r.kind == "required_if" && triggered && equal(trigger, r.is) && lacking:
		return "has " + r.key + " " + jinja.Str(r.is) + ", and so needs " + join(r.names)
	}
	return ""
}
