package runner

import (
	"fmt"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/tasks"
)

// Status is how a task or a host ended.
type Status string

// The statuses. Unreachable is a failure to connect, log in or verify the host's key.
const (
	OK          Status = "ok"
	Changed     Status = "changed"
	Failed      Status = "failed"
	Unreachable Status = "unreachable"
	Skipped     Status = "skipped"
)

// SkippedInCheckMode is the SkipReason of a task, such as a command, whose effect can't be foreseen.
const SkippedInCheckMode = "check mode can't tell what this would do"

// Result is the outcome of a run.
type Result struct {
	// Hosts are those that any play targets, in inventory order.
	Hosts []*HostResult
}

// HostResult is what happened to one host.
type HostResult struct {
	Name string
	// Status of a host that did not fail is Changed if any task changed, and Skipped if none ran.
	Status Status
	Tasks  []TaskResult
	// FailedTask and Failure are the first failure that was neither ignored nor rescued.
	FailedTask string
	Failure    *tasks.Failure
	// CutShort says that the host did not fail, but other hosts' failures ended the playbook before its last play.
	CutShort bool
}

// TaskResult is one task on one host. Known secrets are masked in it.
type TaskResult struct {
	Name     string
	Status   Status
	Attempts int
	Duration time.Duration
	// Changed is true if the task changed something, even if it then failed.
	Changed bool
	// Changes are the summaries of the changes that were applied, or planned in check mode.
	Changes    []string
	Diffs      []tasks.Diff
	Warnings   []string
	SkipReason string
	Failure    *tasks.Failure
	// Ignored and Rescued say why a failure did not fail the host.
	Ignored, Rescued bool
}

// Err returns the hosts' failures as one error, or nil. errors.As finds each *tasks.Failure in it.
func (r *Result) Err() error {
	var all *multierror.Error
	for _, host := range r.Hosts {
		if host.Failure != nil {
			all = multierror.Append(all, fmt.Errorf("%s: %w", host.Name, host.Failure))
		}
	}
	return all.ErrorOrNil()
}

func (h *HostResult) status() Status {
	if h.Failure != nil {
		return failureStatus(h.Failure)
	}
	status := Skipped
	for _, task := range h.Tasks {
		if task.Changed {
			return Changed
		} else if task.Status != Skipped {
			status = OK
		}
	}
	return status
}

func failureStatus(f *tasks.Failure) Status {
	switch f.Code {
	case failure.SSHUnreachable, failure.SSHAuth, failure.SSHHostKey:
		return Unreachable
	}
	return Failed
}
