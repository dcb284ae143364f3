- hosts: all
  gather_facts: false
  tasks:
    - copy:
        content: "setting = {{ item }}\n"
        dest: /etc/bench/{{ item }}.conf
        mode: "0644"
      loop: "{{ range(count | int) | list }}"
