package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/observed"
	plans "github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

const notReached = "the host is out of reach"

// inspectToLeave makes every check that can refuse a removal, before any of it is done.
func (m *member) inspectToLeave(ctx context.Context, host tasks.Host) (_ tasks.Plan, err error) {
	defer func() { m.mayLeave = err == nil }()
	m.node = m.view.Node(m.name)
	err = m.identify(ctx, host)
	if lost, ok := errors.AsType[*tasks.Failure](err); ok && lost.Code == failure.SSHUnreachable && m.name != "" && ctx.Err() == nil {
		err = m.acceptAsDead(ctx, host, lost)
	} else if err == nil {
		err = m.checkNameIsItsOwn(ctx, host)
	}
	if err != nil {
		return tasks.Plan{}, err
	}
	m.ownsName = true
	if err := m.checkControlPlaneMayLeave(ctx, host); err != nil {
		return tasks.Plan{}, err
	}
	m.summary = "left"
	if m.node == nil && m.record.HasLeft() {
		return tasks.Plan{}, nil
	}
	if err := m.client.CheckRights(ctx, slices.Concat(kube.RightsToRemove, kube.RightsToRecord)); err != nil {
		return tasks.Plan{}, err
	}
	pods, err := m.client.PodsToDrain(ctx, m.name)
	if err != nil {
		return tasks.Plan{}, err
	}
	refusals, err := m.losses(ctx, pods) // even of a host that is out of reach: it may come back, with its data
	if err != nil {
		return tasks.Plan{}, err
	}
	if m.wouldLose = len(refusals) > 0; m.machine != nil {
		budgets, err := m.client.Budgets(ctx, pods)
		if blocked := plans.CheckBudgets(pods, budgets); blocked != nil {
			err = blocked
		}
		if err != nil {
			refusals = append(refusals, failure.From(err, failure.TaskFailed))
		}
	}
	return tasks.Plan{}, together(refusals)
}

// acceptAsDead lets a host that can't be reached go on, under --force and if its kubelet is silent too.
func (m *member) acceptAsDead(ctx context.Context, host tasks.Host, lost *tasks.Failure) error {
	if err := m.refresh(ctx); err != nil {
		return err
	}
	refusal := *lost
	if !m.Force {
		refusal.Hint += " If the host is gone for good, --force removes its Node."
		return &refusal
	}
	if m.node != nil {
		if !m.recordedHere(m.record) && m.record != nil && m.record.Address != "" && !m.listedAtNodesAddress(ctx, m.node) {
			return failure.New(failure.NameTaken, fmt.Sprintf("Node %s is another machine, at %s", m.name, m.record.Address), "check this host's address and node_name")
		}
		if m.isElsewhere(ctx, m.node) {
			return m.nameTaken("", elsewhereHint)
		}
		if alive, err := m.isAlive(ctx, host, true); err != nil {
			return err
		} else if alive {
			refusal.Message += "; but its kubelet is running, and --force is only for a dead host"
			return &refusal
		}
	}
	m.warnf("%s was not reached, so it keeps its credentials: wipe it before it is switched on again", m.host())
	return nil
}

