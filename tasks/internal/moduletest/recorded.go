package moduletest

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

var record = flag.String("record", "", "record the .ansible files again, with this ansible-playbook")

// Case is one task, which is run in check mode and then twice. In it, d is a directory of its own.
type Case struct {
	Name string
	// Given is a script that prepares d, and Observe one that shows the effect. The default lists d.
	Given, Observe string
	Task           yaml.Node
	// Show lists expressions about r, the result of the first real run.
	Show []string
	// Instead replaces text of Ansible's record where we differ on purpose.
	Instead map[string]string
	// BusyBox is Instead for a recording with a TaskPath.
	BusyBox map[string]string
}

const listTree = `find . -mindepth 1 -type f -printf '%P %m %s bytes %n name\n' \
	-o -type l -printf '%P -> %l\n' -o -printf '%P/ %m\n' | sort
grep -ra '' . | sort -s -t: -k1,1 | cat -v`

// Recording is a file of cases, with what Ansible did in a file beside it.
type Recording struct {
	Path string
	// Root is the directory on the host that holds each case's own.
	Root string
	// TaskPath, if set, is the PATH of the tasks under test.
	TaskPath string
}

// Compare runs the cases, and fails for each that does not go as it did under Ansible.
func (b *Bench) Compare(t *testing.T, r Recording) {
	t.Helper()
	var cases []Case
	text, err := os.ReadFile(r.Path)
	if err := cmp.Or(err, yaml.Unmarshal(text, &cases)); err != nil {
		t.Fatal(err)
	}
	recordPath, playbook := strings.TrimSuffix(r.Path, ".yaml")+".ansible", b.playbook(t, cases, r)
	if *record != "" {
		b.runAnsible(t, playbook)
		write(t, recordPath, strings.Join(b.transcripts(t, cases, r), "\n"))
		return
	}
	result := b.run(t, playbook, false, b.Vars)
	if result.Failure != nil {
		t.Fatalf("%s: %v", result.FailedTask, result.Failure)
	}
	if text, err = os.ReadFile(recordPath); err != nil {
		t.Fatal(err)
	}
	recorded := map[string]string{}
	for transcript := range strings.SplitSeq("\n"+string(text), "\n=== ") {
		name, _, _ := strings.Cut(transcript, "\n")
		recorded[name] = "=== " + transcript
	}
	for i, got := range b.transcripts(t, cases, r) {
		want := recorded[cases[i].Name]
		for theirs, ours := range cases[i].Instead {
			want = strings.Replace(want, theirs, ours, 1)
		}
		for theirs, ours := range cases[i].BusyBox {
			if r.TaskPath != "" {
				want = strings.Replace(want, theirs, ours, 1)
			}
		}
		if got != want {
			t.Errorf("got:\n%swant:\n%s", got, want)
			for _, task := range result.Tasks {
				if task.Name == cases[i].Name && task.Failure != nil {
					t.Log(task.Failure)
				}
			}
		}
	}
}

func (b *Bench) runAnsible(t *testing.T, playbook string) {
	t.Helper()
	b.Write(t, "play.yaml", playbook)
	args := []string{"-i", b.Inventory, b.Path("play.yaml")}
	for _, v := range b.Vars {
		args = append(args, "-e", v)
	}
	ansible := exec.CommandContext(t.Context(), *record, args...)
	ansible.Env = append(os.Environ(),
		"ANSIBLE_PIPELINING=1", "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3", "ANSIBLE_SSH_USETTY=0")
	if output, err := ansible.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output[max(0, len(output)-4000):])
	}
}

var resultName = regexp.MustCompile(`\br\b`)

