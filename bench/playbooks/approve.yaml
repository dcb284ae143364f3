# Approves whatever is there, with no check. Five at a time stay under kubectl's own rate limit.
- hosts: all
  connection: local
  gather_facts: false
  tasks:
    - shell: kubectl get csr -o name | xargs -n 5 -P 8 kubectl certificate approve
      vars: {ansible_python_interpreter: "{{ ansible_playbook_python }}"}
