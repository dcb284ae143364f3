# shellcheck shell=sh
# start LAST_HEARTBEAT: enable and restart the kubelet; print when, and its state.
set -e
# A reload costs more than all the rest. systemd reads a unit that nothing has used when first asked
# about it, so a new node can do without, if systemd's own answer shows the unit to be current.
current() {
  unit=$(systemctl show kubelet -p ActiveState,UnitFileState,NeedDaemonReload,DropInPaths) || return
  for sign in ActiveState=inactive UnitFileState=enabled NeedDaemonReload=no \
    /etc/systemd/system/kubelet.service.d/20-installer.conf; do
    case $unit in *"$sign"*) ;; *) return 1 ;; esac
  done
}
systemctl enable --quiet --no-reload kubelet 2>/dev/null || true # a unit with no [Install] can't be
if [ "$1" != 0 ] || ! current; then
  systemctl daemon-reload
  systemctl reset-failed kubelet 2>/dev/null || true
fi
# Heartbeats are in whole seconds, and the new kubelet's first must differ from the old one's last.
[ "$1" = 0 ] || [ "$(date +%s)" -gt "$1" ] || sleep 1
started=$(date +%s)
systemctl restart kubelet || true # the state below says more than its message
echo "Started=$started"
systemctl show kubelet -p "${UNIT_PROPERTIES:?}"
