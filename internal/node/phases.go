package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/muster"
	"github.com/installer/installer/internal/node/prepare"
	"github.com/installer/installer/tasks"
)

// stragglerPatience is how long joining hosts wait for news of those that have not been inspected.
const stragglerPatience = 10 * time.Second

// Phase is other playbooks' work on some of a join's hosts.
type Phase interface {
	// Empty reports whether there is no work.
	Empty() bool
	// Run does the work on the hosts together.
	Run(hosts []string)
	// Outcome says whether it failed on a host, and whether it changed anything or under --check might have.
	Outcome(host string) (failed, changed bool)
}

// Phases fits a phase before the join, and one after it, into join.yaml. A host waits there while
// the phase runs, so it stays locked from its inspection to its end.
type Phases struct {
	fleet                   *Fleet
	before, after           Phase
	source                  *prepare.Source
	beforePoint, afterPoint *muster.Point
	// failed has the names of the hosts on which a task of the join has failed.
	failed sync.Map
}

// NewPhases returns the phases of a join of the targets. source is nil without --prepare.
func (f *Fleet) NewPhases(targets []*nodespec.Spec, before, after Phase, source *prepare.Source) *Phases {
	var hosts []string
	for _, spec := range targets {
		hosts = append(hosts, spec.Host.Name())
	}
	return &Phases{
		fleet: f, before: before, after: after, source: source,
		beforePoint: muster.New(hosts, stragglerPatience, before.Run),
		afterPoint:  muster.New(hosts, stragglerPatience, after.Run),
	}
}

// Failed says that a task has failed on a host, which is then left out of the phase after the join.
func (p *Phases) Failed(host string) { p.failed.Store(host, true) }

// Finished says that a host has no more tasks, so that no phase waits for it.
func (p *Phases) Finished(host string) {
	p.beforePoint.Excuse(host)
	p.afterPoint.Excuse(host)
}

// extension is what a module does in a join with phases. usual is what it does in any other.
type extension func(ctx context.Context, m *member, host tasks.Host, usual tasks.Task) (tasks.Plan, error)

// Extend returns the built-in modules, with the phases fitted in.
func (p *Phases) Extend(modules []tasks.Module) []tasks.Module {
	extensions := map[string]extension{"node_inspect": p.inspect, "node_preflight": p.preflight, "node_record": p.record, "node_settle": p.settle}
	source := Source(func(context.Context) (*Fleet, error) { return p.fleet, nil })
	modules = slices.Clone(modules)
	for i, module := range modules {
		if extend := extensions[module.Name]; extend != nil {
			modules[i] = source.module(module.Name, func(m *member, ctx context.Context, host tasks.Host) (tasks.Plan, error) {
				return extend(ctx, m, host, module.New())
			}, module.Summary)
		}
	}
	return modules
}

func (p *Phases) inspect(ctx context.Context, m *member, host tasks.Host, usual tasks.Task) (tasks.Plan, error) {
	knownAs := m.name
	found, err := usual.Plan(ctx, host)
	if err != nil {
		return found, err
	}
	if p.owesAfter(m) {
		p.afterPoint.Expect(m.host())
	} else {
		p.afterPoint.Excuse(m.host())
	}
	if p.before.Empty() || !m.work.blank {
		p.beforePoint.Excuse(m.host())
		return found, nil
	}
	if p.source != nil { // a source that can't serve the host is found out before any change
		if _, err := p.source.Survey(ctx, host, m.prepareNeeds()); err != nil {
			return tasks.Plan{}, err
		}
	}
	if !attend(host, p.beforePoint, p.before) {
		m.hold = hold{reason: "a playbook before the join failed"} // the phase reports how
		return found, nil
	}
	if m.Check {
		return found, nil
	}
	// All that was found may have changed, the hostname that names a host listed by address too.
	if knownAs == "" {
		m.approver.Unlist(m.name)
		m.name = ""
	}
	contended := m.contended
	found, err = usual.Plan(ctx, host)
	m.contended = m.contended || contended
	return found, err
}

