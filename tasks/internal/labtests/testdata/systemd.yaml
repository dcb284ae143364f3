- name: a new unit is enabled and started
  given: printf '[Service]\nExecStart=/bin/sleep 999\nExecReload=/bin/true\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/demo.service
  task: {systemd: {name: demo, state: started, enabled: true, daemon_reload: true}}
  show: [r.state, r.enabled, r.name, r.status.ActiveState]
  observe: &state systemctl is-active demo; systemctl is-enabled demo
- name: reloaded
  task: {service: {name: demo.service, state: reloaded}}
  show: [r.state]
  observe: *state
- name: stopped and disabled
  task: {service: {name: demo, state: stopped, enabled: false}}
  observe: *state
- name: restarted starts it
  task: {systemd_service: {name: demo, state: restarted}}
  observe: *state
- name: a reload alone is no change
  task: {systemd: {daemon_reload: true}}
  instead: {"check: ok": "check: skipped"}
- name: a static unit
  task: {systemd: {name: systemd-journald, enabled: true}}
- name: masked
  task: {systemd: {name: unheard-of, masked: true}}
  observe: systemctl is-enabled unheard-of
- name: a missing unit
  task: {service: {name: missing, state: stopped}}
  show: [r.msg]
