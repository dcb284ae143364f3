package join

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/installer/installer/internal/ansible/ignition"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/tasks"
)

// preflight takes a closer look at a host before the first write to it, and decides again on what it has learnt.
type preflight struct {
	decider
	ignition *ignition.Config
	// ignitions gets what --ignition would change on each host.
	ignitions *node.ByName[ignition.Plan]
	binding   *tokenBinding
	addresses *addresses
	// mayMend reports whether the playbooks before the join have changes for a host that they did not make.
	mayMend func(host string) bool
}

func (p preflight) plan(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	err := p.check(ctx, host, work)
	if err == nil || !p.mayMend(host.Name()) {
		return tasks.Plan{}, err
	}
	if codes, mendable := plan.Mendable(failure.From(err, failure.TaskFailed)); mendable {
		warning := "it can join only if the playbooks before the join mend this: " + codes
		return tasks.Plan{Warnings: []string{warning}}, nil
	}
	return tasks.Plan{}, err
}

func (p preflight) check(ctx context.Context, host tasks.Host, work node.Work) (err error) {
	if work.Ignited {
		if work, err = p.compareIgnition(ctx, host, work); err != nil {
			return err
		}
	}
	read := p.api.Reader(host)
	well, _, err := node.Decide(ctx, read, plan.LooksWell, work.Decision, p.renewed(work.Seen))
	if well || err != nil {
		return err
	}

	var lacksRights error
	var asking sync.WaitGroup
	asking.Go(func() { lacksRights = p.checkRights(ctx, work.Decision) })
	found, facts, err := node.Decide(ctx, read, plan.Preflight, work.Decision, work.Seen)
	var address plan.Address
	if err == nil {
		address, facts, err = node.Decide(ctx, read, plan.ChosenAddress, work.Decision, facts)
	}
	if asking.Wait(); err != nil {
		return err
	} else if lacksRights != nil {
		found = append(found, failure.From(lacksRights, failure.TaskFailed))
	}
	if refusal := p.addresses.claim(host, work.Decision, address); refusal != nil {
		found = append(found, refusal)
	}
	_, err = p.decide(ctx, host, work.Want, p.renewed(facts)) // the files that are written once depend on the probes
	return cmp.Or(plan.Together(found), err)
}

// renewed brings the clocks and the CSRs up to date. The Node and the record stay as they were when the
// host was locked.
func (p preflight) renewed(facts observed.Facts) observed.Facts {
	now := p.api.Again(facts, p.approver)
	now.Node.Object, now.Node.Record = facts.Node.Object, facts.Node.Record
	facts.Node, facts.Now, facts.LocalNow = now.Node, now.Now, now.LocalNow
	return facts
}

func (p preflight) compareIgnition(ctx context.Context, host tasks.Host, work node.Work) (node.Work, error) {
	if refusal := plan.IgnitionFits(work.Decision); refusal != nil {
		return work, refusal
	}
	planned, err := p.ignition.Plan(ctx, host)
	if err != nil {
		return work, err
	}
	for _, warning := range planned.Warnings {
		p.outcomes.Warn("--ignition: " + warning)
	}
	p.ignitions.Set(host.Name(), *planned)
	facts := p.renewed(work.Seen)
	facts.IgnitionDiffers = new(len(planned.Changes) > 0)
	return p.decide(ctx, host, work.Want, facts)
}

// checkRights asks for what a host's work will need, so that it does not stop half-way.
func (p preflight) checkRights(ctx context.Context, d plan.Decision) error {
	if d.Restart() == "" {
		return nil
	}
	rights := slices.Concat(kube.RightsToApprove, kube.RightsToVerify)
	if !slices.ContainsFunc(d.Want.Identity(), csr.IsAddress) { // its address will have to be told from a Service's
		rights = append(rights, kube.Right{Verb: "list", Resource: "services"})
	}
	if d.Seen.Node.Record == nil || d.Blank || d.Working {
		rights = append(rights, kube.RightsToRecord...)
	}
	if len(d.Want.Labels)+len(d.Want.Taints) > 0 && !d.Seen.Node.Exists() {
		rights = append(rights, kube.RightsToMark...)
	}
	if d.Steps.Has(plan.CreateToken) {
		rights = append(rights, kube.RightsToMint...)
		if bound, err := p.binding.exists(ctx); err != nil {
			rights = append(rights, kube.RightsToReadBinding...)
		} else if !bound {
			rights = append(rights, kube.RightsToBind...)
		}
	}
	return p.api.Client.CheckRights(ctx, rights)
}
