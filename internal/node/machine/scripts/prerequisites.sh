# shellcheck shell=sh
# prerequisites BOUNDARY KUBELET SOCKET API_HOST: what preflight needs beyond inspect. Slower, as it starts programs.
boundary=$1 kubelet=$2 socket=$3 api=$4
section() { printf '\n%s %s\n' "$boundary" "$1"; }
has() { command -v "$1" >/dev/null; }
within() { if has timeout; then timeout "$@"; else shift; "$@"; fi; }

[ -n "$kubelet" ] && section version && within 20 "$kubelet" --version 2>&1
section swaps
{ read -r _ && while read -r swap _; do echo "$swap"; done; } 2>/dev/null </proc/swaps
section flags
grep -hs '^[^#]*--' /etc/default/kubelet /etc/sysconfig/kubelet /var/lib/kubelet/kubeadm-flags.env
unit=$({ systemctl cat kubelet; cat /etc/default/kubelet /etc/sysconfig/kubelet; } 2>/dev/null | grep -v '^ *[#;]')
case $unit in *https_proxy=* | *HTTPS_PROXY=*) section proxy ;; esac
case $unit in */etc/kubernetes/bootstrap-kubelet.conf*) section bootstraps ;; esac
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
