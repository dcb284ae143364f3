# shellcheck shell=sh
# addressing BOUNDARY NAME: what a kubelet picks its Node's address from.
boundary=$1 name=$2
section() { printf '\n%s %s\n' "$boundary" "$1"; }

if command -v ip >/dev/null && command -v getent >/dev/null; then
  section addresses
  ip -o addr show
  section named
  timeout 10 getent ahosts "$name"
  section routes4
  cat /proc/net/route
  section routes6
  cat /proc/net/ipv6_route 2>/dev/null
fi
section end
