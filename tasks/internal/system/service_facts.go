package system

import (
	"context"
	"strings"

	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostcmd"
)

type serviceFactsTask struct{}

type serviceFact struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Status string `json:"status"`
	Source string `json:"source"`
}

const servicesScript = `[ -d /run/systemd/system ] || { echo 'the host does not run systemd' >&2; exit 1; }
list() { systemctl "$@" --type=service --all --full --plain --no-legend --no-pager; }
list list-units && printf '\0' && list list-unit-files`

func (*serviceFactsTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	output, err := hostcmd.Check(ctx, host.Probe, "listing services", hostcmd.AdminScript(servicesScript))
	if err != nil {
		return tasks.Plan{}, err
	}
	units, files, _ := strings.Cut(output, "\x00")
	return tasks.Plan{Facts: map[string]any{"services": parseServices(units, files)}}, nil
}

// parseServices gives a service the status of its unit file, unless systemd knows worse of it.
func parseServices(units, files string) map[string]serviceFact {
	services := map[string]serviceFact{}
	for _, line := range hostcmd.Lines(files) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			service := serviceFact{Name: fields[0], State: "inactive", Status: fields[1], Source: "systemd"}
			if strings.HasSuffix(service.Name, "@.service") {
				service.State = "unknown"
			}
			services[service.Name] = service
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
