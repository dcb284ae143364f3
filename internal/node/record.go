package node

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

const maxPinned = 100

// planRecord writes the node's record, before the kubelet can ask for what it pins.
func (m *member) planRecord(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	before := m.record.Clone(m.name)
	// A node that is broken into can feign being wiped, so being blank does not earn new pins:
	// only the operator's word does, by a new address in the inventory or by --rejoin.
	var pinned []string
	if len(before.Pinned) == 0 || m.work.blank && (before.Address != m.spec.Address || m.Rejoin) {
		var err error
		if pinned, err = m.namesToPin(ctx, host); err != nil {
			return tasks.Plan{}, err
		}
	}
	markedByOthers := m.node
	if len(before.Pinned) == 0 && m.machine.Managed() { // it booted with our config, and so with our taints
		markedByOthers = nil
	}
	update := func(record *observed.Record) {
		m.describeHost(record)
		if pinned != nil {
			record.Pinned = pinned
		}
		if before.Left {
			record.Left, record.Cordoned = false, false
		}
		claimMarks(record, m.spec, markedByOthers) // now, as the kubelet sets the taints when it registers
	}
	if len(m.work.files) == 0 && before.NodeConfig == nil && len(m.recordChange("write", update)) == 0 {
		// The node is idle, and stays so in the report, though its record does not say where its settings
		// are from. If it can't be told now, checkNothingIsForgotten still guards them.
		if valueOf(m.NodeConfig) != "" && !m.Check {
			_ = m.saveRecord(ctx, m.rememberNodeConfig)
		}
		return tasks.Plan{}, nil
	}
	var changes []tasks.Change
	if before.Left && before.Cordoned && observed.IsCordoned(m.node) {
		changes = append(changes, change("uncordon Node "+m.name, func(ctx context.Context, _ tasks.Writer) error {
			return m.client.UpdateNode(ctx, m.name, func(node *corev1.Node) { node.Spec.Unschedulable = false })
		}))
	}
	return plan(append(changes, m.recordChange("write", func(record *observed.Record) {
		update(record)
		if m.work.blank || !m.rewrites(nodeconfig.SettingsPath) { // else planSettle does, if the node works with it
			m.rememberNodeConfig(record)
		}
	})...)...)
}

func (m *member) describeHost(record *observed.Record) {
	record.Host, record.Address, record.ControlPlane = m.host(), m.spec.Address, m.spec.Role == nodespec.ControlPlane
}

// recordChange returns the step that makes an update to the record, or none if that changes nothing.
func (m *member) recordChange(verb string, update func(*observed.Record)) []tasks.Change {
	after := m.record.Clone(m.name)
	if update(after); after.Equal(m.record) {
		return nil
	}
	return []tasks.Change{change(verb+" the record "+kube.Namespace+"/"+observed.RecordName(m.name), func(ctx context.Context, _ tasks.Writer) error {
		return m.saveRecord(ctx, update)
	})}
}

// namesToPin returns the host's own names and addresses. It leaves out the API's virtual address,
// which a control-plane host may be holding just now.
func (m *member) namesToPin(ctx context.Context, host tasks.Host) ([]string, error) {
	fullName, err := machine.FullHostname(ctx, host)
	if err != nil {
		return nil, err
	}
	api, err := m.facts.API(ctx)
	if err != nil {
		return nil, err
	}
	pinned := []string{m.name}
	for _, name := range slices.Concat([]string{m.machine.Hostname, fullName}, m.machine.Addresses) {
		virtual := csr.IsAddress(name) && name != m.machine.AdvertiseAddress && slices.Contains(slices.Concat(api.Endpoints, api.SANs), name)
		if name != "" && len(name) < 254 && !virtual && !csr.IsLoopback(name) && !slices.Contains(pinned, name) {
			pinned = append(pinned, name)
		}
	}
	return pinned[:min(len(pinned), maxPinned)], nil
}
