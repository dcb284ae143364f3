package recap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/runner"
)

// counts is a host's line in the PLAY RECAP.
type counts struct{ ok, changed, unreachable, failed, skipped, rescued, ignored int }

func count(host *runner.HostResult) counts {
	var c counts
	for _, task := range host.Tasks {
		switch {
		case task.Status == runner.Skipped:
			c.skipped++
		case task.Rescued:
			c.rescued++
		case task.Failure == nil || task.Ignored:
			c.ok++
			if task.Changed {
				c.changed++
			}
			if task.Ignored {
				c.ignored++
			}
		case task.Status == runner.Unreachable:
			c.unreachable++
		default:
			c.failed++
		}
	}
	// These may come between two tasks.
	if f := host.Failure; f != nil && (f.Code == failure.Timeout || f.Code == failure.Interrupted) {
		c.failed = max(c.failed, 1)
	}
	return c
}

// Recap writes the PLAY RECAP.
func (p *Printer) Recap(result *runner.Result) {
	p.banner("PLAY RECAP")
	byName := func(a, b *runner.HostResult) int { return cmp.Compare(a.Name, b.Name) }
	for _, host := range slices.SortedFunc(slices.Values(result.Hosts), byName) {
		c, colour := count(host), green
		switch {
		case c == counts{}:
			continue
		case host.Failure != nil:
			colour = red
		case c.changed > 0:
			colour = yellow
		}
		p.line(colour, fmt.Sprintf(
			"%-26s : ok=%-4d changed=%-4d unreachable=%-4d failed=%-4d skipped=%-4d rescued=%-4d ignored=%-4d",
			host.Name, c.ok, c.changed, c.unreachable, c.failed, c.skipped, c.rescued, c.ignored))
	}
	p.line(plain, "")
}
