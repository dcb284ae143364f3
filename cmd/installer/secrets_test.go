package main

import (
	"os"
	"strings"
	"testing"
)

// runWithVault runs tasks beside a copy of testdata/vault, and returns all that was written for the user.
// In inline.yaml, secret is `Tr0ub4dor&horse`, spaced `it's "zebra" quokka`, tiny `qz7` and alice's
// password `wombat-pw-91`. The other files are encrypted whole.
func runWithVault(t *testing.T, tasks string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/vault")); err != nil {
		t.Fatal(err)
	}
	book := `
- hosts: all
  name: "play {{ (secret | upper)[2:7] }}"
  gather_facts: false
  vars_files: [inline.yaml]
  vars: {ansible_become_password: sudo-gecko-77, encoded: "{{ secret | b64encode }}", city: lisbon}
  tasks:` + strings.ReplaceAll("\n"+strings.TrimSpace(tasks), "\n", "\n  ")
	status, stdout, stderr := runPlaybookText(t, dir, book,
		"-i a,b -c local -f 1 -v --diff --vault-password-file password --report r.json --junit r.xml")
	if status == 1 {
		t.Fatal(stdout, stderr)
	}
	return strings.Join([]string{stdout, stderr, contentOf(t, "r.json"), contentOf(t, "r.xml")}, "\n")
}

