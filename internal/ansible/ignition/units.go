package ignition

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/installer/installer/tasks"
)

// enabledScript prints a line for each unit: its state, or nothing if there is no such unit.
const enabledScript = `command -v systemctl >/dev/null || { echo "the host has no systemctl" >&2; exit 1; }
for unit; do echo "$(systemctl is-enabled -- "$unit" 2>/dev/null)"; done`

// addUnits enables and disables units, after changes to these paths. Like Ignition, it starts none.
func (p *Plan) addUnits(ctx context.Context, host tasks.Host, c *Config, changed []string) error {
	units := slices.Sorted(maps.Keys(c.Enabled))
	states, err := probeLines(ctx, host, "read the state of units", len(units), tasks.Script(enabledScript, units...))
	if err != nil {
		return err
	}
	before := len(p.Changes)
	for i, unit := range units {
		rewritten := slices.ContainsFunc(changed, func(file string) bool {
			return path.Base(file) == unit || path.Base(path.Dir(file)) == unit+".d"
		})
		switch state := states[i]; {
		case !c.Enabled[unit]:
			if state == "enabled" {
				p.run("disable "+unit, "systemctl", "disable", "--quiet", "--no-reload", "--", unit)
			}
		case (state == "" || state == "not-found") && !c.Supplies(unit):
			p.Warnings = append(p.Warnings, "the config enables "+unit+", which the host does not have")
		case state == "masked" && !slices.Contains(changed, UnitDir+"/"+unit):
			p.Warnings = append(p.Warnings, "the config enables "+unit+`, which is masked; give it "mask": false`)
		case rewritten || !slices.Contains([]string{"enabled", "static", "alias", "indirect", "generated"}, state):
			p.run("enable "+unit, "systemctl", "enable", "--quiet", "--no-reload", "--", unit)
		}
	}
	isUnit := func(file string) bool { return strings.HasPrefix(file, UnitDir+"/") }
	if len(p.Changes) > before || slices.ContainsFunc(changed, isUnit) {
		p.script("reload systemd", `[ ! -d /run/systemd/system ] || systemctl daemon-reload`)
	}
	return nil
}
