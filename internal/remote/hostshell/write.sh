# shellcheck shell=sh disable=SC2154
# The part of server.sh that writes files. It comes with a session's first write, after commit.sh.

# _create TARGET DIR PREFIX PARENTS UMASK makes the file _temp, holding the payload.
_create() {
  export LC_ALL=C
  if [ -d "$1" ]; then
    _fail 'Is a directory' || return
  elif [ -e "$1" ] && [ ! -f "$1" ] && [ ! -L "$1" ]; then
    _fail 'it is not a regular file' || return
  elif [ -n "$4" ] && [ ! -d "$2" ]; then
    umask 022
    mkdir -p -- "$2" || return
  fi
  # A power cut leaves a file behind. Its name tells whether its session is still alive.
  for _old in "$3".*; do
    [ -e "$_old" ] || continue
    _p=${_old%.*}
    _running "${_p##*.}" 2>/dev/null || rm -rf -- "$_old" 2>/dev/null
  done
  umask "$5"
  set -C
  # cat says why it is no directory.
  [ -d "$2" ] || cat -- "$2/" >/dev/null || return
  _data >"$_temp" 2>/dev/null || {
    # Some shells don't say why printf failed.
    [ ! -f "$_temp" ] || _data 2>/dev/null | cat >>"$_temp"
    return 1
  }
}

# _append SIZE adds the next SIZE bytes of the channel to _temp. They are consumed whatever happens.
_append() {
  {
    head -c "$1" | { LC_ALL=C cat >>"$_temp" || ! cat >/dev/null; }
    _mark E $?
  } 2>&4 9<&-
}

# _or_discard COMMAND... removes _temp if the command fails.
_or_discard() {
  "$@" || ! _discard
}

# _write takes the arguments of _create, then those of _commit.
_write() {
  _create "$@" && shift 5 && _commit "$@"
}
