# shellcheck shell=sh
# pki BOUNDARY DIRECTORY: the certificates that kubeadm makes for a control-plane host. No key is printed.
boundary=$1 pki=$2
section() { printf '\n%s %s\n' "$boundary" "$1"; }

for name in ca apiserver apiserver-kubelet-client apiserver-etcd-client front-proxy-ca front-proxy-client \
  etcd/ca etcd/server etcd/peer etcd/healthcheck-client; do
  [ -f "$pki/$name.crt" ] && section "file $pki/$name.crt" && sed -n '/BEGIN CERT/,/END CERT/p' "$pki/$name.crt"
done
for name in admin super-admin controller-manager scheduler; do
  file=/etc/kubernetes/$name.conf
  [ -f "$file" ] && section "file $file" && grep -v -e key-data -e 'token"*:' -e 'password"*:' "$file"
done
section end
