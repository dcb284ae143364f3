package hook

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/inventory"
	"github.com/installer/installer/runner"
)

func TestWhoGoesOn(t *testing.T) {
	const (
		greet  = "- {hosts: all, tasks: [debug: ]}\n"
		breakA = `tasks: [{fail: , when: "inventory_hostname == 'a'"}]`
	)
	for name, test := range map[string]struct{ first, want string }{
		"all is well":             {greet, "a ok 2, b ok 2, c ok 0"},
		"one fails":               {"- {hosts: all, " + breakA + "}", "a failed 1, b ok 2, c ok 0"},
		"serial stops the rest":   {"- {hosts: all, serial: 1, " + breakA + "}", "a failed 1, b failed 0, c ok 0"},
		"a later play is not run": {"- {hosts: a, " + breakA + "}\n" + greet, "a failed 1, b failed 0, c ok 0"},
		"localhost has a play":    {"- {hosts: localhost, tasks: [debug: ]}", "a ok 1, b ok 1, c ok 0, localhost ok 1"},
		"localhost fails": {"- {hosts: localhost, tasks: [fail: ]}",
			"a failed 0, b failed 0, c ok 0, localhost failed 1"},
		"a lookup warns": {
			`- {hosts: a, tasks: [debug: {msg: "{{ lookup('file', 'gone', errors='warn') }}"}]}`,
			"a ok 2, b ok 1, c ok 0, warned",
		},
		"no play matches": {"- {hosts: c, tasks: [fail: ]}", "a ok 1, b ok 1, c ok 0, warned"},
	} {
		inv, err := inventory.Load(t.Context(), []string{"a,b,c"}, inventory.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var books []Playbook
		for _, text := range []string{test.first, greet} {
			book, err := runner.Load("site.yaml",
				runner.LoadOptions{FS: fstest.MapFS{"site.yaml": {Data: []byte(strings.ReplaceAll(text, "{hosts",
					"{gather_facts: false, hosts"))}}})
			if err != nil {
				t.Fatal(err)
			}
			books = append(books, Playbook{Label: "pre", Book: book, Inventory: inv})
		}
		p := New(t.Context(), books, runner.Options{Observe: func(runner.Event) {}})
		p.Run([]string{"a", "b"})
		whole := &report.Report{Hosts: []report.Host{{Host: "a", Status: "ok"}, {Host: "b", Status: "ok"},
			{Host: "c", Status: "ok"}}}
		p.AddToReport(whole, "--pre")
		var got []string
		for _, host := range whole.Hosts {
			got = append(got, fmt.Sprint(host.Host, " ", host.Status, " ", len(host.Tasks)))
		}
		if len(whole.Warnings) > 0 {
			got = append(got, "warned")
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
