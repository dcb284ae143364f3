- name: content
  task: {copy: {content: "a\n", dest: "{{ d }}/-it's \"a\" file", mode: "u=rwx,g+w,o-r"}}
  show: [r.dest, r.mode, r.size, r.checksum, r.state]
- name: an old file keeps its mode
  given: echo old >f; chmod 640 f
  task: {copy: {content: "new\n", dest: "{{ d }}/f", backup: true}}
  show: [r.backup_file, r.mode]
  busybox: {f.BACKUP 640: f.BACKUP 600}
- name: only the mode differs
  given: echo a >f
  task: {copy: {content: "a\n", dest: "{{ d }}/f", mode: "2750"}}
- name: empty content
  given: echo a >f
  task: {copy: {content: "", dest: "{{ d }}/f"}}
- name: force=false leaves the mode too
  given: echo a >f
  task: {copy: {content: b, dest: "{{ d }}/f", force: false, mode: "0600"}}
- name: into a directory
  given: echo a >src; chmod 751 src; mkdir to
  task: {copy: {src: "{{ d }}/src", dest: "{{ d }}/to", mode: preserve}}
  show: [r.dest]
- name: into new directories
  given: echo a >src
  task: {copy: {src: "{{ d }}/src", dest: "{{ d }}/x/y/", directory_mode: "0700"}}
- name: a missing parent
  task: {copy: {content: a, dest: "{{ d }}/x/f"}}
- name: a link is replaced
  given: echo a >real; chmod 600 real; ln -s real link
  task: {copy: {content: "b\n", dest: "{{ d }}/link"}}
- name: a link is followed
  given: echo a >real; ln -s real link
  task: {copy: {content: "b\n", dest: "{{ d }}/link", follow: true}}
- name: a tree
  given: mkdir -p src/sub src/empty; echo a >src/a; echo b >src/sub/b; ln -s a src/link
  task: {copy: {src: "{{ d }}/src", dest: "{{ d }}/to", mode: "0600", directory_mode: "0750"}}
- name: a file on the host
  given: echo a >src; chmod 700 src
  task: {copy: {src: "{{ d }}/src", dest: "{{ d }}/f", remote_src: true}}
- name: a tree on the host
  given: mkdir -p src/sub to; echo a >src/a; chmod 755 src/a; echo b >src/sub/b
  task: {copy: {src: "{{ d }}/src/", dest: "{{ d }}/to", remote_src: true}}
- name: validate accepts
  task: {copy: {content: "good\n", dest: "{{ d }}/f", validate: "grep -q good %s"}}
- name: validate refuses
  given: echo good >f
  task: {copy: {content: "bad\n", dest: "{{ d }}/f", validate: "grep -q good %s"}}
- name: template
  task: {template: {src: "{{ testdata }}/loop.j2", dest: "{{ d }}/f", lstrip_blocks: true, newline_sequence: '\r\n', mode: 0640}}
  observe: stat -c %a f; cat -A f
- name: fetch
  given: echo a >src
  task: {fetch: {src: "{{ d }}/src", dest: "{{ d }}/to/", flat: true}}
  show: [r.dest, r.checksum]
  instead: {"check: skipped": "check: changed"}
- name: fetch a missing file
  task: {fetch: {src: "{{ d }}/src", dest: "{{ d }}/to", fail_on_missing: false}}
  instead: {"check: skipped": "check: ok"}
- name: a template with other delimiters
  given: |
    printf '<%% if true %%>\n[[ 1 + 1 ]] <# gone #>kept\n<%% endif %%>\n\173\173 .Go \175\175\n' >t.j2
  task:
    template:
      src: "{{ d }}/t.j2"
      dest: "{{ d }}/out"
      variable_start_string: "[["
      variable_end_string: "]]"
      block_start_string: "<%"
      block_end_string: "%>"
      comment_start_string: "<#"
      comment_end_string: "#>"
