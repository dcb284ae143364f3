- name: download
  task: {get_url: {url: "{{ server }}/redirect?to=/tool.txt", dest: "{{ d }}/f", mode: "0755"}}
  show: [r.dest, r.status_code, r.size, r.msg]
- name: a newer file is kept
  given: echo mine >f
  task: {get_url: {url: "{{ server }}/tool.txt", dest: "{{ d }}/f"}}
  show: [r.status_code]
- name: unless forced
  given: echo mine >f
  task: {get_url: {url: "{{ server }}/tool.txt", dest: "{{ d }}/f", force: true}}
- name: a list of checksums
  given: echo mine >f
  task: {get_url: {url: "{{ server }}/tool.txt", dest: "{{ d }}/f", checksum: "sha256:{{ server }}/sums"}}
  instead: {"check: failed": "check: changed"}
- name: a wrong checksum
  task: {get_url: {url: "{{ server }}/tool.txt", dest: "{{ d }}/f", checksum: "md5:00000000000000000000000000000000"}}
- name: the server names the file
  task: {get_url: {url: "{{ server }}/named", dest: "{{ d }}"}}
  show: [r.dest]
- name: not found
  task: {get_url: {url: "{{ server }}/missing", dest: "{{ d }}/f"}}
  instead: {"check: failed": "check: changed"}
- name: a password
  task: {get_url: {url: "{{ server }}/private", dest: "{{ d }}/f", username: ops, password: open-sesame}}
- name: a file URL
  given: echo a >src
  task: {get_url: {url: "file://{{ d }}/src", dest: "{{ d }}/f"}}
- name: JSON
  task: {uri: {url: "{{ server }}/echo", method: put, body: {b: 1, a: [x]}, body_format: json, headers: {X-Token: t}}}
  show: [r.json, r.status, r.x_request_id, r.cookies, r.cookies_string, r.content, r.redirected, r.content_type]
- name: a form
  task: {uri: {url: "{{ server }}/echo", method: POST, body: {b: "x y&", a: [1, 2]}, body_format: form-urlencoded}}
  show: [r.json]
- name: an unwanted status
  task: {uri: {url: "{{ server }}/missing", return_content: true, status_code: [200, 204]}}
  show: [r.status, r.content, r.msg]
- name: a POST is not redirected
  task: {uri: {url: "{{ server }}/redirect?to=/echo", method: POST, status_code: 302}}
  show: [r.status, r.redirected]
- name: saving the response
  task: {uri: {url: "{{ server }}/redirect?to=/tool.txt", dest: "{{ d }}/f", creates: "{{ d }}/f"}}
  show: [r.redirected, r.path]
