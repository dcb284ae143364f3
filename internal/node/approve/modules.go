// Package approve holds the modules that need only the API. They make up playbooks/approve.yaml, and any
// playbook may call them.
package approve

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/approver"
	"github.com/installer/installer/internal/node/kubelet"
	"github.com/installer/installer/tasks"
)

var summaries = [][2]string{
	{"node_client_csr", "Approves the node's client CSRs, and waits until one is issued or the Node is Ready."},
	{"node_serving_csr", "Approves the node's serving CSRs, and waits until one is issued or the kubelet answers."},
	{"node_ready", "Waits until the Node is Ready."},
	{"node_labels",
		"Gives the Node the host's node_labels and node_taints, and removes those that installer set before."},
}

// Public returns the modules as a user's playbook sees them. open supplies the real ones when a task first
// needs them, so that a playbook which calls none needs no cluster.
func Public(open func(context.Context) ([]tasks.Module, error)) (modules []tasks.Module) {
	for _, entry := range summaries {
		module := node.Module(entry[0], func(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
			opened, err := open(ctx)
			if err != nil {
				return tasks.Plan{}, err
			}
			i := slices.IndexFunc(opened, func(module tasks.Module) bool { return module.Name == entry[0] })
			return opened[i].New().Plan(ctx, host)
		})
		module.Summary = entry[1]
		modules = append(modules, module)
	}
	return modules
}

// Terms say whose CSRs are approved, and how far a node is taken at its word.
type Terms struct {
	// Hosts has the nodes, by their name in the inventory.
	Hosts  map[string]plan.JoinSpec
	Shared csr.SharedPolicy
	// TrustNodeAddresses says that the inventory does not know them. A Node at another address then gets
	// its approvals, and only its labels and taints are withheld.
	TrustNodeAddresses bool
	// EvenCordoned is for a user's playbook, which may well be the work that the node was cordoned for.
	EvenCordoned bool
	// Check says that the run waits for no node.
	Check bool
}

// Modules returns the modules for one run.
func Modules(
	api *node.API, reviews *approver.Approver, waiter *kubelet.Waiter, outcomes *node.Outcomes, terms Terms,
) []tasks.Module {
	return (&admission{api: api, approver: reviews, outcomes: outcomes, terms: terms}).modules(waiter)
}

func (a *admission) modules(waiter *kubelet.Waiter) []tasks.Module {
	module := func(name string, do node.Step) tasks.Module {
		return node.Module(name, func(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
			want, isNode := a.terms.Hosts[host.Name()]
			if !isNode {
				return node.Skip(node.NotANode)
			}
			work, err := a.admit(ctx, a.api.Reader(host), want)
			if err != nil {
				return tasks.Plan{}, err
			} else if work.Hold.Holds() {
				return waiter.WhileHeld(ctx, host, work)
			}
			return do(ctx, host, work)
		})
	}
	return []tasks.Module{
		module("node_client_csr", a.inTime(waiter.Client)),
		module("node_serving_csr", waiter.Serving),
		module("node_ready", func(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
			defer func() { a.outcomes.Warn(plan.ConditionsWarning(waiter.Facts(work).Node)) }()
			return waiter.Ready(ctx, host, work)
		}),
		module("node_labels", func(ctx context.Context, _ tasks.Host, work node.Work) (tasks.Plan, error) {
			return planMarks(ctx, a.api, work.Want.Spec, work.Seen.Node)
		}),
	}
}

// admission takes the place of an inspection. It comes before every task, as a playbook may call any first.
type admission struct {
	api      *node.API
	approver *approver.Approver
	outcomes *node.Outcomes
	terms    Terms
	// holds has those that have been found. They last for the run.
	holds node.ByName[plan.Hold]
	// deadlines has those of the nodes that have spent part of their time in the backlog.
	deadlines node.ByName[time.Time]
}

func (a *admission) admit(ctx context.Context, read node.Read, want plan.JoinSpec) (node.Work, error) {
	host, name := want.Host.Name(), a.api.Roster.Name(want.Spec.Spec)
	if name == "" {
		return node.Work{}, plan.Unnamed(want.Spec)
	}
	facts := a.api.Facts(a.api.Node(name, a.approver))
	if record := facts.Node.Record; record != nil && record.Unreadable != nil {
		return node.Work{}, record.Unreadable
	} else if refusal := plan.CheckPool(want.Spec, record); refusal != nil {
		return node.Work{}, refusal
	}
	want.BringBack = want.BringBack || a.terms.Shared == csr.SharedForNodesNotReady && plan.Applies(facts.Node)
	hold := a.holds.Get(host)
	if !a.terms.EvenCordoned || facts.Node.Record.HasLeft() {
		hold = cmp.Or(hold, plan.HandsOff(want, facts.Node))
	}
	var err error
	if listed := a.approver.Lists(name); !listed && !hold.Holds() && !a.terms.TrustNodeAddresses {
		var refusal *tasks.Failure
		refusal, _, err = node.Decide(ctx, read, plan.MayApprove, want, facts)
		if err = cmp.Or(err, node.Refused(refusal)); err != nil {
			hold = plan.Hold{Reason: "its name is another machine's"} // for the tasks that run whatever has failed
		}
	}
	// A node that has left is listed too, so that the report shows its CSRs as refused.
	if !a.approver.Lists(name) && (!hold.Holds() || hold.Renews || hold.Skipped) {
		a.approver.List(name, want.Spec.Spec, a.terms.Shared)
	}
	a.holds.Set(host, hold)
	a.outcomes.Held(host, hold)
	decision := plan.Decision{Want: want, Seen: facts, Plan: plan.Plan{Hold: hold}}
	return node.Work{Decision: decision, Progress: &node.Progress{}}, err
}

func planMarks(ctx context.Context, api *node.API, want plan.Spec, current observed.Node) (tasks.Plan, error) {
	switch {
	case want.Bare:
		return node.Skip("no inventory gives its labels and taints")
	case !current.Exists():
		return node.Skip("there is no Node")
	}
	changes := api.Mark(want, plan.Setup{}, current)
	if len(changes) == 0 {
		return tasks.Plan{}, nil
	}
	refusal, _, err := node.Decide(ctx, api.Read, plan.MayMark, want, api.Facts(current))
	if err := cmp.Or(err, node.Refused(refusal)); err != nil {
		return tasks.Plan{}, err
	}
	return node.Changes(changes...)
}
