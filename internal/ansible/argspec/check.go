package argspec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/base"
)

// Check returns every way in which the arguments break spec, which is an entry point's "options".
// No message quotes an argument's value, as it may be a secret.
func Check(spec, given *value.Map) []string {
	options, err := parseOptions(spec)
	if err != nil {
		return []string{"the specification is wrong at " + err.Error()}
	}
	var c checker
	c.mapping("", option{options: options}, given)
	return c.mistakes
}

type checker struct{ mistakes []string }

func (c *checker) addf(path, format string, args ...any) {
	c.mistakes = append(c.mistakes, path+" "+fmt.Sprintf(format, args...))
}

// wrongType also reports a type that does not exist. As in Ansible, that matters only once there is a value.
func (c *checker) wrongType(path, kind string) {
	if slices.Contains(typeNames, kind) {
		c.addf(path, "must be of type %s", kind)
	} else {
		c.addf(path, "can't be checked: its type %q is not one of %s", kind, join(typeNames))
	}
}

// mapping checks the keys of the mapping at a path, which owner describes.
func (c *checker) mapping(path string, owner option, given *value.Map) {
	prefix := ""
	if path != "" {
		prefix = path + "."
	}
	given = given.Clone()
	var known []string
	for _, o := range owner.options {
		known = append(append(known, o.name), o.aliases...)
		for _, alias := range o.aliases {
			if v, ok := given.Get(alias); ok {
				given.Set(o.name, v)
			}
		}
	}
	for key := range given.All() {
		if name := jinja.Str(key); !slices.Contains(known, name) {
			c.addf(prefix+name, "is not in the specification%s", base.DidYouMean(name, known))
		}
	}
	written := given.Clone()
	for _, o := range owner.options {
		v, ok := given.Get(o.name)
		switch {
		case !ok && o.required:
			c.addf(prefix+o.name, "is required")
		case !ok && o.fallback != nil:
			given.Set(o.name, c.argument(prefix+o.name, o, o.fallback))
		case v == nil && o.applyDefaults && o.hasOptions:
			c.mapping(prefix+o.name, o, nil)
		case ok:
			given.Set(o.name, c.argument(prefix+o.name, o, v))
		}
	}
	for _, r := range owner.rules {
		keys := given
		if r.kind == "mutually_exclusive" { // a default excludes nothing
			keys = written
		}
		if mistake := r.broken(keys); mistake != "" {
			c.addf(path, "%s", mistake)
		}
	}
}

// argument checks one value, and returns it as its type.
func (c *checker) argument(path string, o option, v any) any {
	if v != nil || o.required || o.fallback != nil {
		converted, ok := convert(v, o.kind)
		if !ok {
			c.wrongType(path, o.kind)
			return v
		}
		v = converted
	}
	list, isList := v.([]any)
	if !isList {
		c.content(path, o, v)
		return v
	}
	for i, item := range list {
		at := fmt.Sprintf("%s[%d]", path, i)
		if item, ok := convert(item, o.elements); ok {
			c.content(at, o, item)
		} else {
			c.wrongType(at, o.elements)
		}
	}
	return v
}

// content checks a value, or one item of a list, that is of the right type.
func (c *checker) content(path string, o option, v any) {
	if o.choices != nil && !slices.ContainsFunc(o.choices, func(choice any) bool { return isChoice(v, choice) }) {
		c.addf(path, "must be one of %s", join(names(o.choices)))
	}
	if keys, ok := v.(*value.Map); ok && o.hasOptions && (o.kind == "dict" || o.elements == "dict") {
		c.mapping(path, o, keys)
	}
}

func isChoice(v, choice any) bool {
	if v == "True" || v == "False" { // YAML has read an unquoted yes or no as a bool
		meaning, err := args.Bool(choice)
		return err == nil && meaning == (v == "True")
	}
	return equal(v, choice)
}

func join(names []string) string { return strings.Join(names, ", ") }
