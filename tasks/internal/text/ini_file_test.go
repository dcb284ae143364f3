package text

import (
	"slices"
	"testing"
)

func FuzzIniEdit(f *testing.F) {
	for _, seed := range []string{
		"", "[s]\nkey=1\n;key = 2\nkey\n\n[t]\nkey=3", "key = v\n[ s ]", "[s", "key = v", "[s]\n#\nkeys=1\r\n",
	} {
		f.Add(seed, true, true)
		f.Add(seed, false, false)
	}
	f.Fuzz(func(t *testing.T, text string, inSection, exclusive bool) {
		for _, state := range []string{"present", "absent"} {
			task := &iniTask{
				Option: "key", Values: []string{"v"}, State: state, Exclusive: exclusive, ModifyInactive: true,
			}
			if inSection {
				task.Section = "s"
			}
			once, _, _ := task.edit(text)
			if twice, _, _ := task.edit(once); twice != once {
				t.Fatalf("%s: %q, and then %q", state, once, twice)
			}
			lines := splitLines(endLine(once))
			start, end, _ := task.findSection(lines)
			if slices.Contains(lines[start:end], "key = v\n") != (state == "present") {
				t.Fatalf("%s: got %q", state, once)
			}
			text = once
		}
	})
}
