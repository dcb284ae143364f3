package main

import (
	"strings"
	"testing"
)

func TestInventoryCommand(t *testing.T) {
	const hosts = `
all:
  hosts: {lone: }
  children:
    empty:
    web:
      vars: {raw: !unsafe "{{ x }}"}
      hosts: {w1: {port: 80}, w2: }
`
	run := func(stdin, args string) (status int, stdout, stderr string) {
		var out, errOut strings.Builder
		words := strings.Fields("inventory -i - " + args)
		status = newApp(strings.NewReader(stdin), &out, &errOut).execute(t.Context(), words)
		return status, out.String(), errOut.String()
	}
	for args, want := range map[string]string{
		"--graph": "@all:\n  |--@ungrouped:\n  |  |--lone\n  |--@empty:\n" +
			"  |--@web:\n  |  |--w1\n  |  |--w2\n",
		"--graph web -l w2":     "@web:\n  |--w2\n",
		"--list-hosts -l !w1":   "lone\nw2\n",
		"--host w2 -e raw=1":    "{\n    \"raw\": \"1\"\n}\n",
		"--host w2":             "{\n    \"raw\": {\n        \"__ansible_unsafe\": \"{{ x }}\"\n    }\n}\n",
		"--list-hosts -l w[0]x": "",
	} {
		if status, got, stderr := run(hosts, args); got != want || (status == 0) != (want != "") {
			t.Errorf("%s: exit %d\n%s%s", args, status, got, stderr)
		}
	}
	for args, want := range map[string]string{
		"--list-hosts -l wbe,wed": `did you mean "web"?`,
		"--host lon":              `did you mean "lone"?`,
		"--graph webs":            `did you mean "web"?`,
		"--list --limit=":         "pattern is empty",
		"--playbook-dir missing":  "no such file",
		"--list hosts.yaml":       "only --graph takes a group",
		"--list -i missing.yml":   "inventory-invalid",
	} {
		if status, stdout, stderr := run(hosts, args); status != 1 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d\n%s%s", args, status, stdout, stderr)
		}
	}

	_, list, _ := run(hosts, "--list")
	want := `{"_meta":{"hostvars":{"w1":{"port":80,"raw":{"__ansible_unsafe":"{{x}}"}},` +
		`"w2":{"raw":{"__ansible_unsafe":"{{x}}"}}},` +
		`"profile":"inventory_legacy"},"all":{"children":["ungrouped","empty","web"]},` +
		`"ungrouped":{"hosts":["lone"]},"web":{"hosts":["w1","w2"]}}`
	if got := strings.Join(strings.Fields(list), ""); got != want {
		t.Errorf("--list: %s", got)
	}
	if _, again, stderr := run(list, "--list"); again != list {
		t.Errorf("--list does not read back:\n%s%s", again, stderr)
	}
}
