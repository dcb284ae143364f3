# shellcheck shell=sh
# prerequisites BOUNDARY KUBELET SOCKET API_HOST [dump]: what preflight needs beyond inspect. Slower, as it starts
# programs. With dump, containerd's config is read even if containerd has said all that it runs with.
boundary=$1 kubelet=$2 socket=$3 api=$4 dump=$5
section() { printf '\n%s %s\n' "$boundary" "$1"; }
has() { command -v "$1" >/dev/null; }
within() { if has timeout; then timeout "$@"; else shift; "$@"; fi; }
export GOGC=off GOMAXPROCS=1 # these Go programs end at once, and collecting garbage is a fifth of their time

[ -n "$kubelet" ] && section version && within 20 "$kubelet" --version 2>&1
[ -d /sys/fs/cgroup/memory ] && [ ! -e /sys/fs/cgroup/cgroup.controllers ] && section cgroup-v1
{ [ -e /run/firewalld ] || [ -e /run/firewalld.pid ] || [ -e /etc/ufw/ufw.conf ]; } && section firewall
section swaps
{ read -r _ && while read -r swap _; do echo "$swap"; done; } 2>/dev/null </proc/swaps
[ -n "$api" ] && has getent && section dns && within 10 getent ahosts "$api"

# cri METHOD REQUEST makes a gRPC call. in_hex does too, and prints the answer in hex, or curl's complaint.
cri() {
  # shellcheck disable=SC2059 # the request is written in printf's escapes
  printf "$2" | curl -q -sS --max-time 10 --noproxy '*' --unix-socket "$socket" --http2-prior-knowledge \
    -H 'content-type: application/grpc' -H 'te: trailers' --data-binary @- \
    "http://localhost/runtime.v1.RuntimeService/$1"
}
in_hex() { { cri "$@" 2>&3 | od -An -v -tx1; } 3>&1; }
empty='\0\0\0\0\0' verbose='\0\0\0\0\2\10\1'

if [ -S "$socket" ]; then
  section socket
  has curl && section cri-config && in_hex RuntimeConfig "$empty"
  case $socket in
  *containerd*)
    # Only these settings leave the host, as the answer holds the registries' passwords too.
    settings='"[^"]*":\{"runtimeType"|"SystemdCgroup":true|"(defaultRuntimeName|sandboxImage|containerdRootDir)":"[^"]*"'
    running=$(cri Status "$verbose" 2>/dev/null | grep -aoE "$settings")
    section containerd-running && printf '%s\n' "$running"
    plugins() { within 10 ctr --address "$socket" --connect-timeout 3s plugins ls "$@" 2>&1; }
    # Its own tool says why it did not answer.
    if [ -z "$running" ] && has ctr; then
      section plugins
      list=$(plugins)
      echo "$list"
      case $list in *' error'*) section plugin-errors && plugins --detailed 'type~=cri' id==cri | grep 'Message:' ;; esac
    fi
    pid=$(systemctl show containerd -p MainPID 2>/dev/null)
    config=$(tr '\0=' '[\n*]' 2>/dev/null <"/proc/${pid#*=}/cmdline" | sed -nE '/^--?c(onfig)?$/{n;p;}')
    section containerd-config && echo "$config"
    case $running in *sandboxImage*) ;; *) dump=1 ;; esac # containerd 2 does not name it
    for file in "$config" /etc/containerd/*.toml /etc/containerd/*/*.toml; do
      # shellcheck disable=SC3013 # every shell has -nt
      [ "$file" -nt "$socket" ] && dump=1 # edited since it started
    done
    # An imported file may be anywhere, so its age is not known.
    grep -qsE '^[^#]*imports.*=[[:space:]]*\[[[:space:]]*($|[^][:space:]])' "${config:-/etc/containerd/config.toml}" && dump=1
    [ -n "$dump" ] && has containerd && section containerd &&
      within 10 containerd ${config:+--config "$config"} config dump 2>/dev/null |
      grep -E '^root|sandbox|default_runtime_name|\.runtimes\.|SystemdCgroup'
    ;;
  *)
    has curl && section cri-status && in_hex Status "$verbose"
    [ "${socket#*crio}" != "$socket" ] && has crio && section crio &&
      within 10 crio config 2>/dev/null | grep -E '(cgroup_manager|pause_image|^[# ]*root) *='
    ;;
  esac
fi
section end
