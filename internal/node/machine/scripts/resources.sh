# shellcheck shell=sh
# resources BOUNDARY DIRECTORY...: the memory and process IDs that are left, and a line in each of the last
# three sections for the file system that a directory is on, or would be made on.
boundary=$1
shift
section() { printf '\n%s %s\n' "$boundary" "$1"; }

section memory
grep '^Mem' /proc/meminfo
section pids
cat /proc/sys/kernel/pid_max /proc/loadavg
section writable
for directory; do
  shift
  while [ ! -d "$directory/" ]; do directory=${directory%/*}; done
  set -- "$@" "$directory/"
  if [ -w "$directory/" ]; then echo yes; else echo no; fi
done
section sizes
stat -f -c '%S %b %a %f %c %d' "$@"
section mounts
df -P "$@" | sed '1d; s/.* [0-9-]*%\{0,1\}  *\//\//'
section end
