package packages

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type selectionTask struct {
	Name      string `arg:"name,required" help:"The package, which dpkg must know."`
	Selection string `arg:"selection,required" choices:"install,hold,deinstall,purge" help:"What dpkg is to do with it."`
}

var dpkgName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]*(?::[a-z0-9-]+)?$`)

func (t *selectionTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if !dpkgName.MatchString(t.Name) {
		return tasks.Plan{}, fmt.Errorf("%q can't be the name of a package", t.Name)
	}
	output, err := hostcmd.Check(ctx, host.Probe, "reading the selection",
		hostcmd.Admin("dpkg", "--get-selections", t.Name))
	if err != nil {
		return tasks.Plan{}, err
	}
	before := "not present"
	if fields := strings.Fields(output); len(fields) >= 2 {
		before = fields[1]
	}
	plan := tasks.Plan{Output: map[string]string{"before": before, "after": t.Selection}}
	if before == t.Selection || before == "not present" && t.Selection == "purge" {
		return plan, nil
	}
	// dpkg only warns of a package that it does not know. Failing here, not while planning, lets
	// check mode pass when an earlier task would have installed it.
	const script = `echo "$1 $2" | dpkg --set-selections || exit
dpkg --get-selections "$1" 2>/dev/null | grep -q "$2\$" || { echo 'dpkg does not know that package' >&2; exit 1; }`
	change := hostcmd.Change(fmt.Sprintf("%s: %s -> %s", t.Name, before, t.Selection),
		hostcmd.AdminScript(script, t.Name, t.Selection))
	change.Diff = &tasks.Diff{Path: t.Name, Before: before + "\n", After: t.Selection + "\n"}
	plan.Changes = []tasks.Change{change}
	return plan, nil
}
