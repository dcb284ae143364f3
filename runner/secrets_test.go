package runner_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/tasks"
)

func TestADiffIsHiddenForANodeVariableButNotForALogin(t *testing.T) {
	for variable, hidden := range map[string]bool{"kubelet_config": true, "ansible_become_password": false} {
		f := newFixture(t, oneHost+" ansible_connection=local")
		f.options.Diff, f.load.VaultPasswords = true, [][]byte{[]byte("pw")}
		text, err := os.ReadFile("../testdata/vault/inline.yaml")
		if err != nil {
			t.Fatal(err)
		}
		f.write("inline.yaml", string(text))
		f.actions["configure"] = func(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
			node.NoteSecrets(host)
			_, err := host.Stat(ctx, t.TempDir())
			apply := func(context.Context, tasks.Writer) error { return nil }
			return tasks.Plan{Changes: []tasks.Change{{Diff: &tasks.Diff{After: "text"}, Apply: apply}}}, err
		}
		vars := "\nvars_files: [inline.yaml]\nvars: {" + variable + ": '{{ inline_secret }}'}"
		result := f.run(play(vars + "\ntasks: [do: configure]"))
		if after := result.Hosts[0].Tasks[0].Diffs[0].After; strings.Contains(after, "hidden") != hidden {
			t.Errorf("%s: the diff is %q", variable, after)
		}
	}
}
