- name: parents get the mode
  given: mkdir a
  task: {file: {path: "{{ d }}/a/b/c/", state: directory, mode: "g+ws,o="}}
  show: [r.state, r.mode]
- name: setgid is cleared
  given: mkdir a; chmod 2775 a
  task: {file: {path: "{{ d }}/a", state: directory, mode: "0755"}}
- name: recurse
  given: mkdir -p a/b; touch a/f a/b/x; chmod 744 a/b/x
  task: {file: {path: "{{ d }}/a", recurse: true, mode: "u=rwX,g=rX,o="}}
- name: copied bits
  given: touch f; chmod 741 f
  task: {file: {path: "{{ d }}/f", mode: "g=u,o+t,u-x"}}
- name: a file is in the way
  given: touch a
  task: {file: {path: "{{ d }}/a", state: directory}}
- name: a link to a directory will do
  given: mkdir real; ln -s real a
  task: {file: {path: "{{ d }}/a", state: directory, mode: "0700"}}
- name: removing a link spares its target
  given: mkdir real; touch real/f; ln -s real a
  task: {file: {path: "{{ d }}/a", state: absent}}
- name: a link is turned
  given: mkdir one two; ln -s one current
  task: {file: {path: "{{ d }}/current", src: two, state: link, mode: "0700"}}
  show: [r.src, r.dest, r.state]
- name: a link does not replace a file
  given: touch f real
  task: {file: {path: "{{ d }}/f", src: real, state: link}}
- name: unless forced
  given: mkdir f; touch real
  task: {file: {path: "{{ d }}/f", src: real, state: link, force: true}}
- name: a link to nothing
  task: {file: {path: "{{ d }}/f", src: missing, state: link}}
  instead: {"check: failed": "check: changed"}
- name: a hard link
  given: echo a >real
  task: {file: {path: "{{ d }}/f", src: "{{ d }}/real", state: hard}}
- name: touch
  task: {file: {path: "{{ d }}/f", state: touch, mode: 0600}}
- name: a time
  given: touch f
  task: {file: {path: "{{ d }}/f", modification_time: "200102030405.06"}}
  observe: find f -printf '%TF %TR\n'
- name: a bad mode
  given: touch f
  task: {file: {path: "{{ d }}/f", mode: rw}}
- name: stat a file
  given: echo a >f; chmod 4751 f; touch -d @1000000000 f
  task: {stat: {path: "{{ d }}/f", checksum_algorithm: md5}}
  show: [r.stat.mode, r.stat.checksum, r.stat.isuid, r.stat.executable, r.stat.roth, r.stat.mtime, r.stat.nlink, r.stat.path]
- name: stat a link
  given: ln -s missing f
  task: {stat: {path: "{{ d }}/f"}}
  show: [r.stat.exists, r.stat.islnk, r.stat.lnk_target, r.stat.lnk_source, r.stat.checksum]
- name: stat through a link
  given: ln -s missing f
  task: {stat: {path: "{{ d }}/f", follow: true}}
  show: [r.stat]
- name: slurp
  given: printf '\000\377' >f
  task: {slurp: {src: "{{ d }}/f"}}
  show: [r.content, r.source]
- name: find by name
  given: mkdir -p sub/deep; touch a.conf b.conf .c.conf d.txt sub/e.conf sub/deep/f.conf; ln -s a.conf l.conf
  task: {find: {paths: "{{ d }}", patterns: "*.conf", excludes: "[b]*", recurse: true, depth: 2}}
  show: ["r.files | map(attribute='path') | sort", r.matched]
  observe: "true"
- name: find by age, size and content
  given: echo key=1 | tee old new >/dev/null; echo x >small; echo ' key=1' >other; touch -d @1000000000 old small other
  task: {find: {paths: ["{{ d }}", "{{ d }}/missing"], age: 1d, size: 3, contains: key, get_checksum: true}}
  show: ["r.files | map(attribute='path') | sort", "r.files[0].checksum"]
  observe: "true"
- name: find directories by expression
  given: mkdir cni1 xcni2; touch cni3
  task: {find: {path: "{{ d }}", pattern: 'cni\d', use_regex: true, file_type: directory}}
  show: ["r.files | map(attribute='path') | sort"]
  observe: "true"
- name: tempfile
  task: {tempfile: {path: "{{ d }}", state: directory, prefix: a., suffix: .b}}
  show: [r.state, "r.path is match('/.*/a[.].+[.]b$')"]
  observe: find . -mindepth 1 -printf '%y %m\n'
- name: only new directories get the mode
  given: mkdir old.
  task: {file: {path: "{{ d }}/old./new", state: directory, mode: "0700"}}
- name: touch through a dangling link
  given: ln -s made link
  task: {file: {path: "{{ d }}/link", state: touch, modification_time: preserve, access_time: preserve}}
  instead: {"check: ok, first: ok": "check: changed, first: changed", "link -> made\n": "link -> made\n  made 644 0 bytes 1 name\n"}
