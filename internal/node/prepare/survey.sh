# shellcheck shell=sh
# survey KUBELET: what the host has of the things that prepare.yaml provides, as NAME=VALUE lines.
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
echo "machine=$(uname -m)"
[ -d /run/systemd/system ] && echo systemd=yes
echo "unit=$(systemctl show kubelet -p LoadState 2>/dev/null | cut -d= -f2)"
kubeadm=$(command -v kubeadm) || kubeadm=/usr/bin/kubeadm
echo "kubeadm-path=$kubeadm"
echo "kubeadm=$("$kubeadm" version -o short 2>/dev/null)"
echo "kubelet=$("$1" --version 2>/dev/null | cut -d' ' -f2)"
[ -n "$(sed 1d /proc/swaps 2>/dev/null)" ] && echo swap=yes
grep -qsE '^[[:blank:]]*[^#[:blank:]]+[[:blank:]]+[^[:blank:]]+[[:blank:]]+swap([[:blank:]]|$)' /etc/fstab &&
  echo fstab=yes
# What a module provides is the test, as one that is built in shows nowhere else for certain.
grep -qsw overlay /proc/filesystems && echo overlay=yes
[ -e /proc/sys/net/bridge/bridge-nf-call-iptables ] && echo br_netfilter=yes
command -v containerd >/dev/null && echo containerd=yes
[ -e /etc/containerd/config.toml ] && echo containerd-config=yes
exit 0
