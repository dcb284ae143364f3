// Package phase runs the playbooks that come before a join, or after it, on some of its hosts.
package phase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/installer/installer/internal/action/recap"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/inventory"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

// Playbook is one of a phase's playbooks.
type Playbook struct {
	// Label comes before the name of each of its tasks.
	Label     string
	Book      *runner.Playbook
	Inventory *inventory.Inventory
}

// Phase is playbooks that run one after another. A host that fails in one is left out of the rest.
type Phase struct {
	ctx     context.Context
	books   []Playbook
	options runner.Options

	mu       sync.Mutex
	results  map[string]*runner.HostResult
	warnings []string
}

// New returns a phase that runs with the join's own options.
func New(ctx context.Context, books []Playbook, options runner.Options) *Phase {
	return &Phase{ctx: ctx, books: books, options: options, results: map[string]*runner.HostResult{}}
}

// Empty reports whether there is no playbook.
func (p *Phase) Empty() bool { return len(p.books) == 0 }

// Validate checks each playbook against all of the join's hosts, and dials none. It is a mistake if a
// play names what the inventory lacks, or if no play is for any of nodes, which are the whole
// inventory's: a step would never be taken, or be taken on a host that was to be spared.
func (p *Phase) Validate(nodes []string) (mistakes error) {
	var hosts []string
	for _, host := range p.options.Hosts {
		hosts = append(hosts, host.Name())
	}
	for _, book := range p.books {
		var unmatched []string
		options := p.optionsFor(book, hosts)
		options.Observe = func(event runner.Event) {
			if event.Kind == runner.Warned {
				unmatched = append(unmatched, event.Message)
			}
		}
		plays, err := runner.PlayHosts(p.ctx, book.Book, options)
		if err == nil && len(unmatched) > 0 {
			err = failure.New(failure.Usage, "--"+book.Label+": "+strings.Join(unmatched, "\n"), "correct the play's hosts; or add the group to the inventory, even if it is empty")
		}
		if err == nil && len(slices.Concat(plays...)) == 0 {
			if plays, err = runner.PlayHosts(p.ctx, book.Book, p.optionsFor(book, nodes)); err == nil && len(slices.Concat(plays...)) == 0 {
				err = failure.New(failure.Usage, "--"+book.Label+": no play matches any node of the inventory", "compare the plays' hosts with: installer inventory --graph")
			}
		}
		mistakes = errors.Join(mistakes, err)
	}
	return mistakes
}

// optionsFor limits a playbook to the hosts, and to the implicit localhost if a play names that.
func (p *Phase) optionsFor(book Playbook, hosts []string) runner.Options {
	options := p.options
	options.Inventory, options.Hosts = book.Inventory, []*inventory.Host{}
	for _, name := range hosts {
		options.Hosts = append(options.Hosts, book.Inventory.Host(name))
	}
	if local := book.Inventory.Localhost(); !slices.Contains(book.Inventory.Hosts(), local) {
		options.Hosts = append(options.Hosts, local)
	}
	options.Observe = func(event runner.Event) {
		switch {
		case event.Kind == runner.Warned:
			p.warn(book.Label + ": " + event.Message)
		case event.Kind != runner.HostFinished || !slices.Contains(hosts, event.Host): // the join's hosts have more to do
			p.options.Observe(labelled(event, book.Label))
		}
	}
	return options
}

func labelled(event runner.Event, label string) runner.Event {
	event.Task = label + ": " + event.Task
	if event.Result != nil {
		result := *event.Result
		result.Name, event.Result = label+": "+result.Name, &result
	}
	return event
}

// Run runs the playbooks on the hosts.
func (p *Phase) Run(hosts []string) {
	for _, book := range p.books {
		hosts = slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
			failed, _ := p.Outcome(host)
			return failed
		})
		if len(hosts) == 0 {
			return
		}
		result, err := runner.Run(p.ctx, book.Book, p.optionsFor(book, hosts))
		if err != nil {
			p.failAll(book, hosts, "start", failure.From(err, failure.PlaybookInvalid))
			continue
		}
		p.record(book, hosts, result)
	}
}

