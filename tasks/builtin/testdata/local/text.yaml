- name: the first match
  given: printf 'a=1\nb\na=2\n' >f
  task: {lineinfile: {path: "{{ d }}/f", regexp: ^a=, line: a=3, firstmatch: true}}
  show: [r.msg]
- name: named groups and look-ahead
  given: printf 'opts="x"\n' >f
  task: {lineinfile: {path: "{{ d }}/f", regexp: '^(?P<key>opts)="(?!.*quiet)(.*)"$', line: '\g<key>="\2 quiet"', backrefs: true}}
- name: no backrefs, no escapes
  given: echo a >f
  task: {lineinfile: {path: "{{ d }}/f", regexp: ^a, line: 'a \1 $1 \n'}}
- name: search_string
  given: printf 'a.b\naxb\n' >f
  task: {lineinfile: {path: "{{ d }}/f", search_string: a.b, line: a.b=1}}
- name: after the last match
  given: printf 'x\ny\nx\nz\n' >f
  task: {lineinfile: {path: "{{ d }}/f", line: new, insertafter: ^x, backup: true}}
  show: [r.msg, r.backup]
- name: before nothing
  given: printf 'x' >f
  task: {lineinfile: {path: "{{ d }}/f", line: new, insertbefore: ^q}}
- name: the line is elsewhere
  given: printf 'new\nx\n' >f
  task: {lineinfile: {path: "{{ d }}/f", regexp: ^other, line: new, insertafter: ^x, mode: "0600"}}
- name: remove lines through a link
  given: printf 'a\nb\na' >real; ln -s real f
  task: {lineinfile: {path: "{{ d }}/f", line: a, state: absent}}
  show: [r.found, r.msg]
- name: remove from no file
  task: {lineinfile: {path: "{{ d }}/f", line: a, state: absent}}
- name: a bad expression
  given: touch f
  task: {lineinfile: {path: "{{ d }}/f", line: a, regexp: "(a"}}
- name: a block is replaced in place
  given: printf 'a\n# BEGIN ANSIBLE MANAGED BLOCK\nold\n# END ANSIBLE MANAGED BLOCK\nb\n' >f
  task: {blockinfile: {path: "{{ d }}/f", block: "one\ntwo", insertbefore: BOF}}
  show: [r.msg]
- name: a block among blank lines
  given: printf 'a\nb\nc' >f
  task: {blockinfile: {path: "{{ d }}/f", block: x, marker: "; {mark}", insertafter: '(?m)a\nb', prepend_newline: true, append_newline: true}}
- name: an empty block
  given: printf 'a\n<\nold\n>\n' >f
  task: {blockinfile: {path: "{{ d }}/f", marker: "{mark}", marker_begin: "<", marker_end: ">"}}
- name: no block in no file
  task: {blockinfile: {path: "{{ d }}/f", state: absent}}
- name: no block in no file, with create
  task: {blockinfile: {path: "{{ d }}/f", state: absent, create: true}}
- name: replace groups
  given: printf 'a=1\nb=2\n' >f
  task: {replace: {path: "{{ d }}/f", regexp: '^(\w)=(\d)$', replace: '\2\t\g<1>0'}}
  show: [r.msg]
- name: replace before
  given: printf 'x\nend\nx\nend\nx\n' >f
  task: {replace: {path: "{{ d }}/f", regexp: x, replace: z, before: end}}
- name: replace after
  given: printf 'x\n\303\251 start x\nx\n' >f
  task: {replace: {path: "{{ d }}/f", regexp: x, after: start}}
- name: no section
  given: echo x >f
  task: {replace: {path: "{{ d }}/f", regexp: x, after: start}}
- name: a new INI file
  task: {community.general.ini_file: {path: "{{ d }}/x/f", section: main, option: a, value: 1, mode: "0600"}}
- name: an option goes before trailing comments
  given: printf '[main]\nb=1\n\n# next\n[other]\na=0\n' >f
  task: {ini_file: {path: "{{ d }}/f", section: main, option: a, value: x y, no_extra_spaces: true}}
  show: [r.msg]
- name: an inactive option is used
  given: printf '[main]\n;a=0\nab=1\na = 2\n' >f
  task: {ini_file: {path: "{{ d }}/f", section: main, option: a, value: 1}}
- name: values are added
  given: printf '[main]\na = 1\nb = 1\n' >f
  task: {ini_file: {path: "{{ d }}/f", section: main, option: a, values: [2, 3], exclusive: false}}
- name: no section and no value
  given: printf 'x = 1\n[main]\n' >f
  task: {ini_file: {path: "{{ d }}/f", section: null, option: flag, allow_no_value: true}}
- name: an option is removed
  given: printf '[main]\n#a=0\na=1\n[other]\na=1\n' >f
  task: {ini_file: {path: "{{ d }}/f", section: main, option: a, state: absent}}
- name: a section is removed
  given: printf '[main]\na=1\n\n[other]\na=1' >f
  task: {ini_file: {path: "{{ d }}/f", section: main, state: absent}}
