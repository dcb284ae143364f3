- name: words
  task: {command: 'printf "[%s]" "a b" c\ d "e\$f" "" ; |'}
  show: [r.stdout, r.cmd, r.rc, r.stderr_lines]
- name: variables are expanded
  task: {command: 'echo $GREETING ${GREETING}x $UNSET_NAME a~', environment: {GREETING: "a  b"}}
  show: [r.stdout]
- name: expansion can be turned off
  task: {command: {argv: [echo, $HOME, "~"], expand_argument_vars: false}}
  show: [r.stdout]
- name: stdin and ends
  task: {command: {cmd: cat, stdin: "a\n\nb", strip_empty_ends: false}}
  show: [r.stdout, r.stdout_lines]
- name: creates is a glob below chdir
  task: {command: {cmd: touch "a b.done", chdir: "{{ d }}", creates: "a *.done"}}
- name: removes
  given: touch gone
  task: {shell: {cmd: rm gone, chdir: "{{ d }}", removes: gone}}
- name: a guard that holds
  given: touch there
  task: {command: {cmd: "false", creates: "{{ d }}/there"}}
  show: [r.rc, r.stdout]
- name: failure
  task: {shell: "echo out; echo err >&2; exit 3"}
  show: [r.rc, r.stdout, r.stderr, r.changed, r.cmd]
- name: a missing program
  task: {command: no-such-program-here}
  show: [r.rc, r.changed, r.stderr]
- name: a program that is not executable
  given: echo true >plain
  task: {command: {cmd: ./plain, chdir: "{{ d }}"}}
  show: [r.rc, r.changed, r.stderr]
- name: a missing shell
  task: {shell: {cmd: "true", executable: /no/such/shell}}
  show: [r.rc, r.changed]
- name: a program that exits with 127 itself
  task: {command: sh -c "exit 127"}
  show: [r.rc, r.changed]
- name: async
  task: {command: "true", async: 20, poll: 1}
  show: [r.started, r.finished, r is timedout]
- name: a timeout
  task: {command: sleep 3, timeout: 1}
  show: [r is timedout, r.timedout.period, r.rc | default(none) == 0]
- name: a missing chdir
  task: {command: {cmd: "true", chdir: "{{ d }}/missing"}}
  show: [r.rc]
  instead: {"check: failed": "check: skipped"}
- name: raw
  task: {raw: "echo a; echo b"}
  show: [r.stdout, r.stdout_lines, r.rc]
- name: script
  given: printf '#!/bin/sh -e\necho "$1" >made\necho ran\n' >run.sh
  task: {script: {cmd: "{{ d }}/run.sh 'a b'", chdir: "{{ d }}", creates: "{{ d }}/made"}}
  show: [r.stdout, r.rc]
- name: ping
  task: {ping: {data: hello}}
  show: [r.ping]
- name: wait for a line
  given: printf 'a\nready now\n' >log
  task: {wait_for: {path: "{{ d }}/log", search_regex: ^ready}}
- name: wait for a port
  task: {wait_for: {port: "{{ server.split(':')[2] }}"}}
  show: [r.state]
- name: wait in vain
  task: {wait_for: {path: "{{ d }}/never", timeout: 0, msg: not there}}
  show: [r.msg]
