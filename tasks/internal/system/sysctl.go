package system

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

type sysctlTask struct {
	Name         string `arg:"name,required" alias:"key" help:"The parameter, such as net.ipv4.ip_forward."`
	Value        string `arg:"value" alias:"val" help:"Its value. true and false mean 1 and 0."`
	State        string `arg:"state" choices:"present,absent" default:"present" help:"Whether the file must set it."`
	File         string `arg:"sysctl_file" default:"/etc/sysctl.conf" help:"The file."`
	Reload       bool   `arg:"reload" default:"true" help:"Load the file if it changed, or if the kernel has another value."`
	Set          bool   `arg:"sysctl_set" help:"Set the kernel's value first, so that one it refuses never reaches the file."`
	IgnoreErrors bool   `arg:"ignoreerrors" help:"Don't fail on a parameter that the kernel lacks."`
}

var parameterName = regexp.MustCompile(`^\w[^\s=*]*$`)

func (t *sysctlTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if err := errors.Join(t.check(), hostcmd.Paths(ctx, host, &t.File)); err != nil {
		return tasks.Plan{}, err
	}
	file, err := hostfile.Look(ctx, host, hostfile.Query{Path: t.File, Follow: true, Limit: hostfile.MaxText})
	if err != nil {
		return tasks.Plan{}, err
	}
	before, err := file.Text()
	if err != nil && file.Exists {
		return tasks.Plan{}, err
	}
	live, err := host.Probe(ctx, hostcmd.Args("cat", t.procPath()))
	if err != nil {
		return tasks.Plan{}, err
	}
	stale := t.State == "present" && !sameValue(string(live.Stdout), t.Value) && (live.ExitCode == 0 || !t.IgnoreErrors)
	var changes []tasks.Change
	if stale && t.Set {
		changes = append(changes, hostcmd.Change("set "+t.Name+" to "+t.Value, t.command(setScript)))
	}
	after, differs := t.edit(before)
	if differs {
		write, _, err := hostfile.Writer{MakeParents: true}.Edit(file, after)
		if err != nil {
			return tasks.Plan{}, err
		}
		changes = append(changes, write...)
	}
	if t.Reload && (differs || stale) {
		changes = append(changes, hostcmd.Change("load "+t.File, t.command(reloadScript)))
	}
	return tasks.Plan{Changes: changes}, nil
}

func (t *sysctlTask) check() error {
	t.Name, t.Value = strings.TrimSpace(t.Name), strings.TrimSpace(t.Value)
	if on, err := args.Bool(t.Value); err == nil {
		t.Value = map[bool]string{true: "1", false: "0"}[on]
	}
	switch {
	case !parameterName.MatchString(t.Name) || strings.Contains(t.procPath(), ".."):
		return fmt.Errorf("%q can't be the name of a kernel parameter", t.Name)
	case t.State == "present" && t.Value == "":
		return errors.New("value is required with state=present")
	case strings.ContainsAny(t.Value, "\r\n"):
		return errors.New("value must be a single line")
	case t.State == "absent":
		t.Value = ""
	}
	return nil
}

// procPath follows sysctl(8): in a name written with dots, a slash stands for a dot.
func (t *sysctlTask) procPath() string {
	if i := strings.IndexAny(t.Name, "./"); i >= 0 && t.Name[i] == '/' {
		return "/proc/sys/" + t.Name
	}
	return "/proc/sys/" + strings.NewReplacer(".", "/", "/", ".").Replace(t.Name)
}

// In these scripts $1 is the file in /proc, $2 the value, $3 sysctl_file, and $4 is -e to ignore errors.
const (
	setScript = `[ -e "$1" ] || { echo "the kernel has no such parameter" >&2; exit 1; }
printf '%s\n' "$2" | cat >"$1"`
	reloadScript = `if command -v sysctl >/dev/null; then exec sysctl -q $4 -p "$3"; fi
[ -n "$2" ] && { [ -e "$1" ] || [ -z "$4" ]; } || exit 0
` + setScript
)

func (t *sysctlTask) command(script string) tasks.Command {
	return hostcmd.AdminScript(script, t.procPath(), t.Value, t.File, map[bool]string{true: "-e"}[t.IgnoreErrors])
}

func sameValue(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }

// edit returns the file as Ansible writes it, with no spaces around any equals sign, and whether
// the parameter's value in it differs.
func (t *sysctlTask) edit(text string) (edited string, differs bool) {
	var out strings.Builder
	last, found := "", false
	for _, line := range hostcmd.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(line)
		key, v, ok := strings.Cut(line, "=")
		switch key, v = strings.TrimSpace(key), strings.TrimSpace(v); {
		case !ok || line[0] == '#' || line[0] == ';':
			out.WriteString(line + "\n")
		case key != t.Name:
			out.WriteString(key + "=" + v + "\n")
		default:
			if !found && t.State == "present" {
				out.WriteString(key + "=" + t.Value + "\n")
			}
			last, found = v, true
		}
	}
	if t.State == "absent" {
		return out.String(), found
	}
	if !found {
		out.WriteString(t.Name + "=" + t.Value + "\n")
	}
	return out.String(), !sameValue(last, t.Value)
}
