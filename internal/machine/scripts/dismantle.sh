# shellcheck shell=sh
# dismantle DATA_DIR PKI_DIR FILE...: remove a stopped control plane's etcd data, certificates and files.
set -e
data=$1 pki=$2
shift 2
if [ -d "$data/member" ]; then
  member=$(cd -P "$data/member" && pwd -P)
  if cut -d' ' -f5 /proc/self/mountinfo | grep -qF "$member"; then
    echo "something is mounted under $member" >&2
    exit 1
  fi
  rm -rf "$member"
fi
for name in ca front-proxy-ca front-proxy-client apiserver apiserver-kubelet-client apiserver-etcd-client \
  etcd/ca etcd/server etcd/peer etcd/healthcheck-client; do
  rm -f "$pki/$name.crt" "$pki/$name.key"
done
rm -f "$pki/sa.key" "$pki/sa.pub" "$@"
cd /etc/kubernetes 2>/dev/null || exit 0
rm -f admin.conf super-admin.conf controller-manager.conf scheduler.conf
rm -f manifests/etcd.yaml manifests/kube-controller-manager.yaml manifests/kube-scheduler.yaml manifests/kube-apiserver.yaml
