package system

import (
	"fmt"
	"strings"
	"testing"
)

func TestNeedsSwap(t *testing.T) {
	for _, c := range []struct {
		name      string
		live      liveMount
		old, want string
		verdict   string
	}{
		{"another disk", liveMount{same: "no"}, "/dev/a /m xfs", "/dev/b /m xfs", "true"},
		{"the disk by another name", liveMount{same: "yes"}, "/dev/a /m xfs", "UUID=1 /m auto", "false"},
		{"mounted by hand", liveMount{same: "no"}, "", "/dev/b /m xfs", "does not account"},
		{"a stand-in disk", liveMount{same: "no"}, "/dev/b /m xfs", "/dev/b /m xfs", "does not account"},
		{"another export", liveMount{fstype: "nfs4", src: "a:/"}, "a:/ /m nfs", "b:/ /m nfs", "true"},
		{"an export that has moved", liveMount{fstype: "nfs4", src: "b:/"}, "a:/ /m nfs", "b:/ /m nfs", "false"},
		{"an export shown otherwise", liveMount{fstype: "nfs4", src: "a:/x"}, "a:/x/ /m nfs", "a:/x/ /m nfs", "false"},
		{"a new label", liveMount{fstype: "tmpfs", volatile: true}, "a /m tmpfs", "b /m tmpfs", "false"},
		{
			"files in memory", liveMount{fstype: "tmpfs", same: "no", volatile: true},
			"a /m tmpfs", "/dev/b /m xfs", "lost",
		},
		{"none in memory", liveMount{fstype: "tmpfs"}, "a /m tmpfs", "a /m ramfs", "true"},
		{"a bind out of memory", liveMount{same: "no", volatile: true}, "/a /m none bind", "/b /m none bind", "true"},
		{"a bind behind its entry", liveMount{same: "no"}, "/b /m none bind", "/b /m none bind", "true"},
	} {
		old, _ := parseFstabLine(c.old)
		want, _ := parseFstabLine(c.want)
		swap, err := needsSwap(c.live, old, want)
		got := fmt.Sprint(swap)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.verdict) {
			t.Errorf("%s: got %s, want %s", c.name, got, c.verdict)
		}
	}
}
