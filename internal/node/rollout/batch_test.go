package rollout

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestBatches(t *testing.T) {
	for name, test := range map[string]struct{ script, want string }{
		"all together":                    {"join:a join:b join:c", "a,b,c"},
		"not before all are heard from":   {"join:a join:b", ""},
		"at once when the rest are out":   {"join:a excuse:b excuse:c", "a"},
		"or have ended":                   {"expect:b join:a end:b end:c", "a"},
		"nobody comes":                    {"excuse:a excuse:b excuse:c", ""},
		"a silent host comes later":       {"join:a join:b sleep sleep join:c", "a,b c"},
		"news restarts the wait":          {"join:a sleep excuse:b sleep join:c", "a,c"},
		"an expected host is waited for":  {"expect:b join:a sleep sleep sleep join:b", "a,b"},
		"even if it gives back its turn":  {"expect:b excuse:c join:a release:b sleep sleep join:b", "a,b"},
		"until it is excused":             {"expect:b excuse:c join:a excuse:b", "a"},
		"a second excuse changes nothing": {"join:a excuse:b sleep excuse:b sleep", "a"},
		"an interrupt ends the wait":      {"join:a interrupt", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				r, runs := New(ctx, Options{}), make(chan string, 3)
				b := r.NewBatch(ctx, []string{"a", "b", "c"}, Patience, func(hosts []string) {
					runs <- strings.Join(slices.Sorted(slices.Values(hosts)), ",")
				})
				do := map[string]func(string){
					"join": func(name string) { go b.Join(host(name)) }, "expect": b.Expect, "excuse": b.Excuse,
					"end": r.End, "release": r.Release, "interrupt": func(string) { interrupt() },
					"sleep": func(string) { time.Sleep(Patience * 2 / 3) },
				}
				for step := range strings.FieldsSeq(test.script) {
					verb, name, _ := strings.Cut(step, ":")
					do[verb](name)
					synctest.Wait()
				}
				if got := drained(runs); got != test.want {
					t.Errorf("runs %q, want %q", got, test.want)
				}
			})
		})
	}
}
