package runner_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

func TestABadKeywordFailsWithItsCause(t *testing.T) {
	for _, test := range []struct{ task, cause, said string }{
		{`{say: hi, loop: [1], loop_control: {label: "{{ nope }}"}}`, "label: 'nope' is undefined", "a:hi"},
		{`{debug: , loop: [1], loop_control: {break_when: nope}}`, "'nope' is undefined", ""},
		{`{say: hi, no_log: "{{ nope }}"}`, "no_log: 'nope' is undefined", ""},
		{`{say: hi, no_log: "{{ nope }}", loop: [unlogged]}`, "no_log: 'nope' is undefined", ""},
		{`{debug: , changed_when: true, notify: "{{ 'gone' }}"}`, "no handler is named", ""},
		{`{debug: , changed_when: true, notify: "{{ 'gone' }}", loop: [1]}`, "no handler is named", ""},
		{`{debug: , changed_when: true, notify: "{{ nope }}"}`, "notify: 'nope' is undefined", ""},
	} {
		t.Run(test.task, func(t *testing.T) {
			f := newFixture(t, oneHost)
			failure := f.run(play("\ntasks: [" + test.task + "]")).Hosts[0].Failure
			if failure == nil || !strings.Contains(failure.Message, test.cause) {
				t.Errorf("failed with %v, want %q", failure, test.cause)
			}
			f.wantSaid(test.said)
			printed := false
			for _, event := range f.events {
				message, _ := event.Output["msg"].(string)
				printed = printed ||
					!event.Loop && event.Kind != runner.HostFinished && strings.Contains(message, test.cause)
			}
			if all, _ := json.Marshal(f.events); !printed || strings.Contains(string(all), "unlogged") {
				t.Errorf("want the cause, and no hidden item, in %s", all)
			}
		})
	}
}

func TestAFailedModuleHasNoStatusOfZero(t *testing.T) {
	f := newFixture(t, oneHost)
	f.actions["break"] = returning(tasks.Plan{Output: map[string]int{"rc": 0}}, errors.New("it never ran"))
	f.wantHosts(f.run(play("\ntasks: [{do: break, register: r, failed_when: r.rc != 0}]")), "a=task-failed")
}
