package system

import (
	"context"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type serviceFactsTask struct{}

type serviceFact struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Status string `json:"status"`
	Source string `json:"source"`
}

// servicesScript lists the loaded units, and then each unit file's name, status and state. An alias
// has the state of its unit, which the first list has under another name.
const servicesScript = `[ -d /run/systemd/system ] || { echo 'the host does not run systemd' >&2; exit 1; }
list() { systemctl "$@" --type=service --all --full --plain --no-legend --no-pager; }
list list-units && printf '\0' && files=$(list list-unit-files) || exit
printf '%s\n' "$files" | while read -r name status _; do
	case $name/$status in
	*@.service/*) state=unknown ;;
	*/alias) state=$(systemctl is-active -- "$name") ;;
	*) state=inactive ;;
	esac
	printf '%s\n' "$name $status ${state:-unknown}"
done`

func (*serviceFactsTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	output, err := hostcmd.Check(ctx, host.Probe, "listing services", hostcmd.AdminScript(servicesScript))
	if err != nil {
		return tasks.Plan{}, err
	}
	units, files, _ := strings.Cut(output, "\x00")
	return tasks.Plan{Facts: map[string]any{"services": parseServices(units, files)}}, nil
}

// parseServices gives a service the status of its unit file, unless systemd lists the unit as failed or the like.
func parseServices(units, files string) map[string]serviceFact {
	services := map[string]serviceFact{}
	for _, line := range hostcmd.Lines(files) {
		if fields := strings.Fields(line); len(fields) == 3 {
			services[fields[0]] = serviceFact{Name: fields[0], Status: fields[1], State: fields[2], Source: "systemd"}
		}
	}
	for _, line := range hostcmd.Lines(units) {
		fields := strings.Fields(line)
		if len(fields) < 4 {
			continue
		}
		name, load, active, sub := fields[0], fields[1], fields[2], fields[3]
		service := serviceFact{Name: name, State: "stopped", Status: services[name].Status, Source: "systemd"}
		if sub == "running" {
			service.State = sub
		}
		if load == "not-found" || load == "masked" {
			service.Status = load
		} else if active == "failed" || service.Status == "" {
			service.Status = active
		}
		services[name] = service
	}
	return services
}
