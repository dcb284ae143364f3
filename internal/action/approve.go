package action

import (
	"context"
	"errors"
	"slices"

	"github.com/installer/installer/internal/action/progress"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/approve"
	"github.com/installer/installer/internal/node/pool"
	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/runner"
)

// Approve approves the listed nodes' CSRs and keeps their labels and taints, with no SSH.
type Approve struct {
	Source  Source
	Cluster Cluster
	Play    Play
	Nodes   []string

	Rejoin, RequireBoundToken, TrustNodeAddresses, AbandonVolumes, NoWaitReady bool
	// Watch keeps going until stopped. Lease and Listen are for that.
	Watch         bool
	Lease, Listen string
}

func (a Approve) Run(ctx context.Context, s *Session) error {
	r, err := s.newReader(a.Source)
	switch {
	case err != nil:
		return err
	case len(r.Inventories)+len(a.Nodes) == 0:
		return errors.New("say whose CSRs to approve, with --inventory FILE or --node NAME")
	case a.Watch:
		return a.watch(ctx, s, r)
	case a.Lease != "" || a.Listen != "":
		return errors.New("--lease and --listen are for --watch")
	}
	display := s.showProgress(s.Output.Quiet)
	defer display.Close()
	t, api, err := a.open(ctx, s, r, display)
	if err != nil {
		return err
	}
	outcomes := &node.Outcomes{}
	reviews := s.startApprover(ctx, api, outcomes,
		approvals{client: api.Client, trustNodeAddresses: a.TrustNodeAddresses, log: display.Log})
	unlisted := a.admit(ctx, t, t.keeper(api, reviews, hintFlags(a.Source, Login{}, a.Cluster)), outcomes)
	waiter := newWaiter(api, reviews, a.Play, outcomes, display.Log)
	modules, postpone := approve.Backlog(api, reviews, waiter, outcomes, a.terms(t), a.Play.Timeout)
	// No task touches a host, so a login that is not set up here must not stand in the way.
	noLogin := []string{"ansible_connection=local ansible_become=false"}
	player := s.newPlayer(ctx, display, a.Play, noLogin, t.sources, runner.Connection{}).on(t.chosen...)
	player.options.Postpone = postpone
	if err = player.play(ctx, "approve.yaml", modules, s.Report); err == nil {
		awaitReviews(ctx, reviews)
		s.completeMetrics(ctx, api, outcomes, wanted(t.chosen, hintFlags(a.Source, Login{}, a.Cluster)))
	}
	s.Report.Append(unlisted)
	reviews.Close()
	api.Close()
	outcomes.Describe(s.Report, api, reviews)
	return err
}

// admit looks after the pools. It adds to the targets each machine that it has approved for or that --node names, to
// be waited for as a listed one is. Any other that it has refused fails nothing: whoever has the credential can ask.
func (a Approve) admit(ctx context.Context, t *targets, keeper pool.Keeper, outcomes *node.Outcomes) *report.Report {
	ctx, cancel := context.WithTimeout(ctx, a.Play.Timeout)
	defer cancel()
	part := &report.Report{Hosts: keeper.Once(ctx, outcomes, a.terms(t).Shared)}
	awaited := slices.Clone(t.onlyMembers)
	for i, entry := range part.Hosts {
		reviews, _ := keeper.Approver.Reviews(entry.Node)
		for _, review := range reviews {
			if review.Err != nil {
				part.Hosts[i].Status = report.Failed
				part.Hosts[i].Failure = report.NewFailure("review CSRs", review.Err)
			}
		}
		if slices.ContainsFunc(reviews, func(r observed.Review) bool { return r.Approve }) {
			awaited = append(awaited, entry.Node)
		}
	}
	for _, name := range awaited {
		spec := keeper.Member(name)
		if spec == nil {
			continue
		}
		if spec.Host = t.inventory.Add(spec.Name, []string{t.pools.Named(spec.Pool).Group}, nil); spec.Host != nil {
			t.chosen = append(t.chosen, spec)
			outcomes.Named(spec.Name, spec.Name)
		}
	}
	return part
}

// open reads the targets and the cluster.
func (a Approve) open(
	ctx context.Context, s *Session, r reader, display *progress.Display,
) (*targets, *node.API, error) {
	t, err := r.readTargetsOr(ctx, a.Nodes)
	if err != nil {
		return nil, nil, err
	}
	client, err := s.connect(a.Cluster, a.Play, display)
	if err != nil {
		return nil, nil, err
	}
	api, err := node.OpenAPI(ctx, client, t.declared(), a.Play.apiTimeouts())
	if err != nil {
		return nil, nil, err
	}
	if err := t.narrow(a.Nodes, api.Roster.Name); err != nil {
		api.Close()
		return nil, nil, err
	}
	return t, api, nil
}

func (a Approve) terms(t *targets) approve.Terms {
	options := plan.JoinOptions{AbandonVolumes: a.AbandonVolumes, NoWaitReady: a.NoWaitReady}
	options.BringBack = a.Rejoin && !a.RequireBoundToken && (a.Source.Limit != nil || len(a.Nodes) > 0)
	terms := approve.Terms{
		Hosts:  toJoin(wanted(t.chosen, hintFlags(a.Source, Login{}, a.Cluster)), options),
		Shared: csr.SharedForNewNodes, TrustNodeAddresses: a.TrustNodeAddresses, Check: a.Play.Check,
	}
	if a.RequireBoundToken {
		terms.Shared = csr.SharedTurnedOff
	} else if a.Rejoin {
		terms.Shared = csr.SharedForNodesNotReady
	}
	return terms
}