func (p *Phase) record(book Playbook, hosts []string, result *runner.Result) {
	var firstFailed *runner.HostResult
	for _, host := range result.Hosts {
		p.add(book, host)
		if firstFailed == nil && host.Failure != nil {
			firstFailed = host
		}
	}
	for _, host := range result.Hosts {
		switch {
		case host.Failure != nil && !slices.Contains(hosts, host.Name): // a play on localhost is there for all of them
			p.failAll(book, hosts, host.FailedTask, stoppedBy(host))
		case host.CutShort && firstFailed != nil:
			p.failAll(book, []string{host.Name}, firstFailed.FailedTask, stoppedBy(firstFailed))
		}
	}
	if len(result.Hosts) == 0 {
		p.warn(fmt.Sprintf("%s: no play matches %s, or any other host that it was for", book.Label, slices.Min(hosts)))
	}
}

func stoppedBy(host *runner.HostResult) *tasks.Failure {
	code := failure.TaskFailed
	if host.Failure.Code == failure.Interrupted {
		code = failure.Interrupted
	}
	return failure.New(code, "stopped: the playbook ended when "+host.Name+" failed", "fix the failure on "+host.Name+", and run again")
}

func (p *Phase) failAll(book Playbook, hosts []string, task string, cause *tasks.Failure) {
	for _, host := range hosts {
		p.add(book, &runner.HostResult{Name: host, Status: runner.Failed, FailedTask: task, Failure: cause})
	}
}

// add extends a host's result, in which the first failure stays.
func (p *Phase) add(book Playbook, more *runner.HostResult) {
	p.mu.Lock()
	defer p.mu.Unlock()
	result := cmp.Or(p.results[more.Name], &runner.HostResult{Name: more.Name, Status: runner.OK})
	p.results[more.Name] = result
	for _, task := range more.Tasks {
		task.Name = book.Label + ": " + task.Name
		result.Tasks = append(result.Tasks, task)
	}
	if result.Failure == nil && more.Failure != nil {
		result.Status, result.FailedTask, result.Failure = more.Status, book.Label+": "+more.FailedTask, more.Failure
	}
}

func (p *Phase) warn(warning string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warnings = append(p.warnings, warning)
}

// Outcome says whether a host failed, and whether it may have needed a change: under --check, a
// command is skipped whatever it would do.
func (p *Phase) Outcome(host string) (failed, changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	result := p.results[host]
	if result == nil {
		return false, false
	}
	return result.Failure != nil, slices.ContainsFunc(result.Tasks, func(task runner.TaskResult) bool {
		return task.Changed || task.SkipReason == runner.SkippedInCheckMode
	})
}

// Place is where a phase's tasks go among those of the join.
type Place int

// The places.
const (
	AfterInspection Place = iota
	AtEnd
)

// AddToReport merges the phase into the report of a join that has ended.
func (p *Phase) AddToReport(to *report.Report, place Place) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var result runner.Result
	for _, host := range p.results {
		result.Hosts = append(result.Hosts, host)
	}
	slices.SortFunc(result.Hosts, func(a, b *runner.HostResult) int { return cmp.Compare(a.Name, b.Name) })
	own := report.New()
	recap.AddToReport(own, &result)
	to.Warn(slices.Concat(p.warnings, own.Warnings)...)
	for _, host := range own.Hosts {
		i := slices.IndexFunc(to.Hosts, func(known report.Host) bool { return known.Host == host.Host })
		if i < 0 {
			to.Hosts = append(to.Hosts, host)
			continue
		}
		merge(&to.Hosts[i], host, place)
	}
}

func merge(into *report.Host, from report.Host, place Place) {
	at := len(into.Tasks)
	if place == AfterInspection {
		at = min(at, 1)
	}
	if at > 0 { // the task that waited for the phase has its time too
		waited := &into.Tasks[at-1]
		for _, task := range from.Tasks {
			waited.Seconds = max(0, math.Round((waited.Seconds-task.Seconds)*1000)/1000)
		}
	}
	into.Tasks = slices.Insert(into.Tasks, at, from.Tasks...)
	if from.Failure != nil {
		into.Status, into.Failure = from.Status, from.Failure
	}
}
