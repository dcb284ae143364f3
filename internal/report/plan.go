package report

import (
	"cmp"
	"fmt"
	"strings"
)

// Intent is what join would do with a host, for the count at the top of its plan.
type Intent string

// The intents. A host that has none and yet changes, as by a new label, is "to update".
const (
	ToJoin    Intent = "to join"
	ToRestart Intent = "to restart"
	ToRepair  Intent = "to repair"
)

// writeOutlook opens a plan with its cluster, and how many hosts come to what.
func (r *Report) writeOutlook(text *strings.Builder) {
	always, other := []Intent{"to change", "unchanged"}, Intent("to change")
	if r.Command == "join" || r.Command == "install" {
		always, other = []Intent{ToJoin, ToRestart, ToRepair, "unchanged"}, "to update"
	}
	counts := map[Intent]int{}
	for _, host := range r.Hosts {
		switch {
		case host.Failure != nil:
			counts["failing"]++
		case host.Status == Changed:
			counts[cmp.Or(host.Intent, other)]++
		case len(host.Drift) > 0:
			counts["drifted"]++
		case host.Status == Skipped:
			counts["skipped"]++
		default:
			counts["unchanged"]++
		}
	}
	var parts []string
	for i, intent := range append(always, "to update", "drifted", "skipped", "failing") {
		if i < len(always) || counts[intent] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[intent], intent))
		}
	}
	text.WriteString("Plan")
	if r.Cluster != "" {
		text.WriteString(" for the cluster " + r.Cluster)
	}
	if r.Context != "" {
		text.WriteString(", context " + r.Context)
	}
	fmt.Fprintf(text, ":\n  %s\n\n", strings.Join(parts, ", "))
}

// writeChanges shows a check run's plan, and any diffs. A real run logs its changes as it goes.
func (r *Report) writeChanges(text *strings.Builder) {
	heading := "changed"
	if r.Check {
		heading = "would change"
	}
	for _, same := range r.alike(r.changes) {
		fmt.Fprintf(text, "%s %s:\n%s", strings.Join(fold(same.hosts), ", "), heading, same.text)
		if differences := same.differences(); len(differences) > 0 { // all of them: a reviewer has to see each
			fmt.Fprintf(text, "  where, for\n    %s\n", strings.Join(differences, "\n    "))
		}
		text.WriteString("\n")
	}
}

func (r *Report) changes(host Host) string {
	var lines strings.Builder
	for _, task := range host.Tasks {
		if r.Check {
			for _, change := range task.Changes {
				fmt.Fprintf(&lines, "  %s\n", change)
			}
		}
		if task.BriefDiff != nil && r.Detail < Full {
			lines.WriteString(*task.BriefDiff)
		} else {
			lines.WriteString(task.Diff)
		}
	}
	for _, csr := range host.CSRs {
		if csr.Decision == WouldApprove {
			fmt.Fprintf(&lines, "  approve %s CSR %s\n", csr.Kind, csr.Name)
		}
	}
	return lines.String()
}

func (r *Report) writeDrift(text *strings.Builder) {
	for _, same := range r.alike(func(host Host) string { return strings.Join(host.Drift, "\n") }) {
		fmt.Fprintf(text, "\n%s drifted:\n  %s\n", strings.Join(fold(same.hosts), ", "),
			strings.ReplaceAll(same.pasteable(), "\n", "\n  "))
		writeDifferences(text, same)
	}
}
