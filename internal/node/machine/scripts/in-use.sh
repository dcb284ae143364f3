# shellcheck shell=sh
# in-use BOUNDARY DATA_DIR...: whether etcd holds what only a cluster past kubeadm init's last steps has.
# Its files are read, since the cluster that must not be wiped may be down just now. Keys are plain text there.
boundary=$1
shift
section() { printf '\n%s %s\n' "$boundary" "$1"; }
keys='/registry/(configmaps/kube-public/cluster-info|deployments/|daemonsets/'
keys=$keys'|statefulsets/|persistentvolumes/|apiextensions)'

for data; do
  for file in "$data"/member/snap/db "$data"/member/wal/*.wal; do
    [ -f "$file" ] || continue
    grep -qaE "$keys" "$file"
    case $? in
    0) section used && break 2 ;;
    1) ;;
    *) exit 1 ;;
    esac
  done
done
section end
