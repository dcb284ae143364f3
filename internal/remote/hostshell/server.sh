# shellcheck shell=sh disable=SC2154
# The host's side of a session. The controller sets _key, _nl, _tick, _patience and _terminal first.
#
# Three processes stay: the server reads one request a line and starts each as a background job, so
# that it can still hear a cancel; the ticker tells the time; the warden enforces deadlines and
# notices a controller that has gone silent.
#
# Descriptors: 3 and 4 are the channel's output and error streams, 5 its input, 6 leads to the
# warden, and 9 is the host lock. A command gets none of them. Names start with "_" to stay clear of
# the environment. Data passes only through builtins, which keeps it out of every argv.

# _mark KIND STATUS writes the current request's marker to both streams.
_mark() {
  printf '%s%s%03d' "$_id" "$1" "$2" >&2
  printf '%s%s%03d' "$_id" "$1" "$2"
}

# _job TICKS COMMAND... runs one of the functions below, for at most TICKS unless that is 0.
_job() {
  [ -z "$_pid" ] || wait "$_pid"
  echo "begin $1" >&6
  shift
  {
    "$@"
    _status=$?
    echo over >&6
    _mark E "$_status"
  } </dev/null 2>&4 &
  _pid=$!
  echo "pid $_pid" >&6
}

# _halt ends the current job.
_halt() {
  [ -z "$_pid" ] || _stop "$_pid"
  _pid=
  echo over >&6
  _discard
  _mark H 0 2>&4
}

# _parents prints "PID:PARENT" for every process.
_parents() {
  if [ -n "$_linux" ]; then
    grep -s '^PPid:' /proc/[0-9]*/status | tr -cd '0-9\t\n' | tr '\t' :
  else
    ps -A -o pid= -o ppid= | awk '{ print $1 ":" $2 }'
  fi
}

# _running PID... succeeds if one of them is more than a zombie.
_running() {
  for _p; do
    if [ -n "$_linux" ]; then
      read -r _about <"/proc/$_p/stat" || continue
      case ${_about##*) } in Z*) ;; *) return 0 ;; esac
    elif kill -0 "$_p"; then
      return 0
    fi
  done
  return 1
}

# _signal NAME signals the processes in _tree, and the groups that they lead.
_signal() {
  for _p in $_tree; do
    kill "-$1" "-$_p" || kill "-$1" "$_p"
  done
}

# _settle waits about a second for the processes in _tree to end.
_settle() {
  for _pause in 0.01 0.02 0.05 0.1 0.2 0.3 0.4; do
    # shellcheck disable=SC2086
    _running $_tree || return 0
    sleep "$_pause"
  done
}

# _stop PID ends a process and its descendants. Each is frozen when found, so that none forks unseen.
_stop() {
  kill -STOP "$1" || return 0
  _tree=" $1 " _grew=1
  while [ -n "$_grew" ]; do
    _grew=
    for _pair in $(_parents); do
      case $_tree in
      *" ${_pair%:*} "*) ;;
      *" ${_pair#*:} "*) kill -STOP "${_pair%:*}" && _tree="$_tree${_pair%:*} " _grew=1 ;;
      esac
    done
  done
  _signal TERM
  _signal CONT
  _settle
  _signal KILL
  _settle
}

# _relay copies a command's output to the channel, and reads on when that is gone, so a lost connection
# does not break a command off halfway. tee won't do: releases of uutils' hold output back, or end early.
_relay() {
  export LC_ALL=C
  exec 2>/dev/null 3>&- 4>&- 6>&- 9<&-
  cat || exec cat >/dev/null
}

# _launch PROGRAM ARG... becomes a command, in a session of its own, with the environment of _env.
_launch() {
  exec 2>&7 3>&- 4>&- 6>&- 7>&- 9<&-
  trap - HUP PIPE INT QUIT
  _env
  command -v -- "$1" >/dev/null || {
    printf '%s: command not found\n' "$1" >&2
    exit 127
  }
  exec ${_setsid:+"$_setsid"} "$@"
}

# _supervise DIR PROGRAM ARG... waits for a command. It holds the lock for as long as that runs.
_supervise() {
  exec 7>&2 2>/dev/null
  if [ -n "$1" ] && ! cd "$1"; then
    _status=999
  else
    shift
    if [ "$_parts" = 0 ]; then (_launch "$@"); else _data | _launch "$@"; fi
    _status=$?
  fi
  echo ran >&6
  _mark X "$_status" 2>&7
}

