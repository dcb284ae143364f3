# shellcheck shell=sh
# stop SOCKET: stop the kubelet for good, then the containers that it leaves running.
socket=$1
if [ "$(systemctl show kubelet -p LoadState)" = LoadState=loaded ]; then
  systemctl disable --quiet kubelet 2>/dev/null
  systemctl stop kubelet || exit
  systemctl reset-failed kubelet 2>/dev/null
fi
[ -S "$socket" ] || exit 0

if command -v crictl >/dev/null; then # it also takes each pod's network down
  crictl --runtime-endpoint "unix://$socket" --timeout 30s rmp --all --force >/dev/null 2>&1
fi
command -v ctr >/dev/null || exit 0
case $socket in *containerd*) ;; *) exit 0 ;; esac
running() { ctr --address "$socket" -n k8s.io tasks ls 2>/dev/null | awk 'NR > 1 && $3 != "STOPPED" { print $1 }'; }
for signal in TERM TERM TERM KILL KILL KILL; do
  tasks=$(running)
  [ -n "$tasks" ] || exit 0
  for task in $tasks; do ctr --address "$socket" -n k8s.io tasks kill --signal "SIG$signal" "$task" 2>/dev/null; done
  sleep 1
done
[ -z "$(running)" ] || { echo "containers are still running: $(running)" >&2; exit 1; }
