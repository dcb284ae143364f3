package node

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// controlPlaneMarkChanges gives kubeadm's labels and taints back to a Node that was deleted and has
// registered again. They go in one patch, so a Node with the label lacks a taint only by an operator's will.
func (m *member) controlPlaneMarkChanges(node *corev1.Node) ([]tasks.Change, error) {
	if m.machine == nil || !m.machine.APIServer || m.work.kubeadm || m.info.Kubeadm.KubernetesVersion == "" || observed.IsControlPlane(node) {
		return nil, nil
	}
	first := slices.IndexFunc(m.Specs, func(spec *nodespec.Spec) bool { return spec.Role == nodespec.ControlPlane })
	labels, taints, err := m.spec.Kubeadm(m.name, "", "").Marks(first >= 0 && m.Specs[first] == m.spec)
	if err != nil {
		return nil, failure.Wrap(failure.InventoryInvalid, m.spec.Where("kubeadm_config"), err, "correct it")
	}
	taints = slices.DeleteFunc(taints, func(taint corev1.Taint) bool { // node_taints wins
		return slices.ContainsFunc(m.spec.Taints, func(declared corev1.Taint) bool { return declared.MatchTaint(&taint) })
	})
	mark := func(node *corev1.Node) []string {
		if observed.IsControlPlane(node) {
			return nil
		}
		return slices.Concat(markLabels(node, labels, nil), markTaints(node, taints, nil))
	}
	edits := mark(&corev1.Node{})
	if len(edits) == 0 {
		return nil, nil
	}
	return []tasks.Change{change(fmt.Sprintf("Node %s, as kubeadm left it: %s", m.name, strings.Join(edits, ", ")), func(ctx context.Context, _ tasks.Writer) error {
		return m.client.UpdateNode(ctx, m.name, func(node *corev1.Node) { mark(node) })
	})}, nil
}
