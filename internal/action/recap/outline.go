package recap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/runner"
)

// Listing says what to list of each play.
type Listing struct {
	Tasks, Tags bool
	// Hosts has each play's hosts, or is nil.
	Hosts [][]string
}

// Outline writes what ansible-playbook's --list-hosts, --list-tasks and --list-tags do.
func (p *Printer) Outline(path string, plays []runner.PlayOutline, list Listing) {
	p.line(plain, "\nplaybook: "+path)
	for i, play := range plays {
		p.line(plain, fmt.Sprintf("\n  play #%d (%s): %s\tTAGS: [%s]",
			i+1, play.Hosts, cmp.Or(play.Name, play.Hosts), strings.Join(play.Tags, ",")))
		if list.Hosts != nil {
			p.line(plain, fmt.Sprintf("    pattern: ['%s']\n    hosts (%d):", play.Hosts, len(list.Hosts[i])))
			for _, host := range list.Hosts[i] {
				p.line(plain, "      "+host)
			}
		}
		if list.Tasks {
			p.line(plain, "    tasks:")
			for _, task := range play.Tasks {
				p.line(plain, fmt.Sprintf("      %s\tTAGS: [%s]", task.Name, strings.Join(task.Tags, ", ")))
			}
		}
		if list.Tags {
			var tags []string
			for _, task := range play.Tasks {
				tags = append(tags, task.Tags...)
			}
			slices.Sort(tags)
			p.line(plain, fmt.Sprintf("      TASK TAGS: [%s]", strings.Join(slices.Compact(tags), ", ")))
		}
	}
}
