# How one host's task looks at another host: a new control-plane host at one that has the key pairs.
- name: Visit a host
  hosts: all
  gather_facts: false
  tasks:
    - name: visit
      visit:
