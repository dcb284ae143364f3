- name: a group
  task: {group: {name: deploy, gid: 4000}}
  show: [r.gid, r.state]
  observe: getent group deploy
- name: a user
  task: {user: {name: kube, uid: 4001, group: deploy, groups: "adm,users", comment: "K, 8 s", shell: /bin/bash, password: $6$salt$hash}}
  show: [r.uid, r.group, r.home, r.shell, r.comment]
  observe: &kube getent passwd kube; id kube; getent shadow kube | cut -d':' -f2,8; stat -c '%U %G %a %n' /home/kube /srv/kube
- name: groups are appended, and the password locked
  task: {user: {name: kube, groups: [staff], append: true, password_lock: true, expires: 2000000000}}
  observe: *kube
- name: groups are set, and the home moved
  task: {user: {name: kube, groups: "", home: /srv/kube, move_home: true, password: $6$other$hash, update_password: on_create, expires: -1}}
  observe: *kube
- name: a missing group
  task: {user: {name: kube, group: missing}}
  instead: {"check: failed": "check: changed"}
- name: become_user
  given: chmod 777 .
  task: {lineinfile: {line: a, path: "{{ d }}/f", create: true}, become_user: kube}
  observe: stat -c '%U %G %a' f
- name: a home directory is the user's
  task: {file: {path: "~/.kube", state: directory}, become_user: kube}
  show: [r.path]
  observe: stat -c '%U %G %a' /srv/kube/.kube
- name: without become
  task: {copy: {content: a, dest: /etc/forbidden}, vars: {ansible_become: false}}
  observe: ls /etc/forbidden
- name: an owner keeps setuid
  given: echo a >f; chmod 4755 f
  task: {file: {path: "{{ d }}/f", owner: kube, group: "4000", mode: "4755"}}
  show: [r.owner]
  observe: stat -c '%U %G %a' f
- name: an edit keeps the owner
  given: echo a >f; chown kube:adm f; chmod 640 f
  task: {lineinfile: {path: "{{ d }}/f", line: b}}
  observe: stat -c '%U %G %a' f
- name: an archive gets an owner
  given: mkdir to src; echo a >src/f; tar cf a.tar src
  task: {unarchive: {src: "{{ d }}/a.tar", dest: "{{ d }}/to", remote_src: true, owner: kube}}
  observe: find to -printf '%u %p\n'
  instead: {"check: skipped": "check: changed"}
- name: a system user whose group exists
  task: {user: {name: deploy, system: true, create_home: false}}
  observe: id -gn deploy; ls /home/deploy
- name: a user is removed
  task: {user: {name: kube, state: absent, remove: true, force: true}}
  observe: *kube
- name: a group is removed
  task: {group: {name: deploy, state: absent}}
  observe: getent group deploy
