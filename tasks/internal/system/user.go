package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type userTask struct {
	Name           string   `arg:"name,required" alias:"user" help:"The user."`
	State          string   `arg:"state" choices:"present,absent" default:"present" help:"Whether it must exist."`
	UID            *int     `arg:"uid" help:"Its number."`
	NonUnique      bool     `arg:"non_unique" help:"Allow a uid that another user has."`
	Group          string   `arg:"group" help:"Its primary group."`
	Groups         []string `arg:"groups" help:"Its other groups. It leaves the rest, unless append is true."`
	Append         bool     `arg:"append" help:"Only add it to groups."`
	Comment        *string  `arg:"comment" help:"Its description."`
	Shell          string   `arg:"shell" help:"Its login shell."`
	Home           string   `arg:"home" help:"Its home directory."`
	CreateHome     bool     `arg:"create_home" alias:"createhome" default:"true" help:"Create the home directory if it is missing."`
	MoveHome       bool     `arg:"move_home" help:"Move the old home directory to the new."`
	Skeleton       string   `arg:"skeleton" help:"The directory to fill a new home from."`
	System         bool     `arg:"system" help:"Give a new user a number from the system's range."`
	Password       *string  `arg:"password,secret" help:"The password's hash."`
	UpdatePassword string   `arg:"update_password" choices:"always,on_create" default:"always" help:"When to set the password."`
	PasswordLock   *bool    `arg:"password_lock" help:"Whether the password is locked."`
	Expires        *float64 `arg:"expires" help:"When the account expires, in seconds since 1970. Negative means never."`
	Remove         bool     `arg:"remove" help:"With state=absent, remove the home directory too."`
	Force          bool     `arg:"force" help:"With state=absent, remove a user who is logged in."`
}

type userResult struct {
	Name       string `json:"name"`
	State      string `json:"state"`
	System     bool   `json:"system"`
	CreateHome bool   `json:"create_home"`
	Groups     string `json:"groups,omitempty"`
	*userEntry
}

type userEntry struct {
	UID     int    `json:"uid"`
	Group   int    `json:"group"`
	Comment string `json:"comment"`
	Home    string `json:"home"`
	Shell   string `json:"shell"`
}

func (r *userResult) describe(a account) {
	if r.userEntry = nil; a.exists {
		r.userEntry = &userEntry{a.uid, a.gid, a.comment, a.home, a.shell}
	}
}

func (t *userTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if err := errors.Join(t.check(), hostcmd.Paths(ctx, host, &t.Home, &t.Skeleton)); err != nil {
		return tasks.Plan{}, err
	}
	have, err := readAccount(ctx, host, t.Name, t.Home, append([]string{cmp.Or(t.Group, t.Name)}, t.Groups...))
	if err != nil {
		return tasks.Plan{}, err
	}
	result := &userResult{
		Name: t.Name, State: t.State, System: t.System, CreateHome: t.CreateHome, Groups: strings.Join(t.Groups, ","),
	}
	result.describe(have)
	plan := tasks.Plan{Output: result}
	switch {
	case t.State == "absent" && have.exists:
		line := commandLine{"userdel"}
		line.flag("-f", t.Force)
		line.flag("-r", t.Remove)
		plan.Changes = []tasks.Change{t.change("remove", line)}
	case t.State == "present" && !have.exists:
		have.hash = "!"
		plan.Changes = append([]tasks.Change{t.create(have)}, t.setPassword(have)...)
	case t.State == "present":
		if !have.hasShadow && (t.Password != nil || t.PasswordLock != nil || t.Expires != nil) {
			return plan, errors.New("the user's shadow entry can't be read; use become")
		}
		plan.Changes = append(t.modify(have), t.setPassword(have)...)
	}
	if last := len(plan.Changes) - 1; last >= 0 {
		plan.Changes[last] = then(plan.Changes[last], func(ctx context.Context, host tasks.Host) error {
			now, err := readAccount(ctx, host, t.Name, "", nil)
			result.describe(now)
			return err
		})
	}
	hash := t.Password
	if hash != nil && len(*hash) != 13 && strings.Trim(*hash, "!*") != "" &&
		!strings.HasPrefix(strings.TrimLeft(*hash, "!"), "$") {
		plan.Warnings = []string{"the password does not look like a hash, so nobody can log in with it"}
	}
	return plan, nil
}

func (t *userTask) check() error {
	if t.Password != nil && strings.ContainsAny(*t.Password, ":\r\n") {
		return errors.New("the password must be a hash, with no colon or line end")
	}
	for i, group := range t.Groups {
		t.Groups[i] = strings.TrimSpace(group)
	}
	t.Groups = slices.DeleteFunc(t.Groups, func(group string) bool { return group == "" })
	errs := []error{hostcmd.CheckName("user", t.Name)}
	for _, group := range append([]string{cmp.Or(t.Group, "root")}, t.Groups...) {
		errs = append(errs, hostcmd.CheckName("group", group))
	}
	return errors.Join(errs...)
}

func (t *userTask) change(summary string, line commandLine) tasks.Change {
	return hostcmd.Change("user "+t.Name+": "+summary, hostcmd.AdminOnce(append(line, t.Name)...))
}

