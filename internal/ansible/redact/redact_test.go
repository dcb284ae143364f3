package redact

import (
	"testing"

	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
)

func TestMasking(t *testing.T) {
	for _, test := range []struct {
		name          string
		secret, shown any
		want          string
	}{
		{"inside text", "hunter2", "a hunter2 b", "a ******** b"},
		{"the longer first", []any{"pass", "password"}, "password", mask},
		{"one line of several", "first\n  second\n", "second!", mask + "!"},
		{"unsafe text", value.Unsafe("hunter2"), value.Unsafe("hunter2"), mask},
		{"a mapping's values, not its keys", value.NewMap("name", "hunter2"), "name=hunter2", "name=" + mask},
		{"in keys and lists", "hunter2", value.NewMap("hunter2", []any{"hunter2", 1}), "{'********': ['********', 1]}"},
		{"a number as text", 482913, "pin=482913", "pin=" + mask},
		{"a number", 482913, []any{482913, 48291}, "['********', 48291]"},
		{"digits that became a number", "482913", 482913, mask},
		{"a fraction", 12.75, 12.75, mask},
		{"short text stays", "no", "no node", "no node"},
		{"a small number stays", 22, []any{22, "port 22"}, "[22, 'port 22']"},
		{"true stays", true, []any{true, "True"}, "[True, 'True']"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var set Set
			set.Add("earlier")
			set.Text("") // a later secret must still be masked
			set.Add(test.secret)
			if got := jinja.Str(set.Value(test.shown)); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
			if want := jinja.Str(test.shown) != test.want; set.In(test.shown) != want {
				t.Errorf("In is %t", !want)
			}
		})
	}
}
