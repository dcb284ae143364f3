package jinja_test

import (
	"strings"
	"testing"

	"github.com/installer/installer/internal/ansible/jinja"
)

// FuzzRender looks for panics, and for results that are not package value's data.
func FuzzRender(f *testing.F) {
	for i, c := range recordedCases(f) {
		if i%4 == 0 { // more would use up a short run before any mutation
			f.Add(c.template)
		}
	}
	env := sampleEnv(f)
	f.Fuzz(func(t *testing.T, template string) {
		_ = jinja.CheckExpr(template)
		_, _ = env.RenderFile("t.j2", template, jinja.FileOptions{LstripBlocks: true})
		v, err := env.Render(template)
		if err != nil || v == jinja.Omit {
			return
		}
		if _, err := envWith("v", v).Eval("v | to_json"); err != nil {
			t.Errorf("the result is not plain data: %v", err)
		}
	})
}

// FuzzEncodings checks that any text survives being written as JSON or YAML and read back.
func FuzzEncodings(f *testing.F) {
	for _, seed := range []string{"", "yes", "a: b\n\n c", "- 'x' #y", "\x00\u2028😀", strings.Repeat("word  ", 40)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		env := envWith("s", strings.ToValidUTF8(text, "?"))
		for _, trip := range []string{"to_json | from_json", "to_yaml | from_yaml", "to_nice_yaml | from_yaml"} {
			if same, err := env.Eval("[s, {s: s}] | " + trip + " == [s, {s: s}]"); same != true {
				t.Errorf("%q changed in %s (%v)", text, trip, err)
			}
		}
	})
}
