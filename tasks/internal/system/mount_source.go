package system

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

// liveScript describes what is mounted at $2. It prints same=yes or same=no where it can tell whether that
// is the source $1, which a bind mount, a disk and an image may all have under another name.
const liveScript = `point=$(readlink -f -- "$2" | sed 's/\\/\\134/g; s/ /\\040/g; s/\t/\\011/g')
while read -r _ _ device _ at rest; do
	[ "$at" != "$point" ] || number=$device about=${rest#* - }
done </proc/self/mountinfo
type=${about%% *} about=${about#* }
source=${about%% *} wanted=$1
printf 'type=%s\nsource=%s\n' "$type" "$source"
case $type in tmpfs | ramfs) [ -z "$(ls -A -- "$2" 2>&1)" ] || echo volatile=yes ;; autofs) exit ;; esac
case $1 in UUID=* | LABEL=* | PARTUUID=* | PARTLABEL=*) wanted=$(findfs "$1" 2>/dev/null) ;; esac
answer() { if "$@"; then echo same=yes; else echo same=no; fi; }
image=/sys/dev/block/$number/loop/backing_file
if [ "$3" = true ]; then
	answer [ "$1" -ef "$2" ]
elif [ -b "$wanted" ] && [ "${number%:*}" != 0 ]; then
	answer [ "$(stat -L -c %t:%T -- "$wanted")" = "$(printf %x:%x "${number%:*}" "${number#*:}")" ]
elif [ -f "$wanted" ] && [ -f "$image" ]; then
	answer [ "$wanted" -ef "$(cat "$image")" ]
elif [ -b "$wanted" ] && [ "$wanted" -ef "$source" ]; then
	echo same=yes
fi`

// liveMount is what is mounted at a path.
type liveMount struct {
	fstype, src string
	// same is "yes" or "no" if the host can tell whether this is the wanted source.
	same string
	// volatile says that it has files which are only in memory.
	volatile bool
}

func (e fstabEntry) binds() bool {
	options := strings.Split(e.opts, ",")
	return slices.Contains(options, "bind") || slices.Contains(options, "rbind")
}

// needsSwap decides whether the mount must make way for the wanted source. old is what fstab had.
func needsSwap(live liveMount, old, want fstabEntry) (bool, error) {
	listed := old != fstabEntry{}
	moved := listed && (old.src != want.src || old.binds() != want.binds())
	inMemory := live.fstype == "tmpfs" || live.fstype == "ramfs"
	other := live.same == "no"
	switch {
	case old.binds() && !want.binds():
		other = true
	case live.same != "":
	case inMemory: // its source is only a label
		other = live.fstype != want.fstype
	default:
		other = moved && live.src != want.src && live.fstype != "autofs"
	}
	var reason string
	switch {
	case !other:
		return false, nil
	case moved && old.binds(): // its files stay where they are
	case live.volatile:
		reason = "its files would be lost"
	case !listed || !moved && !old.binds() && old.fstype == want.fstype:
		reason = "fstab does not account for that"
	}
	if reason != "" {
		return false, fmt.Errorf("%s is mounted from %s (%s), not %s, and %s; to replace it, first use state=unmounted",
			want.path, live.src, live.fstype, want.src, reason)
	}
	return true, nil
}

// swapScript takes the wanted source, path, type and options, then the old source, type and options.
// As in Ansible, a bind mount that is in use ($8) is covered by the new one.
const swapScript = `unmounted=true
! "$8" || [ -e "$1" ] || { printf '%s does not exist\n' "$1" >&2; exit 1; }
umount -- "$2" || { "$8" && unmounted=false; } || exit
mount -t "$3" -o "$4" -- "$1" "$2" && exit
! "$unmounted" || mount -t "$6" -o "$7" -- "$5" "$2"
exit 1`

// planSource plans to put the wanted source in the place of another. A remount would keep the other.
func (t *mountTask) planSource(ctx context.Context, host tasks.Host, old fstabEntry) ([]tasks.Change, error) {
	want := t.entry()
	probe := hostcmd.AdminScript(liveScript, t.Src, t.Path, fmt.Sprint(want.binds()))
	output, err := hostcmd.Check(ctx, host.Probe, "looking at the mount "+t.Path, probe)
	if err != nil {
		return nil, err
	}
	found := hostcmd.Assignments(output)
	live := liveMount{found["type"], unescapeField(found["source"]), found["same"], found["volatile"] != ""}
	if swap, err := needsSwap(live, old, want); !swap {
		return nil, err
	}
	cover := fmt.Sprint(old.binds() && want.binds())
	command := hostcmd.AdminScript(swapScript, t.Src, t.Path, t.FSType, t.Opts, old.src, old.fstype, old.opts, cover)
	command.Repeatable = false
	return []tasks.Change{hostcmd.Change("unmount "+t.Path+" and mount its new source", command)}, nil
}
