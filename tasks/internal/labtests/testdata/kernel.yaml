- name: a parameter is written and loaded
  given: printf '# mine\nnet.ipv4.ip_default_ttl = 64\n' >f.conf
  task: {ansible.posix.sysctl: {name: net.ipv4.tcp_fin_timeout, value: 31, sysctl_file: "{{ d }}/f.conf"}}
  observe: cat f.conf /proc/sys/net/ipv4/tcp_fin_timeout
- name: several values, set with no reload
  task: {sysctl: {name: net.ipv4.ip_local_port_range, value: 20000 60000, sysctl_file: "{{ d }}/f.conf", sysctl_set: true, reload: false}}
  observe: cat f.conf /proc/sys/net/ipv4/ip_local_port_range
- name: a truth value
  task: {sysctl: {name: net.ipv4.ip_nonlocal_bind, value: true, sysctl_file: "{{ d }}/f.conf"}}
  observe: cat f.conf /proc/sys/net/ipv4/ip_nonlocal_bind
- name: a parameter is removed
  given: echo net.ipv4.tcp_fin_timeout=31 >f.conf
  task: {sysctl: {name: net.ipv4.tcp_fin_timeout, state: absent, sysctl_file: "{{ d }}/f.conf"}}
- name: facts
  task: {setup: {}}
  show:
    - r.ansible_facts.ansible_distribution
    - r.ansible_facts.ansible_distribution_major_version
    - r.ansible_facts.ansible_distribution_release
    - r.ansible_facts.ansible_os_family
    - r.ansible_facts.ansible_pkg_mgr
    - r.ansible_facts.ansible_service_mgr
    - r.ansible_facts.ansible_hostname
    - r.ansible_facts.ansible_user_id
    - r.ansible_facts.ansible_user_dir
    - r.ansible_facts.ansible_env.HOME
    - r.ansible_facts.ansible_lo.ipv4
    - r.ansible_facts.ansible_eth0.ipv4.network
    - r.ansible_facts.ansible_default_ipv4.keys() | sort
    - r.ansible_facts.ansible_date_time.keys() | reject('eq', 'tz_dst') | sort
    - r.ansible_facts.ansible_local
  given: mkdir -p /etc/ansible/facts.d; printf '[rack]\nRow = 4\n' >/etc/ansible/facts.d/site.fact
