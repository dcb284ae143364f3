package base

import "testing"

func TestNearest(t *testing.T) {
	known := []string{"msg", "var", "verbosity", "when"}
	for word, want := range map[string]string{
		"mgs": "msg", "MSg": "msg", "vra": "var", "ms": "msg", "whne": "when",
		"vrebosty": "verbosity", "gsm": "", "other": "", "": "",
	} {
		if got, _ := Nearest(word, known); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
