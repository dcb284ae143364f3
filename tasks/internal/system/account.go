package system

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

// account is what a host knows of a user.
type account struct {
	exists, hasHome      bool
	uid, gid             int
	comment, home, shell string
	// hash and expiry are from the shadow file, if hasShadow.
	hasShadow    bool
	hash, expiry string
	// memberships are the groups that list the user.
	memberships []string
	// groups holds those that were asked for and exist, by the name or number that was given.
	groups map[string]groupEntry
}

type groupEntry struct{ name, gid string }

// accountScript prints the passwd and shadow entries, whether the home exists, each group asked
// for, and then the groups that may list the user.
const accountScript = entryFunction + `user=$1 home=$2; shift 2
line=$(entry passwd "$user"); printf '%s\n' "$line"
entry shadow "$user"
line=${line%:*}; [ -d "${home:-${line##*:}}" ] && echo yes || echo no
for group; do entry group "$group"; done
{ getent group 2>/dev/null || cat /etc/group; } | grep -F -- "$user"
exit 0`

func readAccount(ctx context.Context, host tasks.Host, name, home string, groups []string) (account, error) {
	command := hostcmd.AdminScript(accountScript, append([]string{name, home}, groups...)...)
	output, err := hostcmd.Check(ctx, host.Probe, "looking up the user "+name, command)
	if err != nil {
		return account{}, err
	}
	var entries [][]string
	for _, line := range hostcmd.Lines(output) {
		entries = append(entries, strings.Split(line, ":"))
	}
	if len(entries) < 3+len(groups) {
		return account{}, errors.New("looking up the user " + name + ": the host's answer is incomplete")
	}
	a := account{hasHome: entries[2][0] == "yes", groups: map[string]groupEntry{}}
	passwd := entries[0]
	if len(passwd) == 7 && passwd[0] == name && parseID(passwd[2]) != nil && parseID(passwd[3]) != nil {
		a.exists, a.uid, a.gid = true, *parseID(passwd[2]), *parseID(passwd[3])
		a.comment, a.home, a.shell = passwd[4], passwd[5], passwd[6]
	}
	if shadow := entries[1]; len(shadow) > 7 {
		a.hasShadow, a.hash, a.expiry = true, shadow[1], shadow[7]
	}
	for i, entry := range entries[3:] {
		switch {
		case len(entry) != 4:
		case i < len(groups):
			a.groups[groups[i]] = groupEntry{entry[0], entry[2]}
		case slices.Contains(strings.Split(entry[3], ","), name):
			a.memberships = append(a.memberships, entry[0])
		}
	}
	return a, nil
}
