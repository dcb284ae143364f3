// Package approver reviews the CSRs of listed nodes as they arrive, beside whatever else a run
// does. It gathers the facts; package csr decides.
package approver

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/installer/installer/internal/cluster"
	"github.com/installer/installer/internal/csr"
	"github.com/installer/installer/internal/nodespec"
)

const workers = 32

// Options say how to approve.
type Options struct {
	// Check decides, but approves nothing.
	Check bool
	// TellRenewals asks the kubelet, before each serving approval, whether it is serving already.
	TellRenewals bool
	// Forget drops a decision when its CSR is deleted, for a run that never ends.
	Forget bool
	// Decided is told each new or changed decision.
	Decided func(node string, decision Decision)
}

// Decision is what became of a pending CSR.
type Decision struct {
	CSR *cluster.CSR
	csr.Verdict
	Renewal bool
	// Err says why the approval could not be made or, for a refusal, the facts not gathered.
	Err error
}

// Approver is safe for concurrent use.
type Approver struct {
	facts   *Facts
	options Options
	queue   workqueue.TypedInterface[string]
	stop    context.CancelFunc
	stopped sync.WaitGroup

	mu    sync.Mutex
	nodes map[string]*listing
}

// listing is a node whose CSRs are ours to review.
type listing struct {
	spec      *nodespec.Spec
	shared    csr.SharedPolicy
	decisions map[types.UID]Decision
	// changes counts the node's news, and reviewed is the count that the last review saw.
	changes, reviewed int
}

// Start runs an approver until ctx ends or Close is called.
func Start(ctx context.Context, facts *Facts, options Options) *Approver {
	a := &Approver{facts: facts, options: options, queue: workqueue.NewTyped[string](), nodes: map[string]*listing{}}
	ctx, a.stop = context.WithCancel(ctx)
	facts.View.Listen(a.Recheck)
	for range workers {
		a.stopped.Go(func() {
			for {
				node, closed := a.queue.Get()
				if closed {
					return
				}
				a.reviewNode(ctx, node)
				a.queue.Done(node)
			}
		})
	}
	return a
}

// Close stops the reviews. Those under way get a moment to finish, so that no approval is made
// and yet missing from the report.
func (a *Approver) Close() {
	a.mu.Lock()
	a.queue.ShutDown()
	a.mu.Unlock()
	defer time.AfterFunc(2*time.Second, a.stop).Stop()
	a.stopped.Wait()
	a.stop()
}

// List starts reviewing a node's CSRs, or changes the terms.
func (a *Approver) List(node string, spec *nodespec.Spec, shared csr.SharedPolicy) {
	a.mu.Lock()
	if a.nodes[node] == nil {
		a.nodes[node] = &listing{decisions: map[types.UID]Decision{}}
	}
	a.nodes[node].spec, a.nodes[node].shared = spec, shared
	a.mu.Unlock()
	a.Recheck(node)
}

// Unlist stops reviewing a node's CSRs.
func (a *Approver) Unlist(node string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.nodes, node)
}

// Recheck has a listed node's pending CSRs reviewed again.
func (a *Approver) Recheck(node string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if listed := a.nodes[node]; listed != nil {
		listed.changes++
		a.queue.Add(node)
	}
}

// Decisions returns the decisions on a node's CSRs, oldest first, and whether they take in
// everything that the View has shown so far.
func (a *Approver) Decisions(node string) (decisions []Decision, current bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	listed := a.nodes[node]
	if listed == nil {
		return nil, true
	}
	return slices.SortedFunc(maps.Values(listed.decisions), func(a, b Decision) int {
		if order := a.CSR.Created.Compare(b.CSR.Created); order != 0 {
			return order
		}
		return strings.Compare(a.CSR.Name, b.CSR.Name)
	}), listed.reviewed == listed.changes
}

func (a *Approver) reviewNode(ctx context.Context, node string) {
	a.mu.Lock()
	listed := a.nodes[node]
	if listed == nil {
		a.mu.Unlock()
		return
	}
	before := *listed // only this worker replaces its decisions
	a.mu.Unlock()

	requests := a.facts.View.CSRs(node)
	decisions := a.lasting(before.decisions, requests)
	for _, request := range requests {
		if _, approved := decisions[request.UID]; approved || request.State != csr.Pending || ctx.Err() != nil {
			continue
		}
		decision, made := a.decide(ctx, request, before)
		if !made {
			continue
		}
		decisions[request.UID] = decision
		if old, had := before.decisions[request.UID]; a.options.Decided != nil && (!had || old.Reason != decision.Reason || (old.Err == nil) != (decision.Err == nil)) {
			a.options.Decided(node, decision)
		}
	}

	a.mu.Lock()
	listed.decisions, listed.reviewed = decisions, before.changes
	a.mu.Unlock()
	a.facts.View.Wake(node)
}

// lasting returns the approvals that were made. Every other decision is made afresh each time.
func (a *Approver) lasting(decisions map[types.UID]Decision, requests []*cluster.CSR) map[types.UID]Decision {
	kept := map[types.UID]Decision{}
	for uid, decision := range decisions {
		gone := a.options.Forget && !slices.ContainsFunc(requests, func(r *cluster.CSR) bool { return r.UID == uid })
		if decision.Approve && decision.Err == nil && !gone {
			kept[uid] = decision
		}
	}
	return kept
}

// decide reviews a request and acts on the verdict. It makes no decision if someone else got there first.
func (a *Approver) decide(ctx context.Context, request *cluster.CSR, listed listing) (decision Decision, made bool) {
	decision = Decision{CSR: request}
	facts, err := a.facts.gather(ctx, request, listed)
	if err != nil {
		decision.Reason, decision.Err = err.Error(), err
		return decision, ctx.Err() == nil
	}
	if decision.Verdict = csr.Review(request.Request, facts); !decision.Approve {
		return decision, true
	}
	decision.Renewal = request.FromNode()
	if request.Kind == csr.Serving && a.options.TellRenewals {
		complaint, err := a.facts.Client.Healthz(ctx, request.Node)
		decision.Renewal = complaint == "" && err == nil
	}
	if !a.options.Check {
		decision.Err = a.facts.Client.Approve(ctx, request, decision.Reason)
	}
	overtaken := apierrors.IsConflict(decision.Err) || apierrors.IsNotFound(decision.Err)
	return decision, !overtaken && (decision.Err == nil || ctx.Err() == nil)
}
