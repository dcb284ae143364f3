package argspec

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/ansible/yamlfile"
)

var (
	typeNames = []string{
		"str", "int", "float", "bool", "list", "dict", "path", "raw", "json", "jsonarg", "bytes", "bits",
	}
	byteSize = regexp.MustCompile(`^\d*\.?\d+\s*((?i:[bkmgtpezy]|([a-z]{3,5})?byte)|(?i:[kmgtpezy])B)?\s*$`)
	bitSize  = regexp.MustCompile(`^\d*\.?\d+\s*((?i:[bkmgtpezy]|([a-z]{3,5})?bit)|(?i:[kmgtpezy])b)?\s*$`)
)

// convert returns a value as a type, if Ansible would take it for one: the text "3" is an int.
func convert(v any, kind string) (converted any, ok bool) {
	var err error
	switch kind {
	case "str", "path":
		if v == nil {
			return "", true
		}
		return jinja.Str(v), true
	case "bool":
		converted, err = args.Bool(v)
	case "int":
		converted, err = args.Int(number(v))
	case "float":
		converted, err = args.Float(number(v))
	case "list":
		return toList(v)
	case "dict":
		return toMapping(v)
	case "json", "jsonarg":
		switch v.(type) {
		case string, []any, *value.Map:
			return v, true
		}
		return nil, false
	case "bytes":
		return v, byteSize.MatchString(jinja.Str(v))
	case "bits":
		return v, bitSize.MatchString(jinja.Str(v))
	default:
		return v, kind == "raw" || kind == ""
	}
	return converted, err == nil
}

func toList(v any) (list []any, ok bool) {
	switch v := v.(type) {
	case []any:
		return v, true
	case string, int, float64, bool:
		for item := range strings.SplitSeq(jinja.Str(v), ",") {
			list = append(list, item)
		}
	}
	return list, list != nil
}

func toMapping(v any) (*value.Map, bool) {
	text, isText := v.(string)
	switch {
	case isText && strings.HasPrefix(text, "{"):
		node, err := yamlfile.Parse("", []byte(text), nil)
		if err != nil {
			return nil, false
		}
		v = node.Value()
	case isText && strings.Contains(text, "="):
		pairs, rest, err := args.ParseKeyValue(strings.ReplaceAll(text, ",", " "))
		return pairs, err == nil && rest == ""
	}
	mapping, ok := v.(*value.Map)
	return mapping, ok
}

// number returns a bool as the number that it is to Python.
func number(v any) any {
	switch v {
	case true:
		return 1
	case false:
		return 0
	}
	return v
}

// equal is Python's ==, to which 1, 1.0 and true are the same.
func equal(a, b any) bool {
	asFloat := func(v any) any {
		if n, ok := number(v).(int); ok {
			return float64(n)
		}
		return v
	}
	return reflect.DeepEqual(asFloat(a), asFloat(b))
}
