package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

func (f *fixture) change(summary string, opaque bool, err error) tasks.Change {
	apply := func(_ context.Context, host tasks.Writer) error {
		f.say(host, summary)
		return err
	}
	return tasks.Change{Summary: summary, Opaque: opaque, Diff: &tasks.Diff{Path: summary}, Apply: apply}
}

func returning(plan tasks.Plan, err error) planFunc {
	return func(context.Context, tasks.Host) (tasks.Plan, error) { return plan, err }
}

func TestCheckModeAppliesNothing(t *testing.T) {
	f := newFixture(t, oneHost)
	f.options.Check, f.options.Diff = true, true
	f.actions["edit"] = returning(tasks.Plan{Changes: []tasks.Change{f.change("edit", false, nil)}}, nil)
	f.actions["command"] = returning(tasks.Plan{Changes: []tasks.Change{f.change("command", true, nil)}}, nil)
	f.actions["sneak"] = func(_ context.Context, host tasks.Host) (tasks.Plan, error) {
		if _, ok := host.(tasks.Writer); ok {
			t.Error("a plan can get at the writer")
		}
		return tasks.Plan{}, nil
	}
	got := f.run(play("\ntasks: [do: edit, do: command, do: sneak, {do: command, check_mode: false}]")).Hosts[0].Tasks
	f.wantSaid("a:command")
	if got[0].Status != runner.Changed || len(got[0].Changes) != 1 || len(got[0].Diffs) != 1 ||
		got[1].Status != runner.Skipped {
		t.Errorf("results: %+v", got)
	}
}

func TestWhatAFailedTaskLeaves(t *testing.T) {
	f := newFixture(t, threeHosts)
	own := &tasks.Failure{Code: "swap-on", Message: "swap is on", Hint: "turn it off"}
	f.actions["1"] = returning(tasks.Plan{Warnings: []string{"odd"}}, fmt.Errorf("preflight: %w", own))
	f.actions["2"] = func(context.Context, tasks.Host) (tasks.Plan, error) { panic("oops") }
	f.actions["3"] = returning(tasks.Plan{
		Output: struct{ RC int }{4},
		Facts:  map[string]int{"lost": 1},
		Changes: []tasks.Change{
			f.change("first", false, nil), f.change("second", false, errors.New("no")), f.change("third", false, nil),
		},
	}, nil)
	result := f.run(play(`
tasks:
- {do: "{{ n }}", register: r, ignore_errors: "{{ n == 3 }}"}
- say: "{{ r.RC }}{{ r.changed }}{{ r.msg }}{{ lost is defined }}"`))
	f.wantSaid("c:first c:second c:4TruenoFalse")
	f.wantHosts(result, "a=swap-on b=task-failed c=changed")
	var found *tasks.Failure
	if !errors.As(result.Err(), &found) || found.Hint != own.Hint {
		t.Errorf("errors.As found %+v", found)
	}
	if task := result.Hosts[0].Tasks[0]; !slices.Equal(task.Warnings, []string{"odd"}) {
		t.Errorf("warnings: %v", task.Warnings)
	}
	if task := result.Hosts[2].Tasks[0]; !slices.Equal(task.Changes, []string{"first"}) || !task.Ignored {
		t.Errorf("result: %+v", task)
	}
}

func TestTextFromAHostIsNeverEvaluated(t *testing.T) {
	const text = "{{ 6 * 7 }}"
	f := newFixture(t, oneHost)
	f.load.Modules = []tasks.Module{{Name: "setup", New: func() tasks.Task { return &gather{text} }}}
	f.actions["read"] = returning(tasks.Plan{
		Output: map[string]any{"stdout": text, "args": map[string]string{"that": "true"}},
	}, nil)
	f.write("in.yaml", "- say: '{{ passed }}'", "templates/t.j2", "{{ r.stdout }}")
	result := f.run(play(`
vars: {indirect: "{{ [r.stdout] }}"}
tasks:
- {do: read, register: r}
- set_fact: {copied: "{{ r.stdout }}"}
- say: "{{ item }}"
  loop: ["{{ ansible_motd }}", "{{ ansible_facts.motd }}", "{{ copied }}", "{{ indirect[0] }}",
    "{{ hostvars.a.copied }}",
         "{{ lookup('vars', 'copied') }}", "{{ lookup('template', 't.j2') }}"]
- {say: "{{ item }}", with_items: "{{ r.stdout_lines }}"}
- {include_tasks: in.yaml, vars: {passed: "{{ copied }}"}}
- {debug: {var: "{{ copied }}"}, ignore_errors: true}
- {assert: , args: "{{ r.args }}", ignore_errors: true}`))
	f.wantSaid(strings.TrimSpace(strings.Repeat("a:"+text+" ", 9)))
	all := result.Hosts[0].Tasks
	for _, task := range all[len(all)-2:] {
		if task.Failure == nil {
			t.Errorf("%s evaluated a host's text", task.Name)
		}
	}
}

type gather struct{ motd string }

