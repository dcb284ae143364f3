- hosts: all
  gather_facts: false
  tasks:
    - command: uname -r
      register: kernel
    - lineinfile:
        path: /etc/bench/{{ inventory_hostname }}
        line: "{{ kernel.stdout }}"
        create: true
