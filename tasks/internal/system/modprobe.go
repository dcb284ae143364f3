package system

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

type modprobeTask struct {
	Name       string `arg:"name,required" help:"The kernel module."`
	State      string `arg:"state" choices:"present,absent" default:"present" help:"Whether it must be loaded. One that is built in counts as loaded."`
	Params     string `arg:"params" help:"Its parameters, used when it is loaded."`
	Persistent string `arg:"persistent" choices:"disabled,present,absent" default:"disabled" help:"Whether /etc/modules-load.d and /etc/modprobe.d must load it at boot."`
}

var moduleName = regexp.MustCompile(`^\w[\w.-]*$`)

// loadedScript takes the name as the kernel spells it, and as a pattern. It prints "loaded" if so.
const loadedScript = `if { lsmod || cat /proc/modules; } 2>/dev/null | grep -q "^$1 " ||
	grep -qs "/$2\.ko\$" "/lib/modules/$(uname -r)/modules.builtin"; then echo loaded; fi`

func (t *modprobeTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	params, err := hostcmd.Split(t.Params)
	switch {
	case !moduleName.MatchString(t.Name):
		return tasks.Plan{}, fmt.Errorf("%q can't be the name of a kernel module", t.Name)
	case err != nil:
		return tasks.Plan{}, fmt.Errorf("params: %w", err)
	case strings.ContainsAny(t.Params, "\r\n"):
		return tasks.Plan{}, errors.New("params must be a single line")
	}
	probe := hostcmd.AdminScript(loadedScript, strings.ReplaceAll(t.Name, "-", "_"), t.pattern())
	loaded, err := hostcmd.Check(ctx, host.Probe, "listing kernel modules", probe)
	if err != nil {
		return tasks.Plan{}, err
	}
	plan := tasks.Plan{Output: map[string]string{"name": t.Name, "state": t.State, "params": t.Params}}
	if t.State == "present" && loaded == "" {
		plan.Changes = append(plan.Changes,
			hostcmd.Change("load "+t.Name, hostcmd.Admin(append([]string{"modprobe", "--", t.Name}, params...)...)))
	} else if t.State == "absent" && loaded != "" {
		plan.Changes = append(plan.Changes, hostcmd.Change("unload "+t.Name, hostcmd.Admin("modprobe", "-r", t.Name)))
	}
	if t.Persistent == "disabled" {
		return plan, nil
	}
	var options []string
	for _, param := range params {
		if key, v, _ := strings.Cut(param, "="); strings.Contains(v, " ") {
			param = key + `="` + v + `"`
		}
		options = append(options, "options "+t.Name+" "+param)
	}
	load, loadErr := t.persist(ctx, host, "/etc/modules-load.d", `^\s*`+t.pattern()+`\s*(?:[#;].*)?$`, []string{t.Name})
	configure, configureErr := t.persist(ctx, host, "/etc/modprobe.d", `^\s*options\s+`+t.pattern()+`\s`, options)
	plan.Changes = slices.Concat(plan.Changes, load, configure)
	return plan, errors.Join(loadErr, configureErr)
}

// pattern matches the name: modprobe takes dashes and underscores for the same.
func (t *modprobeTask) pattern() string {
	return strings.NewReplacer("-", "[-_]", "_", "[-_]", ".", `\.`).Replace(t.Name)
}

// persist makes the wanted lines the only ones in a directory that match the pattern. It comments
// out others, and adds the wanted ones to the module's own file.
func (t *modprobeTask) persist(
	ctx context.Context, host tasks.Host, dir, pattern string, wanted []string,
) ([]tasks.Change, error) {
	if t.Persistent == "absent" {
		wanted = nil
	}
	files, err := configFiles(ctx, host, dir, t.Name+".conf")
	if err != nil {
		return nil, err
	}
	var changes []tasks.Change
	about := regexp.MustCompile(pattern)
	for i, file := range files {
		lines := hostcmd.Lines(file.Content)
		for n, line := range lines {
			if !about.MatchString(line) {
				continue
			}
			setting, _, _ := strings.Cut(line, "#")
			same := func(want string) bool {
				return sameValue(strings.ReplaceAll(want, "-", "_"), strings.ReplaceAll(setting, "-", "_"))
			}
			if at := slices.IndexFunc(wanted, same); at >= 0 {
				wanted = slices.Delete(wanted, at, at+1)
			} else {
				lines[n] = "#" + line
			}
		}
		if i == len(files)-1 {
			lines = append(lines, wanted...)
		}
		if !slices.Equal(lines, hostcmd.Lines(file.Content)) {
			write, _, err := hostfile.Writer{MakeParents: true}.Edit(file, strings.Join(lines, "\n")+"\n")
			if err != nil {
				return nil, err
			}
			changes = append(changes, write...)
		}
	}
	return changes, nil
}

// configFiles reads a directory's *.conf files. own comes last, whether it exists or not.
func configFiles(ctx context.Context, host tasks.Host, dir, own string) ([]hostfile.State, error) {
	own = hostfile.Join(dir, own)
	list := hostcmd.Script(
		`for file in "$1"/*.conf; do [ ! -f "$file" ] || [ "$file" = "$2" ] || printf '%s\0' "$file"; done`, dir, own)
	names, err := hostcmd.Check(ctx, host.Probe, "listing "+dir, list)
	if err != nil {
		return nil, err
	}
	var queries []hostfile.Query
	for name := range strings.SplitSeq(names+own, "\x00") {
		queries = append(queries, hostfile.Query{Path: name, Follow: true, Limit: hostfile.MaxText})
	}
	return hostfile.Inspect(ctx, host, queries...)
}
