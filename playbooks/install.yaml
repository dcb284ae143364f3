# installer install, on every control-plane host of the inventory. join.yaml follows it.
- name: Find or create the cluster
  hosts: all
  strategy: linear
  gather_facts: false
  tasks:
    - name: look for a cluster
      install_inspect:
    - block:
        - name: create the cluster # on the first host, and only if every one is blank
          install_init:
      always:
        - name: undo a failed init
          install_undo:
    - name: write kubeconfig
      install_kubeconfig:
