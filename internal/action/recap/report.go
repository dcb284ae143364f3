package recap

import (
	"fmt"
	"time"

	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/runner"
)

// AddToReport adds a run's hosts, and their tasks' warnings, to a report.
func AddToReport(to *report.Report, result *runner.Result) {
	for _, from := range result.Hosts {
		host := report.Host{Host: from.Name, Status: string(from.Status)}
		if from.Failure != nil {
			host.Failure = report.NewFailure(from.FailedTask, from.Failure)
		}
		for _, task := range from.Tasks {
			entry := report.Task{
				Name: task.Name, Status: string(task.Status), Attempts: task.Attempts,
				Seconds: task.Duration.Round(time.Millisecond).Seconds(), Changes: task.Changes,
			}
			for _, diff := range task.Diffs {
				entry.Diff += unified(diff)
			}
			for _, warning := range task.Warnings {
				to.Warn(fmt.Sprintf("%s: %s", from.Name, warning))
			}
			host.Tasks = append(host.Tasks, entry)
		}
		to.Hosts = append(to.Hosts, host)
	}
}
