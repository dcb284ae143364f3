package node

import (
	"context"

	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/tasks"
)

// Source gives the modules their Fleet. A user's playbook opens it only if it calls one of them.
type Source func(ctx context.Context) (*Fleet, error)

// planner is what a module does for one host.
type planner func(m *member, ctx context.Context, host tasks.Host) (tasks.Plan, error)

// Modules returns the modules that need only the API, which any playbook may call.
func Modules(fleet Source) []tasks.Module {
	return []tasks.Module{
		fleet.module("node_client_csr", unlessHeld(listed((*member).awaitClient)),
			"Approves the node's client CSRs, and waits until one is issued or the Node is Ready."),
		fleet.module("node_serving_csr", unlessHeld(listed((*member).awaitServing)),
			"Approves the node's serving CSRs, and waits until one is issued or the kubelet answers."),
		fleet.module("node_ready", unlessHeld(listed((*member).awaitReady)),
			"Waits until the Node is Ready."),
		fleet.module("node_labels", unlessHeld(listed((*member).planMarks)),
			"Gives the Node the host's node_labels and node_taints, and removes those that installer set before."),
	}
}

// BuiltinModules returns every module. Those beyond Modules rely on the order of the built-in playbooks.
func BuiltinModules(fleet Source) []tasks.Module {
	modules := Modules(fleet)
	for name, do := range map[string]planner{
		"node_inspect":     inLine((*member).inspect),
		"node_preflight":   unlessHeld((*member).preflight),
		"node_record":      unlessHeld((*member).planRecord),
		"node_turn":        unlessHeld((*member).awaitTurn),
		"node_etcd":        unlessHeld((*member).planControlPlane),
		"node_config":      unlessHeld((*member).planConfig),
		"node_token":       unlessHeld((*member).planToken),
		"node_start":       unlessHeld((*member).planStart),
		"node_verify":      unlessHeld((*member).awaitCertificates),
		"node_verify_etcd": unlessHeld((*member).verifyControlPlane),
		"node_revoke":      (*member).planRevoke,
		"node_settle":      (*member).planSettle,

		"leave_inspect":   (*member).inspectToLeave,
		"leave_record":    (*member).planDeparture,
		"leave_drain":     (*member).planDrain,
		"leave_dead_etcd": (*member).planDeadMemberRemoval,
		"leave_etcd":      (*member).planMemberRemoval,
		"leave_stop":      (*member).planStop,
		"leave_clean":     (*member).planClean,
		"leave_delete":    (*member).planDelete,
	} {
		modules = append(modules, fleet.module(name, do, ""))
	}
	return modules
}

func (s Source) module(name string, do planner, summary string) tasks.Module {
	return tasks.Module{Name: name, Summary: summary, New: func() tasks.Task { return &task{fleet: s, do: do} }}
}

type task struct {
	fleet Source
	do    planner
}

func (t *task) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	fleet, err := t.fleet(ctx)
	if err != nil {
		return tasks.Plan{}, err
	}
	m := fleet.members[host.Name()]
	if m == nil || m.spec.Role == nodespec.NoRole {
		return skip("the inventory does not make this host a node")
	}
	return t.do(m, ctx, host)
}

func unlessHeld(do planner) planner {
	return func(m *member, ctx context.Context, host tasks.Host) (tasks.Plan, error) {
		if m.hold.reason == "" {
			return do(m, ctx, host)
		}
		return m.whileHeld(ctx, host)
	}
}

// listed prepares a host that no inspection has, as in `approve`.
func listed(do planner) planner {
	return func(m *member, ctx context.Context, host tasks.Host) (tasks.Plan, error) {
		if m.machine != nil {
			return do(m, ctx, host)
		}
		if m.name == "" {
			return tasks.Plan{}, m.unnamed()
		}
		m.node, m.record = m.view.Node(m.name), m.view.Record(m.name)
		if m.record != nil && m.record.Unreadable != nil {
			return tasks.Plan{}, m.record.Unreadable
		}
		if m.holdIfLeftOrCordoned(); m.hold.reason == "" && !m.enlisted {
			if err := m.checkNodeIsNotElsewhere(ctx, host); err != nil {
				m.hold.reason = "its name is another machine's" // for the tasks that run whatever has failed
				return tasks.Plan{}, err
			}
		}
		if !m.enlisted && (m.hold.reason == "" || m.hold.renews || m.hold.skipped) {
			m.enlist(m.Shared)
		}
		return unlessHeld(do)(m, ctx, host)
	}
}