// expiry returns the day as the shadow file and as useradd write it. Both are empty for never.
func (t *userTask) expiry() (days, date string) {
	if t.Expires == nil || *t.Expires < 0 {
		return "", ""
	}
	seconds := int64(*t.Expires)
	return strconv.FormatInt(seconds/86400, 10), time.Unix(seconds, 0).UTC().Format(time.DateOnly)
}

func (t *userTask) create(have account) tasks.Change {
	line := commandLine{"useradd"}
	line.number("-u", t.UID)
	line.flag("-o", t.NonUnique && t.UID != nil)
	line.text("-g", t.Group)
	_, groupTaken := have.groups[t.Name]
	line.flag("-N", t.Group == "" && groupTaken)
	line.text("-G", strings.Join(t.Groups, ","))
	if t.Comment != nil {
		line.text("-c", *t.Comment)
	}
	line.text("-d", t.Home)
	line.text("-s", t.Shell)
	_, date := t.expiry()
	line.text("-e", date)
	line.flag("-r", t.System)
	line.flag("-M", !t.CreateHome)
	if t.CreateHome {
		line.flag("-m", true)
		line.text("-k", t.Skeleton)
	}
	return t.change("create", line)
}

// homeScript gives user $1 the home $2, filled from $3.
const homeScript = `set -e
mkdir -p -- "$2"
[ ! -d "$3" ] || cp -RP -- "$3/." "$2"
chown -R -- "$1:$(id -g "$1")" "$2"
mode=$(sed -n 's/^HOME_MODE[[:space:]]*//p' /etc/login.defs 2>/dev/null) || true
mask=$(sed -n 's/^UMASK[[:space:]]*\([0-7]*\).*/\1/p' /etc/login.defs 2>/dev/null | tail -n 1)
[ -n "$mode" ] || [ -z "$mask" ] || mode=$(printf %o $((0777 & ~0$mask)))
[ -z "$mode" ] || chmod "$mode" "$2"`

func (t *userTask) modify(have account) []tasks.Change {
	line, changed := commandLine{"usermod"}, []string{}
	set := func(differs bool, what string, options ...string) {
		if differs {
			line, changed = append(line, options...), append(changed, what)
		}
	}
	if t.UID != nil {
		set(*t.UID != have.uid, "uid", "-u", strconv.Itoa(*t.UID))
		line.flag("-o", t.NonUnique && *t.UID != have.uid)
	}
	if t.Comment != nil {
		set(*t.Comment != have.comment, "comment", "-c", *t.Comment)
	}
	days, date := t.expiry()
	moving := t.Home != "" && t.Home != have.home
	set(t.Group != "" && have.groups[t.Group].gid != strconv.Itoa(have.gid), "group", "-g", t.Group)
	set(t.groupsDiffer(have), "groups", "-G", strings.Join(t.Groups, ","))
	line.flag("-a", t.Append && t.groupsDiffer(have))
	set(t.Shell != "" && t.Shell != have.shell, "shell", "-s", t.Shell)
	set(t.Expires != nil && days != have.expiry, "expiry", "-e", date)
	set(moving, "home", "-d", t.Home)
	line.flag("-m", moving && t.MoveHome)
	var changes []tasks.Change
	if len(changed) > 0 {
		changes = append(changes, t.change("set "+strings.Join(changed, ", "), line))
	}
	if home := cmp.Or(t.Home, have.home); t.CreateHome && !have.hasHome && home != "" && home != "/dev/null" {
		command := hostcmd.AdminScript(`[ ! -e "$2" ] || exit 0; `+homeScript,
			t.Name, home, cmp.Or(t.Skeleton, "/etc/skel"))
		changes = append(changes, hostcmd.Change(fmt.Sprintf("user %s: create %s", t.Name, home), command))
	}
	return changes
}

func (t *userTask) groupsDiffer(have account) bool {
	var wanted []string
	for _, group := range t.Groups {
		wanted = append(wanted, cmp.Or(have.groups[group].name, group))
	}
	lacks := func(list []string) func(string) bool {
		return func(name string) bool { return !slices.Contains(list, name) }
	}
	return slices.ContainsFunc(wanted, lacks(have.memberships)) ||
		t.Groups != nil && !t.Append && slices.ContainsFunc(have.memberships, lacks(wanted))
}

// setPassword sends the hash on standard input. usermod -p would show it to every user of the host.
func (t *userTask) setPassword(have account) []tasks.Change {
	hash := have.hash
	setting := t.Password != nil && (!have.exists || t.UpdatePassword == "always")
	if setting && (!have.exists || strings.TrimLeft(*t.Password, "!") != strings.TrimLeft(hash, "!")) {
		hash = *t.Password
	}
	switch unlocked := strings.TrimLeft(hash, "!"); {
	case t.PasswordLock == nil:
	case *t.PasswordLock && hash == unlocked:
		hash = "!" + hash
	case !*t.PasswordLock && unlocked != "": // unlocking an empty hash would let anyone in
		hash = unlocked
	}
	if hash == have.hash {
		return nil
	}
	command := hostcmd.Admin("chpasswd", "-e")
	command.Stdin = []byte(t.Name + ":" + hash + "\n")
	return []tasks.Change{hostcmd.Change("user "+t.Name+": set password", command)}
}
