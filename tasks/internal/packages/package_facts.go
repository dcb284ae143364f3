package packages

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type factsTask struct {
	Manager  []string `arg:"manager" choices:"auto,apt,rpm,dnf,dnf5,yum,zypper" default:"auto" help:"The databases to try. All but apt mean rpm's, and auto is both."`
	Strategy string   `arg:"strategy" choices:"first,all" default:"first" help:"Whether to stop at the first that has packages."`
}

// database lists its packages, a line each, or prints nothing if the host lacks it.
type database struct {
	script string
	// parse reads a line's five fields. It returns nil for a package that is not installed.
	parse func(fields []string) map[string]any
}

var databases = map[string]database{
	"apt": {
		`! command -v dpkg-query >/dev/null || dpkg-query -W -f ` +
			`'${Package}\t${Version}\t${Architecture}\t${Section}\t${db:Status-Status}\n'`,
		func(f []string) map[string]any {
			if f[4] == "not-installed" || f[4] == "config-files" {
				return nil
			}
			return map[string]any{"name": f[0], "version": f[1], "arch": f[2], "category": f[3], "source": "apt"}
		},
	},
	"rpm": {
		`! command -v rpm >/dev/null || rpm -qa --qf '%{NAME}\t%{VERSION}\t%{ARCH}\t%{RELEASE}\t%{EPOCH}\n'`,
		func(f []string) map[string]any {
			fact := map[string]any{
				"name": f[0], "version": f[1], "arch": f[2], "release": f[3], "epoch": nil, "source": "rpm",
			}
			if epoch, err := strconv.Atoi(f[4]); err == nil {
				fact["epoch"] = epoch
			}
			return fact
		},
	},
}

func (t *factsTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	packages := map[string][]map[string]any{}
	for _, name := range t.databases() {
		output, err := hostcmd.Check(ctx, host.Probe, "listing packages", hostcmd.AdminScript(databases[name].script))
		if err != nil {
			return tasks.Plan{}, err
		}
		for _, line := range hostcmd.Lines(output) {
			if fields := strings.Split(line, "\t"); len(fields) == 5 {
				if fact := databases[name].parse(fields); fact != nil {
					packages[fields[0]] = append(packages[fields[0]], fact)
				}
			}
		}
		if len(packages) > 0 && t.Strategy == "first" {
			break
		}
	}
	if len(packages) == 0 {
		return tasks.Plan{}, errors.New("the host has no packages of " + strings.Join(t.databases(), " or "))
	}
	return tasks.Plan{Facts: map[string]any{"packages": packages}}, nil
}

func (t *factsTask) databases() []string {
	var names []string
	for _, manager := range t.Manager {
		if (manager == "auto" || manager == "apt") && !slices.Contains(names, "apt") {
			names = append(names, "apt")
		}
		if manager != "apt" && !slices.Contains(names, "rpm") {
			names = append(names, "rpm")
		}
	}
	return names
}
