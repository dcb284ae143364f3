package main

import (
	"strings"
	"testing"
)

func TestRunShows(t *testing.T) {
	const tagged = "[{hosts: '{{ who }}', vars: {who: all}, tags: p, " +
		"tasks: [{ping: , tags: [b, a]}, {ping: , tags: never}]}]"
	tasks := func(list string) string {
		return "[{hosts: a, gather_facts: false, handlers: [{name: h, debug: {msg: handled}}], tasks: [" + list + "]}]"
	}
	failing := tasks("{debug: , changed_when: true, notify: h}, fail: ")
	for _, test := range []struct {
		book, flags, want string
		status            int
	}{
		{tagged, "--list-tags", "TAGS: [p]\n      TASK TAGS: [a, b, never, p]\n", 0},
		{tagged, "--list-tags -t a", "TASK TAGS: [a, b, p]\n", 0},
		{tagged, "--list-hosts", "    hosts (2):\n      a\n      b\n", 0},
		{
			tagged, "--list-hosts --list-tasks -l b",
			"    hosts (1):\n      b\n    tasks:\n      ping\tTAGS: [a, b, p]\n", 0,
		},
		{failing, "--force-handlers", `"msg": "handled"`, 2},
		{tasks("debug: {msg: '{{ none }}'}"), "", `"msg": null`, 0},
		{tasks("debug: "), "", `"msg": "Hello world!"`, 0},
		{tasks("debug: {msg: '{{ [4 / 2, 2] }}'}"), "", "2.0,\n        2\n", 0},
		{tasks("action: '{{ x }} name=a'"), "", "site.yaml:1: a module's name can't be a template", 1},
		{tasks("debug: {var: 'a.{{ x }}'}"), "", "can't hold {{ }}", 1},
		{
			tasks("unarchive: {src: a, dest: b, extra_opts: ['--strip={{ n }}', --to-command=x]}"),
			"--syntax-check", `"--to-command", which is not supported`, 1,
		},
		{
			tasks("unarchive: {src: a, dest: b, extra_opts: [--no-same-owner, --strip, '{{ n }}']}"),
			"--syntax-check", "playbook: site.yaml", 0,
		},
	} {
		status, stdout, stderr := runPlaybookText(t, t.TempDir(), test.book, "-i a,b -c local "+test.flags)
		if status != test.status || !strings.Contains(stdout+stderr, test.want) {
			t.Errorf("%s %s: status %d, want %d and %q in:\n%s%s",
				test.book, test.flags, status, test.status, test.want, stdout, stderr)
		}
	}
}
