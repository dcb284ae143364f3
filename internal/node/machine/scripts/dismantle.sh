# shellcheck shell=sh
# dismantle WORK_DIR DATA_DIR PKI_DIR COPIED_LIST: remove a stopped control plane's files. With no DATA_DIR its etcd
# is external, and may run on this very host: then of etcd's files only our own unchanged copies go.
set -e
kept=$1/kept data=$2 pki=$3 copied=$4
remove_pairs() {
  for name; do
    for file in "$pki/$name.crt" "$pki/$name.key" "$pki/$name.pub"; do
      grep -qsxF "$file" "$kept" || rm -f "$file"
    done
  done
}

if [ -n "$data" ]; then
  if [ -d "$data/member" ]; then
    member=$(cd -P "$data/member" && pwd -P)
    if cut -d' ' -f5 /proc/self/mountinfo | grep -qF "$member"; then
      echo "something is mounted under $member" >&2
      exit 1
    fi
    rm -rf "$member"
  fi
  remove_pairs etcd/ca etcd/server etcd/peer etcd/healthcheck-client
  rm -f /etc/kubernetes/manifests/etcd.yaml
fi
if [ -f "$copied" ]; then
  while read -r sum file; do
    if [ -f "$file" ] && [ "$(sha256sum <"$file")" = "$sum  -" ]; then rm -f "$file"; fi
  done <"$copied"
  rm -f "$copied"
fi
remove_pairs ca sa front-proxy-ca front-proxy-client apiserver apiserver-kubelet-client apiserver-etcd-client
cd /etc/kubernetes 2>/dev/null || exit 0
rm -f admin.conf super-admin.conf controller-manager.conf scheduler.conf
rm -f manifests/kube-controller-manager.yaml manifests/kube-scheduler.yaml manifests/kube-apiserver.yaml
