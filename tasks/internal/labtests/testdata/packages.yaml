- name: from a repository
  task: {apt: {name: demo-app=1.0, update_cache: true}}
  observe: &packages dpkg-query -W -f '${Package} ${Version} ${db:Status-Status}\n' 'demo-*'
  instead: {"check: failed": "check: changed"}
- name: present does not upgrade
  task: {package: {name: [demo-app, demo-lib], state: present}}
  observe: *packages
  instead: {"check: ok": "check: skipped"}
- name: latest
  task: {package: {name: demo-app, state: latest}}
  observe: *packages
- name: no downgrade
  task: {apt: {name: demo-app=1.*}}
  observe: *packages
- name: an unknown package
  task: {apt: {name: demo.app}}
  observe: *packages
- name: removed
  task: {apt: {name: [demo-app, demo-never], state: absent, purge: true, autoremove: true}}
  observe: *packages
- name: from a file
  task: {apt: {deb: /srv/repository/demo-app_1.0.deb}}
  observe: *packages
- name: a fresh cache
  task: {apt: {cache_valid_time: 3600}}
