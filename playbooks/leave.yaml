# installer leave. The hosts go in step, so that all are cordoned before a pod looks for a new node.
- name: Remove nodes
  hosts: all
  strategy: linear
  gather_facts: false
  tasks:
    - name: inspect host
      leave_inspect:
    - name: mark record and cordon
      leave_record:
    - name: drain
      leave_drain:
    - name: stop kubelet and containers
      leave_stop:
    - name: unmount and remove files
      leave_clean:
    - name: revoke bootstrap tokens
      node_revoke:
    - name: delete Node
      leave_delete:
