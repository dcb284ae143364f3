# shellcheck shell=sh
# await-runtime: wait, for up to a minute, while systemd is starting a container runtime.
left=120
while [ $((left -= 1)) -gt 0 ] && systemctl list-jobs --no-legend --no-pager 2>/dev/null |
  grep -qE ' (containerd|crio|cri-docker)\.service +(re)?start'; do
  sleep 0.5
done
