- name: a tar
  given: &tree mkdir -p to src/top/bin src/top/doc; cd src; echo a >top/bin/tool; chmod 750 top/bin/tool top/bin; echo b >top/doc/README; ln -s bin/tool top/link; ln top/doc/README top/same; tar --sort=name -czf ../a.tgz top; cd ..
  task: {unarchive: {src: "{{ d }}/a.tgz", dest: "{{ d }}/to", list_files: true}}
  show: [r.files]
  observe: &listing cd to; find . -mindepth 1 -type f -printf '%P %m %n\n' -o -printf '%P %y %m %l\n' | sort; grep -r . . | sort
  instead: &planned {"check: skipped": "check: changed"}
- name: stripped, on the host, with a mode
  given: *tree
  task: {unarchive: {src: "{{ d }}/a.tgz", dest: "{{ d }}/to", remote_src: true, mode: "0755", extra_opts: [--strip-components=1], exclude: [doc, same, link]}}
  observe: *listing
  instead: *planned
- name: one member
  given: *tree
  task: {unarchive: {src: "{{ d }}/a.tgz", dest: "{{ d }}/to", include: [top/bin/tool]}}
  observe: *listing
  instead: *planned
- name: a file is repaired
  given: mkdir to; echo good >f; tar cf a.tar f; echo broken >to/f
  task: {unarchive: {src: "{{ d }}/a.tar", dest: "{{ d }}/to"}}
  observe: *listing
  instead: *planned
- name: creates
  given: *tree
  task: {unarchive: {src: "{{ d }}/a.tgz", dest: "{{ d }}/to", creates: "{{ d }}/to/top"}}
  observe: *listing
  instead: *planned
- name: a missing dest
  given: *tree
  task: {unarchive: {src: "{{ d }}/a.tgz", dest: "{{ d }}/missing"}}
  observe: *listing
- name: not an archive
  given: mkdir to; echo text >a.tgz
  task: {unarchive: {src: "{{ d }}/a.tgz", dest: "{{ d }}/to"}}
  observe: *listing
  instead: {"check: skipped": "check: failed"}
