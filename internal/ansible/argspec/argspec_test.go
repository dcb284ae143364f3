package argspec

import (
	"strings"
	"testing"

	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/ansible/yamlfile"
)

func mappingOf(text string) *value.Map {
	node, err := yamlfile.Parse("", []byte(text), nil)
	if err != nil {
		return nil
	}
	mapping, _ := node.Value().(*value.Map)
	return mapping
}

const pair = "type: dict, options: {a: {}, b: {aliases: [c]}}"

var cases = []struct{ option, given, want string }{
	{"type: int", `"3"`, ""},
	{"type: int", "true", ""},
	{"type: int", "null", ""},
	{"type: int", "1.5", "x must be of type int"},
	{"type: int, default: 1", "null", "x must be of type int"},
	{"type: bool", `"on"`, ""},
	{"type: bool", "2", "x must be of type bool"},
	{"type: str", "[1]", ""},
	{"type: list", "{a: 1}", "x must be of type list"},
	{"type: list, elements: int", `"1,2"`, ""},
	{"type: list, elements: int", "[1, y]", "x[1] must be of type int"},
	{"type: dict", `"a=1, b=2"`, ""},
	{"type: dict", "y", "x must be of type dict"},
	{"type: json", "1", "x must be of type json"},
	{"type: bytes", "1MB", ""},
	{"type: bytes", "1Mb", "x must be of type bytes"},
	{"choices: [1, 2]", "1", "x must be one of 1, 2"},
	{"type: int, choices: [1, 2]", `"1"`, ""},
	{`choices: ["yes", "no"]`, "yes", ""},
	{"type: list, choices: [a, b]", "[a, c]", "x[1] must be one of a, b"},
	{"type: list, elements: dict, options: {a: {required: true}}", "[{a: 1}, {}]", "x[1].a is required"},
	{"type: dict, apply_defaults: true, options: {a: {required: true}}", "null", "x.a is required"},
	{pair, "{zzz: 1}", "x.zzz is not in the specification"},
	{pair + ", mutually_exclusive: [[a, b]]", "{a: 1, c: 1}", "x takes only one of a, b"},
	{pair + ", required_together: [[a, b]]", "{a: 1}", "x needs all or none of a, b"},
	{pair + ", required_together: [[a, b]]", "{}", ""},
	{pair + ", required_one_of: [[a, b]]", "{}", "x needs one of a, b"},
	{pair + ", required_by: {a: b}", "{a: 1}", "x has a, and so needs b"},
	{pair + `, required_if: [[a, "1", [b]]]`, "{a: 1}", "x has a 1, and so needs b"},
	{pair + `, required_if: [[a, "1", [b]]]`, "{a: 2}", ""},
	{"type: string", "a", `x can't be checked: its type "string"`},
	{"type: string", "null", ""},
	{"type: list, elements: string", "[]", ""},
	{"required: true, default: a", "a", "the specification is wrong at x: it is required"},
}

func TestCheck(t *testing.T) {
	for _, c := range cases {
		got := strings.Join(Check(mappingOf("x: {"+c.option+"}"), mappingOf("x: "+c.given)), "\n")
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("{%s} given %s: %q, want %q", c.option, c.given, got, c.want)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, c := range cases {
		f.Add("x: {"+c.option+"}", "x: "+c.given)
	}
	f.Fuzz(func(t *testing.T, spec, text string) {
		given := mappingOf(text).Clone()
		before, _ := given.MarshalJSON()
		Check(mappingOf(spec), given)
		if after, _ := given.MarshalJSON(); string(after) != string(before) {
			t.Errorf("the arguments changed from %s to %s", before, after)
		}
	})
}
