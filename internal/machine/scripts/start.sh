# shellcheck shell=sh
# start LAST_HEARTBEAT: enable and restart the kubelet; print when, and its state.
set -e
systemctl enable --quiet --no-reload kubelet 2>/dev/null || true # a unit with no [Install] can't be
systemctl daemon-reload
# Heartbeats are in whole seconds, and the new kubelet's first must differ from the old one's last.
[ "$(date +%s)" -gt "$1" ] || sleep 1
echo "Started=$(date +%s)"
systemctl reset-failed kubelet 2>/dev/null || true
systemctl restart kubelet || true # the state below says more than its message
systemctl show kubelet -p LoadState,ActiveState,SubState,InvocationID,ExecMainStatus