func (g *gather) Plan(context.Context, tasks.Host) (tasks.Plan, error) {
	return tasks.Plan{Facts: map[string]string{"ansible_motd": g.motd}}, nil
}

// leaky puts its argument in everything that a module can show.
type leaky struct {
	Text string `arg:"text,freeform"`
	Fail bool   `arg:"fail"`
}

func (l *leaky) Plan(context.Context, tasks.Host) (tasks.Plan, error) {
	plan := tasks.Plan{Output: map[string]string{"stdout": l.Text}, Warnings: []string{l.Text}}
	if l.Fail {
		return plan, &tasks.Failure{
			Code: "task-failed", Message: l.Text, Hint: l.Text, Evidence: map[string]string{"seen": l.Text},
		}
	}
	plan.Changes = []tasks.Change{{
		Summary: l.Text, Diff: &tasks.Diff{Before: "the old password", After: l.Text},
		Apply: func(context.Context, tasks.Writer) error { return nil },
	}}
	return plan, nil
}

func TestSecretsStayOutOfTheOutput(t *testing.T) {
	f := newFixture(t, "[g]\na ansible_password=login-pw ansible_become_password=sudo-pw")
	f.options.Diff = true
	f.load = runner.LoadOptions{
		VaultPasswords: [][]byte{[]byte("pw")},
		Modules:        []tasks.Module{{Name: "leak", New: func() tasks.Task { return &leaky{} }}},
	}
	for _, name := range []string{"vault.yaml", "inline.yaml"} {
		text, err := os.ReadFile("../testdata/vault/" + name)
		if err != nil {
			t.Fatal(err)
		}
		f.write(name, string(text))
	}
	f.write("included.yaml", `- leak: "{{ item }}"`)
	result := f.run(play(`
vars_files: [vault.yaml, inline.yaml]
vars: {all: "{{ [file_secret, inline_secret, ansible_password, ansible_become_password] }}"}
tasks:
- {name: "use {{ inline_secret }}", leak: "{{ item }}", loop: "{{ all }}"}
- leak: "{{ file_secret | b64encode }}"
- {include_tasks: included.yaml, loop: "{{ [file_secret] | map('b64encode') | list }}"}
- {leak: "{{ item }}", loop: [unlogged], no_log: true}
- {leak: {text: unlogged, fail: true}, no_log: true, ignore_errors: true}
- debug: {msg: "masked {{ inline_secret }}"}
- {debug: {msg: "printed {{ inline_secret }}"}, no_log: false}
- leak: {text: "{{ all }}", fail: true}`))
	shown, err := json.Marshal([]any{result, f.events})
	if err != nil {
		t.Fatal(err)
	}
	for text, times := range map[string]int{
		"from-a-vault-file": 0, "login-pw": 0, "sudo-pw": 0, "unlogged": 0, "the old password": 0,
		"inline-s3cret": 1, "printed inline-s3cret": 1,
	} {
		if got := strings.Count(string(shown), text); got != times {
			t.Errorf("%q is shown %d times, want %d", text, got, times)
		}
	}
}

// The vault has `pin: 482913` and `tiny: 22`.
func TestNumbersFromAVault(t *testing.T) {
	f := newFixture(t, oneHost)
	f.options.Diff = true
	f.load = runner.LoadOptions{
		VaultPasswords: [][]byte{[]byte("pw")},
		Modules:        []tasks.Module{{Name: "leak", New: func() tasks.Task { return &leaky{} }}},
	}
	text, err := os.ReadFile("../testdata/vault/numbers.yaml")
	if err != nil {
		t.Fatal(err)
	}
	f.write("numbers.yaml", string(text))
	result := f.run(play(`
vars_files: [numbers.yaml]
vars: {derived: "port {{ tiny }}"}
tasks:
- leak: "pin {{ pin }}"
- leak: "{{ tiny }}"
- {leak: "{{ derived }}", when: derived is defined}
- {leak: "{{ item }}", loop: ["{{ tiny }}"]}
- {leak: "public 22", when: tiny > 0}
- set_fact: {copied: "{{ pin }}"}`))
	if shown, _ := json.Marshal([]any{result, f.events}); strings.Contains(string(shown), "482913") {
		t.Errorf("the pin is shown: %s", shown)
	}
	for i, task := range result.Hosts[0].Tasks[:5] {
		after := task.Diffs[0].After
		if strings.Contains(after, "hidden") != (i < 4) || i == 4 && after != "public 22" {
			t.Errorf("the diff of task %d is %q", i+1, after)
		}
	}
}

func TestAModuleCanRenderATemplate(t *testing.T) {
	f := newFixture(t, oneHost)
	f.write("templates/t.j2", "{% if n %}\n{{ template_destpath }}{% endif %}")
	f.actions["render"] = func(_ context.Context, host tasks.Host) (tasks.Plan, error) {
		text, err := host.Controller().Render("t.j2", tasks.TemplateOptions{TrimBlocks: true, Dest: "/there"})
		f.say(host, text)
		return tasks.Plan{}, err
	}
	f.run(play("\ntasks: [do: render]"))
	f.wantSaid("a:/there")
}
