# installer approve. None of these tasks connects to a host.
- name: Approve nodes
  hosts: all
  strategy: free
  gather_facts: false
  tasks:
    - block:
        - name: wait for client certificate
          node_client_csr:
        - name: wait for serving certificate
          node_serving_csr:
      always:
        - name: set labels and taints
          node_labels:
