package node

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node/roster"
)

// Read meets the needs that DNS or the API can.
func (a *API) Read(ctx context.Context, need plan.Need, facts *observed.Facts) (err error) {
	name := facts.Node.Name
	switch need := need.(type) {
	case plan.NeedDNS:
		facts.Resolved = with(facts.Resolved, roster.Resolve(ctx, need.Names))
	case plan.NeedRootCAs:
		facts.Cluster, err = a.withRootCAs.Get(ctx, func() (*observed.Cluster, error) {
			return a.Client.WithRootCAs(ctx, a.Cluster)
		})
	case plan.NeedNamesake:
		facts.Namesake = new(a.Node(need.Name, NoApprover{}))
	case plan.NeedLookalikes:
		facts.Lookalikes = new(a.Lookalikes(name))
	case plan.NeedInventory:
		facts.Inventory = new(a.Inventory())
	case plan.NeedReporters:
		facts.Reporters = &[]observed.Node{}
		for _, other := range a.View.Reporters(need.Address) {
			*facts.Reporters = append(*facts.Reporters, a.Node(other, NoApprover{}))
		}
	case plan.NeedCasualties:
		facts.Casualties = new(a.Casualties())
	case plan.NeedProxyServer:
		facts.ProxyServer, err = pointer(a.proxyServer.Get(ctx,
			func() (string, error) { return a.Client.ProxyServer(ctx) }))
	case plan.NeedPoolNodes:
		facts.PoolNodes = new(a.poolNodes(facts.Node.Record.Owner()))
	case plan.NeedCNIHerald:
		facts.CNIHerald, err = pointer(a.cniHerald.Since(ctx, time.Now().Add(-3*time.Second),
			func() (string, error) { return a.Client.CNIHerald(ctx) }))
	case plan.NeedTwins:
		facts.Twins, err = pointer(a.twins(ctx, name))
	case plan.NeedConfigz:
		facts.Configz = new(a.Client.Configz(ctx, name))
	case plan.NeedTestPod:
		facts.TestPod, err = pointer(a.View.TestPod(ctx, a.Client, name))
	case plan.NeedComponents: // hosts that ask at about the same time share these two
		facts.Components, err = pointer(a.components.Since(ctx, time.Now().Add(-time.Second),
			func() (observed.Components, error) { return a.Client.Components(ctx) }))
	case plan.NeedLeaders:
		facts.Leaders, err = pointer(a.leaders.Since(ctx, time.Now().Add(-10*time.Second),
			func() (observed.Leaders, error) { return a.Client.Leaders(ctx) }))
	case plan.NeedHeartbeat:
		facts.Heartbeat, err = pointer(a.heartbeat(ctx, facts.Node.Object))
	case plan.NeedNextHeartbeat:
		facts.HeartbeatMoved, err = pointer(a.heartbeatMoves(ctx, facts.Node.Object, *facts.Heartbeat))
	case plan.NeedHealthz:
		facts.Healthz, err = pointer(a.Client.Healthz(ctx, name))
		if apierrors.IsForbidden(err) && a.Client.OnlyPlans(ctx) {
			facts.Healthz, err = new(observed.Unasked), nil
			a.kubeletsUnasked.Store(true)
		}
	case plan.NeedExpiry:
		client, serving := a.Client.CertificateExpiry(ctx, name)
		facts.Expiry = &observed.Expiry{Client: client, Serving: serving}
	case plan.NeedPods:
		pods, err := a.Client.Pods(ctx, name)
		if facts.Pods = (&observed.Pods{Items: pods, Unknown: err != nil}); !need.ForHint {
			return err
		}
	case plan.NeedBudgets:
		// An error here must not hide what the node would lose, which other hosts go by.
		budgets, err := a.Client.Budgets(ctx, facts.Pods.Evictable())
		facts.Budgets = &observed.Budgets{Items: budgets, Err: err}
	case plan.NeedVolumes:
		facts.Volumes, err = a.volumes(ctx, name, need.Leaving)
	case plan.NeedKubeadmSetup:
		facts.KubeadmSetup, err = pointer(a.Client.KubeadmSetup(ctx))
	case plan.NeedAttached:
		facts.Attached, err = pointer(a.Client.Attached(ctx, name))
	default:
		return Unmet(ctx, need, facts)
	}
	return err
}

func pointer[T any](value T, err error) (*T, error) { return &value, err }

// Inventory returns every host with its node, as the watches show it.
func (a *API) Inventory() (all observed.Inventory) {
	all.Pools = a.Roster.Pools
	for _, spec := range a.Roster.Specs {
		all.Hosts = append(all.Hosts, observed.Listed{Spec: spec, Node: a.Node(a.Roster.Name(spec), NoApprover{})})
	}
	for _, name := range a.View.NodeNames() {
		if a.Roster.Host(name) == nil {
			all.Unlisted = append(all.Unlisted, a.Node(name, NoApprover{}))
		}
	}
	return all
}

func (a *API) poolNodes(pool string) (nodes []observed.Node) {
	for _, record := range a.View.PoolRecords(pool) {
		if object := a.View.Node(record.Node); object != nil && !record.Left {
			nodes = append(nodes, observed.Node{Name: record.Node, Object: object, Record: record})
		}
	}
	return nodes
}

// isOthers reports whether a record is of a pool that the inventory does not name.
func (a *API) isOthers(record *observed.Record) bool {
	return record.Owner() != "" && a.Roster.Pools.Named(record.Pool) == nil
}

// Casualties returns the nodes whose records hold a failed change. Another inventory's pool has its own config.
func (a *API) Casualties() (all []observed.Listed) {
	for _, name := range a.View.RecordedAs(func(record *observed.Record) bool { return record.Failed != nil }) {
		node := a.Node(name, NoApprover{})
		if node.Record != nil && node.Record.Failed != nil && !a.isOthers(node.Record) {
			all = append(all, observed.Listed{Spec: a.Roster.Host(name), Node: node})
		}
	}
	return all
}

// Down returns the inventory's nodes that some run has restarted, and not seen come back.
func (a *API) Down() []string {
	return slices.DeleteFunc(a.View.RecordedAs((*observed.Record).IsDown), func(name string) bool {
		return a.Roster.Host(name) == nil || a.isOthers(a.View.Record(name))
	})
}

// Lookalikes returns the newest CSR of each unlisted name that differs from a node's only in spelling.
func (a *API) Lookalikes(node string) (newest []*observed.CSR) {
	for _, name := range a.View.NamesLike(node) {
		if requests := a.View.CSRs(name); name != node && a.Roster.Host(name) == nil && len(requests) > 0 {
			newest = append(newest, requests[len(requests)-1])
		}
	}
	return newest
}

func (a *API) volumes(ctx context.Context, node string, leaving []*nodespec.Spec) (*observed.Volumes, error) {
	bound, err := a.Client.BoundVolumes(ctx)
	volumes := &observed.Volumes{Bound: bound}
	for _, name := range a.View.NodeNames() {
		if other := a.View.Node(name); other != nil && name != node && !slices.Contains(leaving, a.Roster.Host(name)) {
			volumes.Staying = append(volumes.Staying, other)
		}
	}
	return volumes, err
}