_command() {
  { _supervise "$@" | _relay >&3; } 2>&1 | _relay >&4
}

# _direct is _command without the relays or a session, for a command that needs neither. A terminal
# does need them: programs that see one start pagers and print colours.
_direct() {
  [ -z "$_terminal" ] || {
    _command "$@"
    return
  }
  _setsid=''
  _supervise "$@"
  exec 2>&7
}

# _data prints the request's payload, which came as printf formats in _part0, _part1 and so on.
_data() {
  _n=0
  while [ "$_n" -lt "$_parts" ]; do
    eval "printf \"\$_part$_n\"" || return
    _n=$((_n + 1))
  done
}

_read() {
  if [ -p "$1" ]; then
    echo 'it is a named pipe' >&2
    return 1
  fi
  LC_ALL=C cat -- "$1"
}

# _discard has nothing to remove until commit.sh has come.
_discard() { :; }

# _stat PATH... prints a record for each path that exists, and one more for each link.
_stat() {
  if [ -n "$_linux" ]; then
    LC_ALL=C stat -c "%f/%s/%u/%g/%Y/%y/%U/%G/%n$_key" -- "$@"
  else
    LC_ALL=C stat -f "%Xp/%z/%u/%g/%m/%Fm/%Su/%Sg/%N$_key" -- "$@"
  fi
  for _path; do
    [ -L "$_path" ] || continue
    printf 'link/%s\000' "$_path"
    readlink -- "$_path"
    echo "$_key"
  done
}

# _open_lock DIR opens the directory to lock, once: to open it again would let go of the lock.
_open_lock() {
  [ -n "$_lockable" ] || { command exec 9<"$1"; } 2>&4 && _lockable=1
}

_serve() {
  exec 6>&1 1>&3 5<&-
  _pid='' _temp='' _lockable=''
  while IFS='' LC_ALL=C read -r _line && echo beat >&6; do
    # Only a line with the key is a request, so stray file content can never run.
    case $_line in
    "_k=$_key "*) eval "$_line" ;;
    ?*) break ;;
    esac
  done
  _discard
  echo gone >&6
}

_ticker() {
  trap 'kill $!; exit' TERM
  while :; do
    sleep "$_tick" >/dev/null &
    wait $!
    echo tick || exit
  done
}

# _warden outlives the server for as long as a job runs, and no longer.
_warden() {
  _state=over _pid='' _left=0 _silent=0 _gone=''
  while read -r _event _value; do
    case $_event in
    server) _server=$_value ;;
    ticker) _clock=$_value ;;
    beat) _silent=0 ;;
    begin) _state=running _left=$_value _pid='' ;;
    pid) _pid=$_value ;;
    ran | over) _state=$_event ;;
    gone) _gone=1 ;;
    tick)
      _silent=$((_silent + 1)) _left=$((_left - 1))
      if [ "$_state" = running ] && [ "$_left" = 0 ]; then
        _stop "$_pid"
        _state=over
      fi
      if [ -z "$_gone" ] && [ "$_silent" -gt "$_patience" ]; then
        kill -KILL "$_server"
        _gone=1
      fi
      [ -z "$_gone" ] || _running "$_pid" || _state=over
      ;;
    esac
    [ -z "$_gone" ] || [ "$_state" = running ] || break
  done
  [ "$_state" != ran ] || _stop "$_pid"
  kill "$_clock"
}

# _frame carries the error stream over a terminal, which has only one. Each frame is one write.
_frame() {
  while _chunk=$(dd bs=690 count=1 2>/dev/null | base64) && [ -n "$_chunk" ]; do
    # shellcheck disable=SC2086
    echo "~$_key" $_chunk
  done
}

_main() {
  exec 4>&2 2>/dev/null
  {
    _serve <&5 &
    echo "server $!"
    _ticker 3>&- 4>&- 5<&- &
    echo "ticker $!"
  } | _warden >/dev/null 3>&- 4>&- 5<&-
}

_linux='' _setsid=''
[ ! -e /proc/self/stat ] || _linux=1
for _dir in /usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin; do
  case :$PATH: in *:$_dir:*) ;; *) PATH=${PATH:+$PATH:}$_dir ;; esac
  [ ! -x "$_dir/setsid" ] || _setsid=$_dir/setsid
done
export PATH
trap '' HUP PIPE
exec 3>&1 5<&0
if [ -n "$_terminal" ]; then
  stty raw -echo -iexten
  _main 2>&1 | _frame
else
  _main
fi
