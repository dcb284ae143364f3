# shellcheck shell=sh
# prerequisites BOUNDARY KUBELET SOCKET API_HOST: what preflight needs beyond inspect. Slower, as it starts programs.
boundary=$1 kubelet=$2 socket=$3 api=$4
section() { printf '\n%s %s\n' "$boundary" "$1"; }
has() { command -v "$1" >/dev/null; }
within() { if has timeout; then timeout "$@"; else shift; "$@"; fi; }

[ -n "$kubelet" ] && section version && within 20 "$kubelet" --version 2>&1
section swaps
sed 1d /proc/swaps 2>/dev/null
section flags
grep -hs '^[^#]*--' /etc/default/kubelet /etc/sysconfig/kubelet /var/lib/kubelet/kubeadm-flags.env
{ systemctl show kubelet -p Environment; cat /etc/default/kubelet /etc/sysconfig/kubelet; } 2>/dev/null | grep -qi '^[^#]*https_proxy=' && section proxy
systemctl cat kubelet 2>/dev/null | grep -qF /etc/kubernetes/bootstrap-kubelet.conf && section bootstraps
[ -n "$api" ] && has getent && section dns && within 10 getent ahosts "$api"

if [ -S "$socket" ]; then
  section socket
  case $socket in
  *containerd*)
    has ctr && section plugins && within 10 ctr --address "$socket" --connect-timeout 3s plugins ls 2>&1
    has containerd && section containerd && within 10 containerd config dump 2>/dev/null |
      grep -E '^version|default_runtime_name|\.runtimes\.|SystemdCgroup'
    ;;
  *crio*) has crio && section crio && within 10 crio config 2>/dev/null | grep 'cgroup_manager *=' ;;
  esac
fi
section end