// playbook returns one that both programs can run. It leaves what happened in results.json.
func (b *Bench) playbook(t *testing.T, cases []Case, r Recording) string {
	t.Helper()
	var list []map[string]any
	var results []string
	for i, c := range cases {
		dir := fmt.Sprintf("%s/%d", r.Root, i)
		var steps []map[string]any
		add := func(step string, task map[string]any) {
			task["name"], task["register"] = c.Name, fmt.Sprint(step, i)
			steps = append(steps, task)
		}
		observe := fmt.Sprintf("cd %s; export LC_ALL=C\n(\n%s\n) 2>&1; true", dir, cmp.Or(c.Observe, listTree))
		add("before", map[string]any{
			"raw": fmt.Sprintf("(set -e; mkdir -p %[1]s; cd %[1]s\n%[2]s\n) >/dev/null || exit\n%[3]s",
				dir, c.Given, observe),
		})
		add("check", r.task(c, true))
		add("checked", map[string]any{"raw": observe})
		add("first", r.task(c, false))
		add("second", r.task(c, false))
		add("after", map[string]any{"raw": observe})
		list = append(list, map[string]any{"block": steps, "vars": map[string]string{"d": dir}})
		results = append(results, resultExpression(c, i))
	}
	content := "{{ [" + strings.Join(results, ", ") + "] | to_json }}"
	list = append(list, map[string]any{
		"copy":        map[string]string{"dest": b.Path("results.json"), "content": content},
		"delegate_to": "localhost",
		"vars":        map[string]bool{"ansible_become": false},
	})
	text, err := yaml.Marshal([]map[string]any{{"hosts": "all", "gather_facts": false, "tasks": list}})
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (r Recording) task(c Case, check bool) map[string]any {
	task := map[string]any{"ignore_errors": true, "check_mode": check}
	if r.TaskPath != "" {
		task["environment"] = map[string]string{"PATH": r.TaskPath}
	}
	for pair := c.Task.Content; len(pair) > 1; pair = pair[2:] {
		task[pair[0].Value] = pair[1]
	}
	return task
}

func resultExpression(c Case, i int) string {
	var statuses, shown []string
	for _, step := range []string{"check", "first", "second"} {
		const status = "('failed' if %[1]s is failed else 'skipped' if %[1]s is skipped " +
			"else 'changed' if %[1]s is changed else 'ok')"
		statuses = append(statuses, fmt.Sprintf(status, fmt.Sprint(step, i)))
	}
	for _, expression := range c.Show {
		shown = append(shown,
			"("+resultName.ReplaceAllString(expression, fmt.Sprint("first", i))+") | default('undefined')")
	}
	return fmt.Sprintf("{'Statuses': [%s], 'Shown': [%s], "+
		"'Before': before%[3]d.stdout, 'Checked': checked%[3]d.stdout, 'After': after%[3]d.stdout}",
		strings.Join(statuses, ", "), strings.Join(shown, ", "), i)
}

var backupSuffix = regexp.MustCompile(`(\.\d+)?\.\d{4}-\d\d-\d\d@[\d:.]+~`)

func (b *Bench) transcripts(t *testing.T, cases []Case, r Recording) []string {
	t.Helper()
	var results []struct {
		Statuses               []string
		Shown                  []any
		Before, Checked, After string
	}
	if err := json.Unmarshal([]byte(b.Read(t, "results.json")), &results); err != nil {
		t.Fatal(err)
	}
	var transcripts []string
	for i, result := range results {
		text := fmt.Sprintf("=== %s\ncheck: %s, first: %s, second: %s\n",
			cases[i].Name, result.Statuses[0], result.Statuses[1], result.Statuses[2])
		if result.Checked != result.Before && *record == "" {
			t.Errorf("%s: check mode changed the host:\n%s", cases[i].Name, result.Checked)
		}
		for n, v := range result.Shown {
			encoded, _ := json.Marshal(v) // it came from JSON
			text += fmt.Sprintf("%s = %s\n", cases[i].Show[n], encoded)
		}
		for line := range strings.Lines(strings.ReplaceAll(result.After, "\r\n", "\n")) {
			text += "  " + strings.TrimSuffix(line, "\n") + "\n"
		}
		text = strings.ReplaceAll(text, filepath.Join(r.Root, fmt.Sprint(i)), "$d")
		transcripts = append(transcripts, backupSuffix.ReplaceAllString(text, ".BACKUP"))
	}
	return transcripts
}
