# Leaves one host of inventories/hosts.yaml ok, one changed and one failed, and touches nothing.
- name: Check the workers
  hosts: workers
  gather_facts: false
  tasks:
    - name: Require a large disk
      assert:
        that: disk_gb >= 50
        fail_msg: "{{ disk_gb }} GB is < 50"
        quiet: true
    - name: Pretend to upgrade
      debug: {msg: upgrading}
      when: outdated | default(false)
      changed_when: true
