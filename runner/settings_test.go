package runner_test

import (
	"testing"
	"testing/fstest"

	"github.com/installer/installer/runner"
)

// The built-in playbooks rely on this: a skipped tag must not take a step out of a join.
func TestAnsibleSettingsHoldOnlyIfAskedFor(t *testing.T) {
	t.Setenv("ANSIBLE_SKIP_TAGS", "all")
	files := fstest.MapFS{"p.yml": {Data: []byte("[{hosts: all, tasks: [debug: ]}]")}}
	for asked, want := range map[bool]int{false: 1, true: 0} {
		book, err := runner.Load("p.yml", runner.LoadOptions{FS: files, AnsibleConfig: asked})
		if err != nil {
			t.Fatal(err)
		}
		if got := len(book.Outline(nil, nil)[0].Tasks); got != want {
			t.Errorf("AnsibleConfig %v: %d tasks, want %d", asked, got, want)
		}
	}
}
