package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// This file finds what would be lost with a node's machine, and refuses unless the user has agreed.

// Consent has one flag for each kind of loss. Nothing else, such as --yes or --force, implies one.
type Consent struct {
	EmptyDirData, UnmanagedPods, LocalVolumes bool
}

const (
	safeToEvict      = "safe-to-evict"
	autoscalerPrefix = "cluster-autoscaler.kubernetes.io/"
)

// podLosses returns a refusal for each kind of loss that evicting these pods would bring.
func podLosses(pods []corev1.Pod, consent Consent) []*tasks.Failure {
	var withData, unmanaged []string
	for _, pod := range pods {
		if disposable(pod) {
			continue
		}
		name := pod.Namespace + "/" + pod.Name
		if volumes := scratchVolumes(pod); len(volumes) > 0 && !consent.EmptyDirData {
			withData = append(withData, fmt.Sprintf("%s (%s)", name, strings.Join(volumes, ", ")))
		}
		if metav1.GetControllerOf(&pod) == nil && !consent.UnmanagedPods {
			unmanaged = append(unmanaged, name)
		}
	}
	const orAnnotate = `; or annotate each pod that may go with ` + autoscalerPrefix + safeToEvict + `: "true"`
	var refusals []*tasks.Failure
	if len(withData) > 0 {
		refusals = append(refusals, failure.New(failure.DrainBlocked,
			"these pods would lose their emptyDir data: "+strings.Join(withData, ", "),
			"save what is needed, then add --delete-emptydir-data"+orAnnotate))
	}
	if len(unmanaged) > 0 {
		refusals = append(refusals, failure.New(failure.DrainBlocked,
			"these pods have no controller, so nothing would start them elsewhere: "+strings.Join(unmanaged, ", "),
			"move them, or add --delete-unmanaged-pods"+orAnnotate))
	}
	return refusals
}

// disposable reports whether a pod has ended, is being deleted anyway, or says that it may go.
func disposable(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || pod.DeletionTimestamp != nil ||
		pod.Annotations[autoscalerPrefix+safeToEvict] == "true" || pod.Annotations[safeToEvict] == "true"
}

// scratchVolumes names the volumes whose data ends with the pod, less those that it calls expendable.
func scratchVolumes(pod corev1.Pod) []string {
	expendable := strings.Fields(strings.ReplaceAll(pod.Annotations[autoscalerPrefix+safeToEvict+"-local-volumes"], ",", " "))
	var names []string
	for _, volume := range pod.Spec.Volumes {
		if (volume.EmptyDir != nil || volume.Ephemeral != nil) && !slices.Contains(expendable, volume.Name) {
			names = append(names, volume.Name)
		}
	}
	return names
}

// livesOnlyOn reports whether a volume's data is on a node's machine, and on none that stays.
func livesOnlyOn(volume corev1.PersistentVolume, node *corev1.Node, pods []corev1.Pod, staying []*corev1.Node) bool {
	onDisk := volume.Spec.Local != nil || volume.Spec.HostPath != nil
	// A directory that several nodes could offer holds its data where the pod runs.
	if onDisk && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return observed.Mounts(pod, volume) }) {
		return true
	}
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return false
	}
	required := volume.Spec.NodeAffinity.Required
	selector := nodeaffinity.NewLazyErrorNodeSelector(required)
	selects := func(node *corev1.Node) bool {
		matched, _ := selector.Match(node) // the API has validated it
		return matched
	}
	// A cloud's disk is tied to a zone, and outlives the zone's last node. A CSI driver for local disks names the node.
	return (onDisk || namesNode(required, node)) && selects(node) && !slices.ContainsFunc(staying, selects)
}

func namesNode(selector *corev1.NodeSelector, node *corev1.Node) bool {
	for _, term := range selector.NodeSelectorTerms {
		for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if overlap(requirement.Values, []string{node.Name, node.Labels[corev1.LabelHostname]}) {
				return true
			}
		}
	}
	return false
}

// volumeLosses refuses if claims have their data on the machine that is this node now. pods are those
// on it. If successor is not nil, a volume whose directory is there is not lost.
func (m *member) volumeLosses(ctx context.Context, pods []corev1.Pod, successor tasks.Host) ([]*tasks.Failure, error) {
	if m.Consent.LocalVolumes {
		return nil, nil
	}
	volumes, err := m.client.BoundVolumes(ctx)
	if err != nil {
		return nil, err
	}
	node := m.node
	if node == nil { // its volumes outlast it, and select it by the label that every kubelet sets
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: map[string]string{corev1.LabelHostname: m.name}}}
	}
	var staying []*corev1.Node
	for _, name := range m.view.NodeNames() {
		if other := m.view.Node(name); other != nil && name != m.name && !slices.Contains(m.Leaving, m.roster.Host(name)) {
			staying = append(staying, other)
		}
	}
	var claims []string
	for _, volume := range volumes {
		if !livesOnlyOn(volume, node, pods, staying) {
			continue
		}
		if successor != nil {
			if there, err := hasDirectoryOf(ctx, successor, volume); err != nil {
				return nil, err
			} else if there {
				continue
			}
		}
		claims = append(claims, fmt.Sprintf("%s/%s (volume %s)", volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name, volume.Name))
	}
	if len(claims) == 0 {
		return nil, nil
	}
	return []*tasks.Failure{failure.New(failure.LocalVolumes,
		fmt.Sprintf("these claims have their data on the machine that has been Node %s, and no other: %s", m.name, strings.Join(claims, ", ")),
		"move the data and delete the claims; or, to go on without it, add --abandon-local-volumes")}, nil
}

// losses returns a refusal for each thing that would go with the node and these pods, and that the user has not given up.
func (m *member) losses(ctx context.Context, pods []corev1.Pod) ([]*tasks.Failure, error) {
	volumes, err := m.volumeLosses(ctx, pods, nil)
	return append(podLosses(pods, m.Consent), volumes...), err
}

// checkReplacement fails if a new machine takes a node's name while claims have data on the old one:
// their pods would start here on empty directories.
func (m *member) checkReplacement(ctx context.Context, host tasks.Host) error {
	switch {
	case !m.work.blank, m.node == nil && (m.record == nil || m.record.Left):
		return nil
	case m.node == nil && m.recordedHere(m.record): // nothing says whether it was only reset, or installed afresh
		return m.checkVolumesAreGivenUp(ctx, host)
	case m.node != nil && m.isSameMachine(ctx):
		return nil
	}
	return m.checkVolumesAreGivenUp(ctx, nil)
}

func (m *member) checkVolumesAreGivenUp(ctx context.Context, successor tasks.Host) error {
	refusals, err := m.volumeLosses(ctx, nil, successor)
	return cmp.Or(err, together(refusals))
}

func (m *member) isSameMachine(ctx context.Context) bool {
	if known := m.node.Status.NodeInfo.MachineID; known != "" && m.machine.MachineID != "" && known != m.machine.MachineID {
		return false
	}
	// Clones of one image share an ID.
	return m.recordedHere(m.record) || overlap(m.machine.Addresses, m.nodeIPs()) || m.listedAtNodesAddress(ctx, m.node)
}

// hasDirectoryOf is false for a CSI driver's volume, which is nowhere that we can look.
func hasDirectoryOf(ctx context.Context, host tasks.Host, volume corev1.PersistentVolume) (bool, error) {
	var path string
	switch source := volume.Spec; {
	case source.Local != nil:
		path = source.Local.Path
	case source.HostPath != nil:
		path = source.HostPath.Path
	default:
		return false, nil
	}
	found, err := host.Stat(ctx, path)
	return err == nil && found[0].Exists, err
}
