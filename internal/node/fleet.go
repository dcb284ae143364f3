// Package node holds the modules that the built-in playbooks are made of. The playbooks give the
// order; every decision is here, in Go, where no variable can override it.
//
// The modules of one run share a Fleet, and those of one host share a member.
package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/base/memo"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/approver"
	"github.com/installer/installer/internal/node/roster"
	"github.com/installer/installer/tasks"
)

// Options are what the command line says about a run.
type Options struct {
	// Specs is the whole inventory.
	Specs []*nodespec.Spec
	// Timeout is a host's, and StartTimeout how long the API may take to answer at first.
	Timeout, StartTimeout time.Duration
	Check                 bool

	// Configure is set by join, which needs the cluster's kubelet config.
	Configure bool
	// NodeConfig is a ConfigMap's name, or "" for none. It is nil without the flag.
	NodeConfig *string
	Adopt      bool
	Ignition   Ignition
	// Rejoin takes over a dead node's name, and BringBack readmits a node that has left.
	Rejoin, BringBack bool
	MaxUnavailable    int
	NoWaitReady       bool

	Shared             csr.SharedPolicy
	TrustNodeAddresses bool
	// TellRenewals is for --fail-on-change, and Forever for --watch.
	TellRenewals, Forever bool
	// Force has leave remove the Node of a dead host.
	Force   bool
	Consent Consent
	// Founder is the host on which install has just created the cluster, which counts as having just joined.
	Founder *nodespec.Spec
	// Leaving lists the hosts that leave is to remove.
	Leaving []*nodespec.Spec

	// Flags are those that name this run's inventory and cluster, for the commands in hints.
	Flags string

	// Visit calls use with a connection to another host of the inventory, whatever --limit says.
	Visit func(ctx context.Context, spec *nodespec.Spec, use func(context.Context, tasks.Host) error) error

	// Log is told of progress, from any goroutine.
	Log func(host, message string)
}

// Fleet is one run's connection to its cluster, and what it knows of each host.
type Fleet struct {
	Options
	client   *kube.Client
	info     *observed.Cluster
	view     *kube.View
	roster   *roster.Roster
	facts    *approver.Facts
	approver *approver.Approver
	members  map[string]*member // by inventory name

	// clusterConfig is what every host's config starts from.
	clusterConfig nodeconfig.Cluster

	restartTurns, controlPlaneTurns *turns
	// casualty is the first host that did not come back from a restart, which stops the rollout.
	casualty atomic.Pointer[string]
	// joiningControlPlane has a channel for each control-plane host that new workers wait for.
	joiningControlPlane []chan struct{}
	lineup              lineup

	settings     memo.Map[string, nodeconfig.Settings]
	wholeInfo    memo.Value[*observed.Cluster]
	tokens       memo.Value[[]csr.Token]
	hasBinding   memo.Value[bool]
	madeBinding  memo.Value[struct{}]
	autoApproved memo.Value[bool]

	mu       sync.Mutex
	warnings []string
}

// Open reads the cluster and starts watching it. It changes nothing, and approves nothing until Enlist.
func Open(ctx context.Context, client *kube.Client, options Options) (*Fleet, error) {
	f := &Fleet{Options: options, client: client, members: map[string]*member{}}
	f.restartTurns = newTurns(client.Lease("installer-rollout"), options.MaxUnavailable)
	f.controlPlaneTurns = newTurns(client.Lease("installer-etcd"), 1)
	if err := f.read(ctx); err != nil {
		if f.view != nil {
			f.view.Close()
		}
		return nil, err
	}
	f.roster = roster.New(f.Specs, f.view)
	for _, spec := range f.Specs {
		f.members[spec.Host.Name()] = &member{Fleet: f, info: f.info, spec: spec, name: f.roster.Name(spec)}
	}
	f.facts = &approver.Facts{Client: client, Info: f.info, View: f.view, Roster: f.roster, TrustNodeAddresses: f.TrustNodeAddresses}
	// Not under ctx: at an interrupt, Close lets the approvals under way finish and be reported.
	f.approver = approver.Start(context.WithoutCancel(ctx), f.facts, approver.Options{
		TellRenewals: f.TellRenewals, Forget: f.Forever, Reviewed: f.logDecision,
	})
	return f, nil
}

func (f *Fleet) read(ctx context.Context) (err error) {
	reach, cancel := context.WithTimeout(ctx, f.StartTimeout)
	defer cancel()
	version, err := f.client.Version(reach)
	if err != nil {
		return err
	}
	ctx, cancel = context.WithTimeout(ctx, max(f.Timeout, f.StartTimeout))
	defer cancel()
	var group errgroup.Group
	group.Go(func() (err error) {
		f.view, err = f.client.Watch(ctx)
		return err
	})
	group.Go(func() (err error) {
		if f.info, err = f.client.Info(ctx, version); err == nil && f.Configure {
			f.clusterConfig, err = f.client.NodeConfig(ctx, f.info, "")
		}
		return err
	})
	group.Go(func() error { // a bad one is no host's fault
		_, err := f.nodeSettings(ctx, f.NodeConfig)
		return err
	})
	if err := group.Wait(); err != nil {
		return failure.From(err, failure.APIUnreachable)
	}
	return f.checkCAHash()
}

func (f *Fleet) checkCAHash() error {
	hashes := f.info.CAHashes()
	for _, spec := range f.Specs {
		if err := spec.CheckCAHash("the cluster at "+f.client.Server(), hashes); err != nil {
			return err
		}
	}
	return nil
}

// Enlist starts reviewing the CSRs of these hosts' nodes.
func (f *Fleet) Enlist(targets []*nodespec.Spec) {
	for _, spec := range targets {
		m := f.members[spec.Host.Name()]
		m.enlist(f.Shared)
		m.expectControlPlane()
	}
}

// Name returns a host's node name as it is known so far, or "".
func (f *Fleet) Name(spec *nodespec.Spec) string { return f.roster.Name(spec) }

// Close ends the approvals and the watches. The outcomes can still be read.
func (f *Fleet) Close() {
	f.approver.Close()
	f.view.Close()
	for _, m := range f.members {
		m.endTurn()
	}
}

// commandFor returns a command line for one host, which can be pasted.
func (f *Fleet) commandFor(host, command string) string {
	return strings.TrimSpace(fmt.Sprintf("installer %s --limit %s %s", command, base.ShellQuote(host), f.Flags))
}

func (f *Fleet) warnf(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if warning := fmt.Sprintf(format, args...); !slices.Contains(f.warnings, warning) {
		f.warnings = append(f.warnings, warning)
	}
}

func (f *Fleet) logDecision(node string, decision observed.Review) {
	host := f.roster.Host(node).Host.Name()
	if decision.Warning != "" {
		f.warnf("%s", decision.Warning)
	}
	if decision.Approve && decision.Err != nil {
		f.Log(host, decision.Err.Error())
		return
	}
	entry := f.entry(decision)
	f.Log(host, fmt.Sprintf("%s %s CSR %s: %s", strings.ReplaceAll(entry.Decision, "-", " "), entry.Kind, entry.Name, entry.Reason))
}