// attend waits while a phase runs on a host and its party, and reports whether it succeeded there.
func attend(host tasks.Host, point *muster.Point, phase Phase) bool {
	_ = host.Queue(func() error { // an interrupt ends the phase, and so this wait
		point.Arrive(host.Name())
		return nil
	})
	failed, _ := phase.Outcome(host.Name())
	return !failed
}

// mendable lists the preflight failures that preparing a host can mend.
var mendable = []string{
	failure.KubeletMissing, failure.RuntimeDown, failure.CgroupDriver, failure.VersionSkew, failure.SwapOn,
	failure.ClockSkew, failure.APIUnreachableFromHost,
}

// preflight under --check sees a host that has not been prepared, so it can't be sure of a failure.
func (p *Phases) preflight(ctx context.Context, m *member, host tasks.Host, usual tasks.Task) (tasks.Plan, error) {
	found, err := usual.Plan(ctx, host)
	if err == nil || !m.Check || p.before.Empty() {
		return found, err
	}
	cause := failure.From(err, failure.TaskFailed)
	codes := cmp.Or(cause.Evidence["failed checks"], cause.Code)
	certain := slices.ContainsFunc(strings.Split(codes, ", "), func(code string) bool { return !slices.Contains(mendable, code) })
	if _, changed := p.before.Outcome(m.host()); certain || !changed {
		return found, err
	}
	return tasks.Plan{Warnings: []string{"it can join only if the playbooks before the join mend this: " + codes}}, nil
}

func (p *Phases) owesAfter(m *member) bool {
	return !p.after.Empty() && m.hold.reason == "" && (m.work.blank || m.spec == m.Founder || m.record != nil && m.record.PostPending)
}

// record notes that --post is owed before the host joins, so that no way of failing can lose it.
func (p *Phases) record(ctx context.Context, m *member, host tasks.Host, usual tasks.Task) (tasks.Plan, error) {
	planned, err := usual.Plan(ctx, host)
	if err == nil && p.owesAfter(m) && (m.record == nil || !m.record.PostPending) {
		planned.Changes = append(planned.Changes, m.recordChange("note that --post is due in", func(record *observed.Record) { record.PostPending = true })...)
	}
	return planned, err
}

func (p *Phases) settle(ctx context.Context, m *member, host tasks.Host, usual tasks.Task) (tasks.Plan, error) {
	planned, err := usual.Plan(ctx, host)
	_, failed := p.failed.Load(m.host())
	if err != nil || failed || !p.owesAfter(m) || !m.done.verified && !m.Check {
		return planned, err
	}
	if m.Check && m.done.verified { // on a host that is not a node yet, a check of --post would mislead
		attend(host, p.afterPoint, p.after)
	}
	planned.Changes = append(planned.Changes, change("run the --post playbooks", func(ctx context.Context, host tasks.Writer) error {
		m.endTurn()
		if !attend(host, p.afterPoint, p.after) {
			return nil // the phase reports how it failed
		}
		m.summary = cmp.Or(m.summary, "caught up on --post")
		return m.saveRecord(ctx, func(record *observed.Record) { record.PostPending = false })
	}))
	return planned, nil
}

// PrepareNeeds says what --prepare must provide on a host that is waiting for it.
func (f *Fleet) PrepareNeeds(host string) prepare.Needs { return f.members[host].prepareNeeds() }

func (m *member) prepareNeeds() prepare.Needs {
	settings := nodeconfig.Merge(nodeconfig.Base(m.config, nodeconfig.Node{}), m.overrides())
	setting := func(key, flag string) string { return cmp.Or(m.spec.ExtraArgs[flag], settings.Text(key)) }
	version := m.info.Version
	return prepare.Needs{
		Version:     fmt.Sprintf("v%d.%d.%d", version.Major(), version.Minor(), version.Patch()),
		KubeletPath: m.machine.KubeletPath, RuntimeEndpoint: m.runtimeEndpoint(),
		CgroupDriver:           cmp.Or(setting("cgroupDriver", "cgroup-driver"), "cgroupfs"),
		AllowsSwap:             setting("failSwapOn", "fail-swap-on") == "false",
		ProtectsKernelDefaults: setting("protectKernelDefaults", "protect-kernel-defaults") == "true",
	}
}
