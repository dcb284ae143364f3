// Package progress shows a run as it goes: a live line for each host on a terminal, and plain lines in a log.
package progress

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/runner"
)

const (
	redrawEvery = 100 * time.Millisecond
	// remindEvery keeps a log from going silent during a long wait, which CI systems take for a hang.
	remindEvery = 15 * time.Second
)

// Options say how to show a run.
type Options struct {
	// Size returns the terminal's columns and rows. It is nil for a log.
	Size func() (width, height int)
	// Verbose logs every task, and Check that the changes are only planned, which the report shows.
	Verbose, Check bool
}

// Display is safe for concurrent use.
type Display struct {
	out     io.Writer
	options Options
	stop    chan struct{}
	stopped sync.WaitGroup

	mu       sync.Mutex
	active   []*activity
	byHost   map[string]*activity
	finished int
	drawn    int // lines of the live block now on the screen
	paused   bool
}

// activity is what a host is doing.
type activity struct {
	host, task      string
	since, reminded time.Time
}

// Start shows progress on out until Close.
func Start(out io.Writer, options Options) *Display {
	d := &Display{out: out, options: options, stop: make(chan struct{}), byHost: map[string]*activity{}}
	d.stopped.Go(func() {
		ticker := time.NewTicker(redrawEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				d.tick()
			case <-d.stop:
				return
			}
		}
	})
	return d
}

// Close takes the live block off the screen.
func (d *Display) Close() {
	close(d.stop)
	d.stopped.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.erase()
}

// Pause keeps the live block off the screen while ask has the terminal.
func (d *Display) Pause(ask func()) {
	setPaused := func(paused bool) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.erase()
		d.paused = paused
	}
	setPaused(true)
	defer setPaused(false)
	ask()
}

// Log writes a line about a host, or with no host about the run.
func (d *Display) Log(host, message string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.log(host, message)
}

// Observe takes the runner's events.
func (d *Display) Observe(event runner.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch event.Kind {
	case runner.TaskStarted:
		if d.byHost[event.Host] == nil {
			d.byHost[event.Host] = &activity{host: event.Host}
			d.active = append(d.active, d.byHost[event.Host])
		}
		now := time.Now()
		*d.byHost[event.Host] = activity{host: event.Host, task: event.Task, since: now, reminded: now}
	case runner.TaskFinished:
		d.logResult(event.Host, event.Result)
	case runner.HostFinished:
		d.finished++
		delete(d.byHost, event.Host)
	}
}

func (d *Display) logResult(host string, result *runner.TaskResult) {
	changes := result.Changes
	switch {
	case d.options.Check, d.options.Size != nil && !d.options.Verbose: // the report, or the live lines, say enough
		changes = nil
	case len(changes) > 2 && !d.options.Verbose:
		changes = []string{fmt.Sprintf("%s: %d changes", result.Name, len(changes))}
	}
	for _, change := range changes {
		d.log(host, change)
	}
	switch {
	case result.Failure != nil:
		d.log(host, fmt.Sprintf("%s: %s [%s]", result.Name, result.Status, result.Failure.Code))
	case d.options.Verbose && result.SkipReason != "":
		d.log(host, fmt.Sprintf("%s: skipped: %s", result.Name, result.SkipReason))
	case d.options.Verbose:
		d.log(host, fmt.Sprintf("%s: %s in %.2fs", result.Name, result.Status, result.Duration.Seconds()))
	}
}

func (d *Display) log(host, message string) {
	d.erase()
	if host != "" {
		message = host + ": " + message
	}
	fmt.Fprintln(d.out, oneLine(message))
}

func (d *Display) tick() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.active = slices.DeleteFunc(d.active, func(a *activity) bool { return d.byHost[a.host] != a })
	if d.options.Size != nil {
		d.draw()
		return
	}
	waiting := map[string][]string{}
	for _, a := range d.active {
		if time.Since(a.reminded) >= remindEvery {
			a.reminded = time.Now()
			waiting[a.task] = append(waiting[a.task], a.host)
		}
	}
	for task, hosts := range waiting {
		if more := len(hosts) - 3; more > 0 {
			hosts = append(hosts[:3], fmt.Sprintf("and %d more", more))
		}
		d.log(strings.Join(hosts, ", "), "still at: "+task)
	}
}

func (d *Display) draw() {
	if d.paused || len(d.active) == 0 {
		d.erase()
		return
	}
	width, height := d.options.Size()
	shown := d.active[:min(len(d.active), max(height-2, 1), 20)]
	nameWidth := 0
	for _, a := range shown {
		nameWidth = max(nameWidth, len(a.host))
	}
	var lines []string
	for _, a := range shown {
		lines = append(lines, fmt.Sprintf("%-*s  %s (%ds)", nameWidth, a.host, a.task, time.Since(a.since)/time.Second))
	}
	lines = append(lines, fmt.Sprintf("%d at work, %d done", len(d.active), d.finished))

	block := d.eraser()
	for _, line := range lines {
		runes := []rune(oneLine(line))
		block += string(runes[:min(len(runes), max(width-1, 1))]) + "\n" // a line that wrapped could not be erased
	}
	d.drawn = len(lines)
	fmt.Fprint(d.out, block)
}

func (d *Display) erase() {
	if d.drawn > 0 {
		fmt.Fprint(d.out, d.eraser())
		d.drawn = 0
	}
}

// eraser moves the cursor to the top of the live block, and clears from there down.
func (d *Display) eraser() string {
	if d.drawn == 0 {
		return ""
	}
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", d.drawn)
}

func oneLine(text string) string { return strings.ReplaceAll(report.Printable(text), "\n", " ") }
