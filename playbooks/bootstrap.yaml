# installer bootstrap, on the node itself. Someone else approves its CSRs.
- name: Join this host
  hosts: all
  gather_facts: false
  tasks:
    - block:
        - name: inspect host
          self_inspect:
        - name: request client certificate
          self_request:
        # Only a node may read the node config, so the checks that depend on it come after the certificate.
        - name: read node config
          self_assess:

        - name: write kubelet config
          node_config:
        - name: write client certificate
          self_credentials:
        - name: start kubelet
          node_start:

        - name: wait for Node
          node_client_csr:
        - name: wait for serving certificate
          self_serving:
        - name: verify certificates
          node_verify:
      always:
        - name: keep or restore config
          self_settle:
