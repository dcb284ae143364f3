package muster

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestParties(t *testing.T) {
	const patience = 10 * time.Second
	for name, test := range map[string]struct{ script, want string }{
		"all together":                    {"arrive:a arrive:b arrive:c", "a,b,c"},
		"not before all are heard from":   {"arrive:a arrive:b", ""},
		"at once when the rest are out":   {"arrive:a excuse:b excuse:c", "a"},
		"nobody comes":                    {"excuse:a excuse:b excuse:c", ""},
		"a silent host comes later":       {"arrive:a arrive:b sleep sleep arrive:c", "a,b c"},
		"news restarts the wait":          {"arrive:a sleep excuse:b sleep arrive:c", "a,c"},
		"an expected host is waited for":  {"expect:b arrive:a sleep sleep sleep arrive:b", "a,b"},
		"until it is excused":             {"expect:b excuse:c arrive:a excuse:b", "a"},
		"a second excuse changes nothing": {"arrive:a excuse:b sleep excuse:b sleep", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var parties []string
				p := New([]string{"a", "b", "c"}, patience, func(hosts []string) {
					parties = append(parties, strings.Join(slices.Sorted(slices.Values(hosts)), ","))
				})
				for step := range strings.FieldsSeq(test.script) {
					switch verb, host, _ := strings.Cut(step, ":"); verb {
					case "arrive":
						go p.Arrive(host)
					case "expect":
						p.Expect(host)
					case "excuse":
						p.Excuse(host)
					case "sleep":
						time.Sleep(patience * 2 / 3)
					}
					synctest.Wait()
				}
				if got := strings.Join(parties, " "); got != test.want {
					t.Errorf("parties %q, want %q", got, test.want)
				}
				time.Sleep(2 * patience) // lets whoever still waits go
			})
		})
	}
}
