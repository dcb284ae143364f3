package action

import (
	"context"
	"errors"
	"strings"

	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/controlplane"
	"github.com/installer/installer/internal/node/leave"
	"github.com/installer/installer/runner"
)

// Leave drains, cleans and removes the hosts that --limit names.
type Leave struct {
	Source  Source
	Login   Login
	Cluster Cluster
	Play    Play

	Yes, Force bool
	Consent    plan.Consent
}

func (l Leave) Run(ctx context.Context, s *Session) error {
	display := s.showProgress(s.Output.Quiet)
	defer display.Close()
	var connection runner.Connection
	r, err := s.newReader(l.Source, l.Login.into(&connection))
	ask := !l.Yes && !l.Play.Check
	switch {
	case err != nil:
		return err
	case l.Source.Limit == nil:
		return errors.New("name the hosts to remove, with --limit")
	case ask && !s.interactive():
		return errors.New("there is no terminal to ask on, so leave needs --yes")
	}
	t, err := r.readTargets(ctx)
	if err != nil {
		return err
	}
	client, err := s.connect(l.Cluster, l.Play, display)
	if err != nil {
		return err
	}
	api, err := node.OpenAPI(ctx, client, t.all, l.Play.apiTimeouts())
	if err != nil {
		return err
	}
	defer api.Close()
	if ask && !s.confirmLeave(ctx, client.Server(), t.chosen) {
		return errors.New("not confirmed; nothing was changed")
	}
	if err := s.askBecomePassword(ctx, l.Login, &connection); err != nil {
		return err
	}

	wants, hosts := wanted(t.chosen, l.Source, l.Cluster), map[string]plan.LeaveSpec{}
	options := plan.LeaveOptions{Leaving: t.chosen, Force: l.Force, Consent: l.Consent}
	for _, want := range wants {
		hosts[want.Host.Name()] = plan.LeaveSpec{Spec: want, LeaveOptions: options}
	}
	player := s.newPlayer(ctx, display, l.Play, r.ExtraVars, t.sources, connection).on(t.chosen...)
	turns := newRollout(ctx, api, l.Play, nil, 1)
	peers := controlplane.Peers{API: api, Visit: player.visit, Rollout: turns, Leaving: t.chosen}
	outcomes := &node.Outcomes{}
	if err := player.play(ctx, "leave.yaml", leave.Modules(peers, outcomes, hosts), s.Report); err != nil {
		return err
	}
	s.completeMetrics(ctx, api, outcomes, wants)
	outcomes.Describe(s.Report, api, node.NoApprover{})
	return nil
}

func (s *Session) confirmLeave(ctx context.Context, server string, specs []*nodespec.Spec) bool {
	question := "These hosts will be drained, cleaned and removed from " + server + ":\n"
	for _, spec := range specs {
		question += "  " + spec.Host.Name() + "\n"
	}
	answer, err := s.askLine(ctx, question+"Remove them? [y/N] ")
	answer = strings.ToLower(strings.TrimSpace(answer))
	return err == nil && (answer == "y" || answer == "yes")
}
