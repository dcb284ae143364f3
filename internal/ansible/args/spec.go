// Package args fills a task's tagged fields from a playbook's arguments, with Ansible's coercions.
// The tags are described on tasks.Task.
package args

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/installer/installer/internal/ansible/value"
)

// Field describes one argument.
type Field struct {
	Name    string
	Aliases []string
	// Type is "string", "bool", "int", "float", "list", "mapping" or "any".
	Type     string
	Default  string
	Choices  []string
	Help     string
	Required bool
	Freeform bool
	Secret   bool
	// Expression marks a Jinja expression, which the runner leaves for the module to evaluate.
	Expression bool

	json    bool // a list or mapping becomes JSON text
	ordered bool // an any field keeps package value's types; for the runner's own modules
	index   []int
	goType  reflect.Type
}

// Spec is the arguments of one kind of task, in the order of its fields.
type Spec struct {
	Fields []Field

	rest []int // the *value.Map field tagged `arg:",rest"`, which takes all other arguments
}

var specs sync.Map // reflect.Type -> *Spec

// Describe reads the tags of a task, which is a pointer to a struct. An error is a mistake in them.
func Describe(task any) (*Spec, error) {
	t := reflect.TypeOf(task)
	if known, ok := specs.Load(t); ok {
		return known.(*Spec), nil
	}
	if t == nil || t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct {
		return nil, fmt.Errorf("a task must be a pointer to a struct, not %T", task)
	}
	spec := &Spec{}
	for _, structField := range reflect.VisibleFields(t.Elem()) {
		tag, tagged := structField.Tag.Lookup("arg")
		if !tagged {
			continue
		}
		if tag == ",rest" && structField.Type == reflect.TypeFor[*value.Map]() {
			spec.rest = structField.Index
			continue
		}
		field, err := parseField(structField)
		if err == nil && slices.ContainsFunc(field.names(), func(name string) bool { return spec.Field(name) != nil }) {
			err = fmt.Errorf("another field has the same name or alias")
		}
		if err != nil {
			return nil, fmt.Errorf("field %s of %s: %w", structField.Name, t.Elem(), err)
		}
		spec.Fields = append(spec.Fields, field)
	}
	specs.Store(t, spec)
	return spec, nil
}

func parseField(from reflect.StructField) (Field, error) {
	parts := strings.Split(from.Tag.Get("arg"), ",")
	field := Field{
		Name:    parts[0],
		Aliases: commaList(from.Tag.Get("alias")),
		Type:    typeName(from.Type),
		Default: from.Tag.Get("default"),
		Choices: commaList(from.Tag.Get("choices")),
		Help:    from.Tag.Get("help"),
		index:   from.Index,
		goType:  from.Type,
	}
	options := map[string]*bool{
		"required": &field.Required, "freeform": &field.Freeform, "secret": &field.Secret,
		"json": &field.json, "ordered": &field.ordered, "expression": &field.Expression,
	}
	for _, option := range parts[1:] {
		if options[option] == nil {
			return field, fmt.Errorf("unknown option %q", option)
		}
		*options[option] = true
	}
	switch {
	case field.Name == "" || !from.IsExported():
		return field, fmt.Errorf("it must be exported, and its tag must name it")
	case field.Type == "":
		return field, fmt.Errorf("an argument can't be a %s", from.Type)
	case field.Default != "":
		if _, err := field.convert(field.Default); err != nil {
			return field, fmt.Errorf("its default %w", err)
		}
	}
	return field, nil
}

func typeName(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return typeName(t.Elem())
	case kind == reflect.String, kind == reflect.Bool, kind == reflect.Int:
		return kind.String()
	case kind == reflect.Float64:
		return "float"
	case kind == reflect.Interface && t.NumMethod() == 0:
		return "any"
	case kind == reflect.Slice && typeName(t.Elem()) != "":
		return "list"
	case kind == reflect.Map && t.Key().Kind() == reflect.String && typeName(t.Elem()) != "":
		return "mapping"
	}
	return ""
}

func commaList(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, ",")
}

// takesNull reports whether the field tells a null argument from an absent one.
func (f *Field) takesNull() bool { return f.ordered && f.goType == reflect.TypeFor[*any]() }

func (f *Field) names() []string { return append([]string{f.Name}, f.Aliases...) }

// Field returns the argument with a name or alias, or nil.
func (s *Spec) Field(name string) *Field {
	for i := range s.Fields {
		if field := &s.Fields[i]; field.Name == name || slices.Contains(field.Aliases, name) {
			return field
		}
	}
	return nil
}

// Freeform returns the argument that takes the text after the module's name, or nil.
func (s *Spec) Freeform() *Field {
	for i := range s.Fields {
		if s.Fields[i].Freeform {
			return &s.Fields[i]
		}
	}
	return nil
}
