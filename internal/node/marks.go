package node

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// Before 1.34, `kubeadm upgrade node` and `kubeadm reset` find the runtime by this annotation.
const criSocketAnnotation = "kubeadm.alpha.kubernetes.io/cri-socket"

// planMarks keeps a Node's labels and taints. The record gains one before the Node does and loses
// it after, so that a run that dies between the two leaves none that we have forgotten is ours.
func (m *member) planMarks(ctx context.Context, _ tasks.Host) (tasks.Plan, error) {
	if m.spec.Bare {
		return skip("no inventory gives its labels and taints")
	}
	node := m.view.Node(m.name)
	if node == nil && !m.startIsOnlyPlanned() {
		return skip("there is no Node")
	}
	changes, err := m.controlPlaneMarkChanges(node)
	if err != nil {
		return tasks.Plan{}, err
	}
	if changes = append(changes, m.markChanges(node)...); len(changes) > 0 && m.machine == nil && m.isElsewhere(ctx, node) {
		m.node = node
		return tasks.Plan{}, m.nameTaken("", elsewhereHint)
	}
	return plan(changes...)
}

func (m *member) markChanges(node *corev1.Node) []tasks.Change {
	before := m.record.Clone(m.name)
	claimed := before.Clone(m.name)
	claimMarks(claimed, m.spec, node)
	marked := &corev1.Node{}
	if node != nil {
		marked = node.DeepCopy()
	}

	var changes []tasks.Change
	if !claimed.Equal(before) && (m.machine == nil || !m.Check) { // in join's plan, planRecord has shown this
		changes = m.recordChange("write", func(record *observed.Record) { claimMarks(record, m.spec, node) })
	}
	if edits := m.mark(marked, claimed); len(edits) > 0 {
		changes = append(changes, change(fmt.Sprintf("Node %s: %s", m.name, strings.Join(edits, ", ")), func(ctx context.Context, _ tasks.Writer) error {
			return m.client.UpdateNode(ctx, m.name, func(node *corev1.Node) { m.mark(node, claimed) })
		}))
	}
	released := claimed.Clone(m.name)
	if releaseMarks(released, m.spec); !released.Equal(claimed) {
		changes = append(changes, m.recordChange("trim", func(record *observed.Record) { releaseMarks(record, m.spec) })...)
	}
	return changes
}

// claimMarks records those that we are about to set. One that the Node has already is someone else's.
func claimMarks(record *observed.Record, spec *nodespec.Spec, node *corev1.Node) {
	if node == nil {
		node = &corev1.Node{}
	}
	for key, value := range spec.Labels {
		_, ours := record.Labels[key]
		if found, has := node.Labels[key]; ours || !has || found != value {
			if record.Labels == nil {
				record.Labels = map[string]string{}
			}
			record.Labels[key] = value
		}
	}
	for _, taint := range spec.Taints {
		if !hasTaint(node.Spec.Taints, taint.ToString()) && !slices.Contains(record.Taints, taint.ToString()) {
			record.Taints = append(record.Taints, taint.ToString())
		}
	}
}

func releaseMarks(record *observed.Record, spec *nodespec.Spec) {
	maps.DeleteFunc(record.Labels, func(key, _ string) bool {
		_, declared := spec.Labels[key]
		return !declared
	})
	record.Taints = slices.DeleteFunc(record.Taints, func(taint string) bool { return !hasTaint(spec.Taints, taint) })
}

// mark edits a Node, and says what it did.
func (m *member) mark(node *corev1.Node, record *observed.Record) []string {
	edits := slices.Concat(markLabels(node, m.spec.Labels, record.Labels), markTaints(node, m.spec.Taints, record.Taints))
	kubelet, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
	if m.work.managed && err == nil && kubelet.Minor() < 34 && !metav1.HasAnnotation(node.ObjectMeta, criSocketAnnotation) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, criSocketAnnotation, m.runtimeEndpoint())
		edits = append(edits, "note its runtime for kubeadm")
	}
	return edits
}

func markLabels(node *corev1.Node, declared, ours map[string]string) (edits []string) {
	for _, key := range slices.Sorted(maps.Keys(ours)) {
		_, wanted := declared[key]
		if found, has := node.Labels[key]; has && !wanted && found == ours[key] {
			delete(node.Labels, key)
			edits = append(edits, "remove label "+key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		if found, has := node.Labels[key]; !has || found != declared[key] {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, declared[key])
			edits = append(edits, fmt.Sprintf("label %s=%s", key, declared[key]))
		}
	}
	return edits
}

func markTaints(node *corev1.Node, declared []corev1.Taint, ours []string) (edits []string) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		text := taint.ToString()
		replaced := slices.ContainsFunc(declared, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
		remove := !hasTaint(declared, text) && (replaced || slices.Contains(ours, text))
		if remove {
			edits = append(edits, "remove taint "+text)
		}
		return remove
	})
	for _, taint := range declared {
		if !hasTaint(node.Spec.Taints, taint.ToString()) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
			edits = append(edits, "taint "+taint.ToString())
		}
	}
	return edits
}

func hasTaint(taints []corev1.Taint, text string) bool {
	return slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return taint.ToString() == text })
}
