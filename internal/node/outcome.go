package node

import (
	"context"
	"slices"
	"strings"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/report"
)

// Finished says that a host has no more tasks, which ends its turn in a rollout.
func (f *Fleet) Finished(host string) {
	if m := f.members[host]; m != nil {
		m.endTurn()
	}
}

// AwaitReviews gives the approver time to finish, for the hosts that failed before they could wait for it.
func (f *Fleet) AwaitReviews(ctx context.Context) {
	for _, m := range f.members {
		for m.enlisted {
			changed := f.view.Changed(m.name)
			if _, current := f.approver.Reviews(m.name); current {
				break
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}
}

// Describe adds what the modules learnt to the report. It follows Close.
func (f *Fleet) Describe(r *report.Report) {
	for i := range r.Hosts {
		if m := f.members[r.Hosts[i].Host]; m != nil {
			m.describe(&r.Hosts[i])
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	r.Warn(slices.Sorted(slices.Values(f.warnings))...)
}

func (m *member) describe(host *report.Host) {
	host.Node = m.name
	requests := m.view.CSRs(m.name)
	decisions, _ := m.approver.Reviews(m.name)
	pending := countPending(requests)
	for _, decision := range decisions {
		request := latest(requests, decision)
		stillPending := request != nil && request.State == csr.Pending
		switch {
		case decision.Approve && decision.Err == nil:
			host.CSRs = append(host.CSRs, m.entry(decision))
			if stillPending && !m.Check { // the watch has yet to show it
				pending--
			}
		case !decision.Approve && stillPending:
			host.CSRs = append(host.CSRs, m.entry(decision))
		}
	}
	if host.State = m.state; m.state != nil {
		m.state.Cordoned, m.state.PendingCSRs = observed.IsCordoned(m.view.Node(m.name)), pending
	}
	switch {
	case host.Failure != nil:
		if m.aftermath != "" {
			host.Failure.Evidence["afterwards"] = m.aftermath
		}
	case m.hold.reason != "":
		host.Summary, host.Status = m.hold.reason, report.OK
		if m.hold.skipped {
			host.Status = report.Skipped
		}
	case m.Check && m.work.restart != "":
		host.Summary = strings.NewReplacer("joined", "would join", "reconfigured", "would be reconfigured", "restarted", "would be restarted").Replace(m.summary)
	case !m.Check || host.Status != report.Changed:
		host.Summary = m.summary
	}
}

func (f *Fleet) entry(decision observed.Review) report.CSR {
	entry := report.CSR{Name: decision.CSR.Name, Kind: string(decision.CSR.Kind), Decision: report.Refused, Reason: decision.Reason, Renewal: decision.Renewal}
	if decision.Approve {
		entry.Decision = report.Approved
		if f.Check {
			entry.Decision = report.WouldApprove
		}
	}
	return entry
}

func countPending(requests []*observed.CSR) int {
	return len(slices.DeleteFunc(slices.Clone(requests), func(request *observed.CSR) bool { return request.State != csr.Pending }))
}
