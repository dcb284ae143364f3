all:
  vars:
    ansible_connection: local
workers:
  hosts:
    node1: {disk_gb: 100}
    node2: {disk_gb: 100, outdated: true}
    node3: {disk_gb: 10}
