// Package argspec checks a role's arguments against its argument_specs, by Ansible's rules.
package argspec

import (
	"errors"
	"fmt"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
)

// option describes one argument, or one key of an argument that is a mapping.
type option struct {
	name, kind, elements    string
	aliases                 []string
	required, applyDefaults bool
	fallback                any
	choices                 []any
	// options describe the keys of a mapping, if hasOptions, and rules say which keys go together.
	options    []option
	hasOptions bool
	rules      []rule
}

func parseOptions(spec *value.Map) ([]option, error) {
	var options []option
	for name, body := range spec.All() {
		o, err := parseOption(jinja.Str(name), body)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", name, err)
		}
		options = append(options, o)
	}
	return options, nil
}

func parseOption(name string, body any) (option, error) {
	o := option{name: name, kind: "str"}
	fields, ok := body.(*value.Map)
	if !ok {
		return o, errors.New("write a mapping, such as {type: str}")
	}
	for key, v := range fields.All() {
		if v == nil {
			continue
		}
		if err := o.set(jinja.Str(key), v); err != nil {
			return o, fmt.Errorf("%v: %w", key, err)
		}
	}
	if o.required && o.fallback != nil {
		return o, errors.New("it is required and has a default; remove one of the two")
	}
	return o, nil
}

// set ignores the keys that only document an option, as Ansible does.
func (o *option) set(key string, v any) (err error) {
	switch key {
	case "type":
		o.kind = jinja.Str(v)
	case "elements":
		o.elements = jinja.Str(v)
	case "required":
		o.required, err = args.Bool(v)
	case "apply_defaults":
		o.applyDefaults, err = args.Bool(v)
	case "default":
		o.fallback = v
	case "aliases":
		o.aliases = names(v)
	case "choices":
		if choices, isMapping := v.(*value.Map); isMapping { // each with its description
			for choice := range choices.All() {
				o.choices = append(o.choices, choice)
			}
		} else {
			o.choices = items(v)
		}
	case "options":
		spec, ok := v.(*value.Map)
		if !ok {
			return fmt.Errorf("write a mapping, with an entry for each key of %s", o.name)
		}
		o.hasOptions = true
		o.options, err = parseOptions(spec)
	default:
		var rules []rule
		rules, err = parseRules(key, v)
		o.rules = append(o.rules, rules...)
	}
	return err
}

// items returns a list's items, or a lone value as the only item.
func items(v any) []any {
	if list, ok := v.([]any); ok {
		return list
	}
	return []any{v}
}

func names(v any) []string {
	var texts []string
	for _, item := range items(v) {
		texts = append(texts, jinja.Str(item))
	}
	return texts
}
