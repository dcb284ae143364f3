package redact

import (
	"fmt"
	"testing"
	"time"
)

func TestDerive(t *testing.T) {
	for _, test := range []struct {
		name              string
		inputs, result    any
		inTask, elsewhere string
	}{
		{"a long result", "hunter22", "HUNTER22", mask, mask},
		{"a short result", "hunter22", "hun", mask, "hun"},
		{"punctuation", "hunter22", "&!", mask, "&!"},
		{"no secret given", "public", "PUBLIC-TEXT", "PUBLIC-TEXT", "PUBLIC-TEXT"},
		{"a public part", "alice:hunter22", "alice", "alice", "alice"},
		{"rearranged", []any{"key", "hunter22"}, `{"key": "hunter22"}`, `{"key": "********"}`, `{"key": "********"}`},
		{"one line of two", "alice\nhunter22", "alice\nHUNTER22", "alice\n" + mask, "alice\n" + mask},
	} {
		t.Run(test.name, func(t *testing.T) {
			var run Set
			run.Add("hunter22")
			task := run.Inner()
			task.Derive(test.result, test.inputs)
			if got := task.Value(test.result); got != test.inTask {
				t.Errorf("the task shows %q", got)
			}
			if got := run.Inner().Value(test.result); got != test.elsewhere {
				t.Errorf("another task shows %q", got)
			}
		})
	}
}

func TestManySecretsThatStartAlike(t *testing.T) {
	var run Set
	var hashes []string
	for i := range 100_000 {
		hashes = append(hashes, fmt.Sprintf("$6$rounds=%06d", i))
	}
	run.Add(hashes)
	start := time.Now()
	for _, hash := range hashes {
		if got := run.Text(hash); got != mask || time.Since(start) > 10*time.Second {
			t.Fatalf("%s is shown as %s, after %s", hash, got, time.Since(start))
		}
	}
}

func FuzzASecretIsMasked(f *testing.F) {
	f.Add("hunter22", "before", "after")
	f.Add("a'\"\\\xff", "\n", "")
	f.Add("q", "", "")
	f.Fuzz(func(t *testing.T, secret, before, after string) {
		task := new(Set).Inner()
		task.Add(secret)
		text := before + " " + secret + " " + after
		if !task.empty() && task.Text(secret) != mask {
			t.Errorf("%q alone is shown as %q", secret, task.Text(secret))
		}
		if !task.empty() && !task.In(text) {
			t.Errorf("%q is not found in %q", secret, text)
		}
	})
}
