package system

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type groupTask struct {
	Name      string `arg:"name,required" help:"The group."`
	State     string `arg:"state" choices:"present,absent" default:"present" help:"Whether it must exist."`
	GID       *int   `arg:"gid" help:"Its number."`
	System    bool   `arg:"system" help:"Give a new group a number from the system's range."`
	NonUnique bool   `arg:"non_unique" help:"Allow a gid that another group has."`
	Force     bool   `arg:"force" help:"Remove it even if it is a user's primary group."`
}

type groupResult struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	System bool   `json:"system"`
	GID    *int   `json:"gid,omitempty"`
}

// entryFunction prints the entry for a name or number in passwd, group or shadow, or an empty line.
const entryFunction = `entry() {
	if command -v getent >/dev/null; then getent "$1" "$2" || echo; return; fi
	while IFS=: read -r name secret id rest; do
		if [ "$name" = "$2" ] || [ "$id" = "$2" ]; then printf '%s\n' "$name:$secret:$id:$rest"; return; fi
	done <"/etc/$1"
	echo
} 2>/dev/null
`

func (t *groupTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if err := hostcmd.CheckName("group", t.Name); err != nil {
		return tasks.Plan{}, err
	}
	result := &groupResult{Name: t.Name, State: t.State, System: t.System}
	if err := result.read(ctx, host); err != nil {
		return tasks.Plan{}, err
	}
	var options commandLine
	options.number("-g", t.GID)
	options.flag("-o", t.NonUnique && t.GID != nil)
	var summary string
	switch exists := result.GID != nil; {
	case t.State == "absent" && exists:
		summary, options = "remove", commandLine{"groupdel"}
		options.flag("-f", t.Force)
	case t.State == "present" && !exists:
		summary, options = "create", append(commandLine{"groupadd"}, options...)
		options.flag("-r", t.System)
	case t.State == "present" && t.GID != nil && *t.GID != *result.GID:
		summary, options = fmt.Sprintf("gid %d -> %d", *result.GID, *t.GID), append(commandLine{"groupmod"}, options...)
	default:
		return tasks.Plan{Output: result}, nil
	}
	change := hostcmd.Change("group "+t.Name+": "+summary, hostcmd.AdminOnce(append(options, t.Name)...))
	return tasks.Plan{Output: result, Changes: []tasks.Change{then(change, result.read)}}, nil
}

func (r *groupResult) read(ctx context.Context, host tasks.Host) error {
	output, err := hostcmd.Check(ctx, host.Probe, "looking up the group "+r.Name,
		hostcmd.AdminScript(entryFunction+`entry group "$1"`, r.Name))
	r.GID = nil
	if fields := strings.Split(output, ":"); len(fields) > 2 && fields[0] == r.Name {
		r.GID = parseID(fields[2])
	}
	return err
}

func parseID(text string) *int {
	if id, err := strconv.Atoi(text); err == nil {
		return &id
	}
	return nil
}

// then reads the host again after a change, for the result.
func then(change tasks.Change, read func(context.Context, tasks.Host) error) tasks.Change {
	apply := change.Apply
	change.Apply = func(ctx context.Context, host tasks.Writer) error {
		if err := apply(ctx, host); err != nil {
			return err
		}
		return read(ctx, host)
	}
	return change
}

// commandLine collects the options that apply.
type commandLine []string

func (c *commandLine) flag(option string, set bool) {
	if set {
		*c = append(*c, option)
	}
}

func (c *commandLine) text(option, v string) {
	if v != "" {
		*c = append(*c, option, v)
	}
}

func (c *commandLine) number(option string, n *int) {
	if n != nil {
		*c = append(*c, option, strconv.Itoa(*n))
	}
}
