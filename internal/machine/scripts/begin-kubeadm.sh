# shellcheck shell=sh
# begin-kubeadm WORK_DIR PKI_DIR: make the work directory, in one step with its list of the keys and
# certificates that were there before, which an undo must spare.
set -e
[ ! -d "$1" ] || exit 0
mkdir -p "${1%/*}"
rm -rf "$1.new"
mkdir -m 700 "$1.new"
if [ -d "$2" ]; then find "$2/" ! -type d | sed 's|//*|/|g'; fi >"$1.new/kept"
sync "$1.new/kept" 2>/dev/null || sync
mv "$1.new" "$1"