func contentOf(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// Each value goes everywhere that we write, directly and by way of other variables.
const everywhere = `
- {name: "use EXPR now", debug: {msg: "is EXPR here"}}
- {set_fact: {kept: "EXPR"}, run_once: true}
- {copy: {content: "<{{ hostvars.b.kept }}>", dest: out}}
- {command: {argv: [echo, "{{ kept }}"]}, register: echoed}
- {debug: {var: echoed}}
- {debug: {msg: "{{ item }}"}, loop: ["{{ echoed.stdout }}"]}
- {debug: {msg: hi}, loop: [1], loop_control: {label: "{{ kept }}"}}
- {command: "true", when: "{}[kept]", ignore_errors: true}
- {include_tasks: "{{ kept }}.yaml", ignore_errors: true}
- block: [{fail: {msg: "bad {{ kept }}"}}]
  rescue: [{fail: {msg: "{{ ansible_failed_result.msg }}"}}]`

func TestWhatIsMadeFromASecretIsWithheld(t *testing.T) {
	for template, want := range map[string]string{
		"{{ secret }}":                                                      "Tr0ub4dor&horse",
		"{{ secret | b64encode }}":                                          "VHIwdWI0ZG9yJmhvcnNl",
		"{{ encoded | reverse }}":                                           "lNncvhmJy9GZ0IWdwIHV",
		"{{ secret.upper() }}":                                              "TR0UB4DOR&HORSE",
		"{{ secret | urlencode }}":                                          "Tr0ub4dor%26horse",
		"{{ (secret | hash('md5'))[:12] }}":                                 "38fad8eb55fe",
		"{{ secret[1:4] }}":                                                 "r0u",
		"{{ secret[0] ~ secret[3] ~ secret[1] }}":                           "Tur",
		"{{ secret.split('&') | first }}":                                   "Tr0ub4dor",
		"{% for c in secret[:5] %}{{ c }}_{% endfor %}":                     "T_r_0_u_b_",
		"{% filter upper %}x{{ whole }}{% endfilter %}":                     "XNARWHAL-KEY-55",
		"{% set s = tiny %}x{{ s }}x":                                       "xqz7x",
		"{% set l = [] %}{% set _ = l.extend(tiny) %}{{ l[1] }}_{{ l[2] }}": "z_7",
		"{{ tiny | upper }}":                                                "QZ7",
		"{{ short }}":                                                       "jx9",
		"{{ made | replace('-b', '-a') }}":                                  "ocelot-a",
		"{{ (pin * 3) | string }}":                                          "1448739",
		"{{ users | map(attribute='password') | map('upper') | join }}":     "WOMBAT-PW-91",
		"{{ hostvars.a.whole | title }}":                                    "Narwhal-Key-55",
		"{{ lookup('vars', 'tiny') * 2 }}":                                  "qz7qz7",
		"{{ lookup('file', 'key.txt') | upper }}":                           "AXOLOTL-FILE-KEY",
		"{{ lookup('template', 'outer.j2')[6:14] }}":                        "pangolin",
		"{{ lookup('pipe', 'echo ' ~ whole ~ '|tr a-z A-Z') }}":             "NARWHAL-KEY-55",
		"{{ ansible_become_password | upper }}":                             "SUDO-GECKO-77",
	} {
		t.Run(template, func(t *testing.T) {
			shown := runWithVault(t, strings.ReplaceAll(everywhere, "EXPR", template))
			if got := contentOf(t, "out"); got != "<"+want+">" {
				t.Errorf("the host got %s, want %s", got, want)
			}
			if strings.Contains(shown, want) || strings.Contains(shown, "0UB4D") {
				t.Errorf("%s, or the play's name, is shown:\n%s", want, shown)
			}
		})
	}
}

func TestSecretsAreWithheldAndTheRestIsShown(t *testing.T) {
	for name, test := range map[string]struct{ tasks, hidden, shown string }{
		"quoted": {`
- debug: {msg: "{{ {'user': city, 'key': spaced} | to_json }}"}
- debug: {msg: "{{ spaced | quote }} {{ [spaced] }} {{ secret | tojson }}"}
- {file: {path: x, state: "{{ spaced }}"}, ignore_errors: true}
- command: "echo {{ spaced | replace(\"'\", '') }}"`, "zebra|quokka|horse", "lisbon"},
		"made by the host": {`
- {shell: "echo {{ whole }} | tr a-z A-Z", register: r}
- copy: {content: "{{ r.stdout }}", dest: out}
- {shell: "echo $K | tr a-z A-Z", environment: {K: "{{ whole }}"}}
- shell: "echo {{ whole }} | base64 >&2; echo access denied >&2; exit 1"`, "NARWHAL|bmFyd2hhbC", "access denied"},
		"read back from the host": {`
- copy: {content: "key={{ secret | upper }}\n", dest: out}
- lineinfile: {path: out, line: more}
- {command: cat out, register: r}
- debug: {msg: "{{ r.stdout | reverse }}"}
- slurp: {src: out}
- copy: {src: key.txt, dest: key}
- command: cat key`, "HORSE|ESROH|a2V5PVRS|axolotl", "key=********"},
		"the keys of what was parsed": {`
- debug: {msg: "{{ ('{' ~ whole ~ ': 1}') | upper | from_yaml }} in {{ city }}"}
- debug: {msg: "{{ {whole: 1} | to_json | replace('a', 'o') | from_json }}"}`, "NARWHAL|norwhol", "in lisbon"},
		"a file's checksum": {`
- copy: {content: "{{ tiny }}", dest: out}`, "a9e32c17b3ed", `"checksum": "********"`},
		"no_log": {`
- {shell: "echo marmot$((6*7))", no_log: true, register: r}
- {set_fact: {a: ibex-fact}, no_log: true}
- {command: "true {{ item }}", loop: [tapir-item], no_log: true, register: looped}
- copy: {content: "{{ r.stdout | upper }}", dest: out}
- debug: {msg: ["{{ r }}", "{{ a }}", "{{ looped }}", "rc is {{ r.rc }}"]}`, "marmot|MARMOT|ibex|tapir", "rc is 0"},
		"encrypted files": {`
- include_vars: {file: more.yaml, name: space}
- debug: {var: space}
- template: {src: sealed.j2, dest: one}
- template: {src: outer.j2, dest: two}
- include_tasks: tasks.yaml`, "kv3|pangolin|capybara", `"other": "********"`},
		"a loop's lookup": {`
- {debug: {var: item}, with_lines: "echo {{ whole }} | tr a-z A-Z"}`, "NARWHAL", "item=********"},
		"the neighbours of a secret": {`
- {debug: {msg: "{{ item.name | upper }} of {{ users | length }}"}, loop: "{{ users }}"}
- command: "echo hello {{ secret }} in {{ city }}"`,
			"wombat|horse", `ALICE of 1|'name': 'alice'|"stdout": "hello ******** in lisbon"`},
		"other tasks": {`
- {shell: "echo $((2+3))th run # {{ secret[:3] }}"}
- {copy: {content: "{{ city }} qz7\n", dest: out}, when: tiny is defined}
- command: echo 5th run Tr0`, "horse", `+lisbon qz7|"stdout": "5th run Tr0"`},
		"no_log: false": {`
- {debug: {var: encoded}, no_log: false}
- {shell: "echo $((2+3))th # {{ whole }}", no_log: false}`, "narwhal", `VHIwdWI0ZG9yJmhvcnNl|"stdout": "5th"`},
		"a lookup that warns": {`
- debug: {msg: "{{ lookup('file', secret[:5], errors='warn') }}"}`, "Tr0ub", `"********" is not on the controller`},
	} {
		t.Run(name, func(t *testing.T) {
			all := runWithVault(t, test.tasks)
			for text := range strings.SplitSeq(test.hidden, "|") {
				if strings.Contains(all, text) {
					t.Errorf("%s is shown", text)
				}
			}
			for text := range strings.SplitSeq(test.shown, "|") {
				if !strings.Contains(all, text) {
					t.Errorf("%s is not shown", text)
				}
			}
			if t.Failed() {
				t.Log(all)
			}
		})
	}
}

func TestAMistakeInANodeVariableDoesNotQuoteItsSecret(t *testing.T) {
	t.Chdir("testdata/vault")
	for file, variable := range map[string]string{"inline.yaml": "secret", "more.yaml": "other"} {
		for _, command := range []string{"join", "render --host n1"} {
			var out strings.Builder
			hosts := strings.NewReader(`workers: {hosts: {n1: {node_ip: "{{ ` + variable + ` | upper }}"}}}`)
			status := newApp(hosts, &out, &out).execute(t.Context(),
				strings.Fields(command+" -i - -e @"+file+" --vault-password-file password --kubeconfig none"))
			if status != 1 || !strings.Contains(out.String(), `node_ip: "********"`) {
				t.Errorf("%s, %s: exit status %d\n%s", command, file, status, &out)
			}
		}
	}
}

func TestALookupInANodeVariableWarns(t *testing.T) {
	t.Chdir(t.TempDir())
	var out strings.Builder
	hosts := `workers: {hosts: {n1: {node_labels: {a: "x{{ lookup('file', 'gone.txt', errors='warn') or '' }}"}}}}`
	newApp(strings.NewReader(hosts), &out, &out).execute(t.Context(), strings.Fields("join -i - --kubeconfig none"))
	if !strings.Contains(out.String(), "gone.txt") {
		t.Errorf("no warning:\n%s", &out)
	}
}