// planDeparture marks the record first, so that a join from cron does not repair what is being removed.
func (m *member) planDeparture(_ context.Context, _ tasks.Host) (tasks.Plan, error) {
	if err := m.checkOthersMayLeave(); err != nil {
		return tasks.Plan{}, err
	}
	cordon := m.node != nil && !observed.IsCordoned(m.node)
	changes := m.recordChange("mark as left", func(record *observed.Record) {
		m.describeHost(record)
		record.Left, record.Cordoned = true, record.Cordoned || cordon
	})
	if m.inControlPlane() && !m.record.HasLeft() {
		changes[0] = m.unlessLast(changes[0])
	}
	if cordon {
		changes = append(changes, change("cordon Node "+m.name, func(ctx context.Context, _ tasks.Writer) error {
			return m.client.UpdateNode(ctx, m.name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		}))
	}
	return plan(changes...)
}

func (m *member) planDrain(ctx context.Context, _ tasks.Host) (tasks.Plan, error) {
	if m.machine == nil {
		return skip(notReached + "; its pods go with its Node")
	}
	if m.node == nil {
		return tasks.Plan{}, nil
	}
	pods, err := m.client.PodsToDrain(ctx, m.name)
	if err != nil {
		return tasks.Plan{}, err
	}
	// Again, for a pod that has landed between the inspection and the cordon.
	if refusals, err := m.losses(ctx, pods); err != nil || len(refusals) > 0 {
		return tasks.Plan{}, m.orKeep(cmp.Or(err, together(refusals)))
	}
	state := m.machine
	alive := state.Kubelet.Running() && state.Client.ValidAt(m.client.Now()) && state.Listens(m.runtimeEndpoint()) &&
		observed.ReadyCondition(m.node).Status != corev1.ConditionUnknown
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	summary := "evict " + strings.Join(names, ", ")
	if len(pods) == 0 { // as after a run that ran out of time
		attached, err := m.client.Attached(ctx, m.name)
		if len(attached) == 0 || !alive {
			return tasks.Plan{}, err
		}
		summary = "wait for the detachment of " + strings.Join(attached, ", ")
	}
	return plan(change(summary, func(ctx context.Context, host tasks.Writer) error {
		return m.orKeep(host.Wait(func() error { return m.client.Drain(ctx, m.name, pods, alive) }))
	}))
}

// orKeep adds the way back to a failure that leaves the node cordoned.
func (m *member) orKeep(err error) error {
	if blocked, ok := errors.AsType[*tasks.Failure](err); ok && (blocked.Code == failure.DrainBlocked || blocked.Code == failure.LocalVolumes) {
		blocked.Hint += "; or keep the node with: " + m.command("join --rejoin")
	}
	return err
}

func (m *member) planStop(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if m.machine == nil {
		return skip(notReached)
	}
	remains, err := machine.ReadRemains(ctx, host)
	if err != nil {
		return tasks.Plan{}, err
	}
	unit := m.machine.Kubelet
	if !remains.Containers && unit.File != "enabled" && (unit.Active == "inactive" || unit.Active == "") {
		return tasks.Plan{}, nil
	}
	return plan(change("stop and disable the kubelet, and stop its containers", func(ctx context.Context, host tasks.Writer) error {
		return machine.Stop(ctx, host, m.runtimeEndpoint())
	}))
}

func (m *member) planClean(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if m.machine == nil {
		return skip(notReached)
	}
	remains, err := machine.ReadRemains(ctx, host)
	if err != nil {
		return tasks.Plan{}, err
	}
	var changes []tasks.Change
	if len(remains.Mounts) > 0 {
		changes = append(changes, change("unmount "+strings.Join(remains.Mounts, ", "), func(ctx context.Context, host tasks.Writer) error {
			return machine.Unmount(ctx, host, remains)
		}))
	}
	if state := m.machine; state.APIServer || m.inControlPlane() && (state.CAKey || state.EtcdData || !state.KubeadmBegun.IsZero()) {
		changes = append(changes, change("remove the control plane's etcd data, keys and manifests", func(ctx context.Context, host tasks.Writer) error {
			if err := machine.Dismantle(ctx, host, m.layout()); err != nil {
				return err
			}
			return machine.EndKubeadm(ctx, host)
		}))
	}
	paths := slices.Clone(remains.Files)
	if remains.Directory != "" {
		paths = append(paths, remains.Directory+"/*")
	}
	if len(paths) > 0 {
		changes = append(changes, change("remove "+strings.Join(paths, ", "), func(ctx context.Context, host tasks.Writer) error {
			return machine.Clean(ctx, host, remains)
		}))
	}
	return plan(changes...)
}

// planDelete comes last: a kubelet that still ran would keep its pods running, unseen.
func (m *member) planDelete(_ context.Context, _ tasks.Host) (tasks.Plan, error) {
	node := m.view.Node(m.name)
	if node == nil {
		return tasks.Plan{}, nil
	}
	return plan(change("delete Node "+m.name, func(ctx context.Context, _ tasks.Writer) error { return m.client.DeleteNode(ctx, node) }))
}
