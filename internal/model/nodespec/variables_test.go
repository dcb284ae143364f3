package nodespec

import (
	"strings"
	"testing"
)

// A record keeps a taint as text, so that has to lose nothing and mean the same when it is read again.
func FuzzParseTaint(f *testing.F) {
	for _, seed := range []string{
		"a=b:NoSchedule", "example.com/a:NoExecute", "a=:NoSchedule", "a=b=c:d:e", "a:b=c", "a", "=:", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		taint := parseTaint(text)
		if again := parseTaint(taint.ToString()); again != taint {
			t.Errorf("%q gives %#v, and its text %#v", text, taint, again)
		}
		if bare := strings.NewReplacer("=", "", ":", "").Replace; bare(taint.ToString()) != bare(text) {
			t.Errorf("%q has become %q", text, taint.ToString())
		}
		if strings.ContainsAny(taint.Key, "=:") || strings.Contains(taint.Value, ":") {
			t.Errorf("%q is split wrongly: %#v", text, taint)
		}
	})
}
