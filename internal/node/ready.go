package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

const (
	cloudProviderTaint    = "node.cloudprovider.kubernetes.io/uninitialized"
	cloudProviderHint     = "check the cloud controller manager; if the cluster has none, remove the kubelet's flag cloud-provider"
	cloudProviderPatience = 30 * time.Second
)

// awaitReady waits until the Node can take pods.
func (m *member) awaitReady(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	// The flag is for a CNI that comes later, not a licence to take working nodes down one by one.
	if m.NoWaitReady && (m.done.start == nil || !m.work.working || !observed.IsReady(m.node)) {
		return skip("--no-wait-ready")
	}
	return m.await(ctx, host, func(ctx context.Context) (*obstacle, error) {
		if !m.done.registered {
			if found, err := m.lookForHeartbeat(ctx); found != nil || err != nil {
				return found, err
			}
		}
		return m.lookForReady(ctx)
	})
}

func (m *member) lookForReady(ctx context.Context) (*obstacle, error) {
	node := m.view.Node(m.name)
	switch {
	case awaitsCloudProvider(node):
		return &obstacle{
			Failure:  failure.New(failure.NodeNotReady, fmt.Sprintf("the cloud provider has not initialised Node %s, so it takes no pods", m.name), cloudProviderHint),
			patience: cloudProviderPatience, key: "cloud",
		}, nil
	case observed.IsReady(node):
		return nil, nil
	case !strings.Contains(observed.ReadyCondition(node).Message, "NetworkPluginNotReady"):
		return m.notReady(node, forever), nil
	}
	// A CNI's agent may take minutes to pull and start, but its pod is placed within seconds.
	found := m.notReady(node, forever)
	found.Hint = "see why the CNI's pod on the node has not set up its network: kubectl get pods -A --field-selector spec.nodeName=" + m.name
	if pods, err := m.client.Pods(ctx, m.name); err == nil && !slices.ContainsFunc(pods, mayBeCNIAgent) {
		found.Hint = "the host has no CNI config, and no pod on it will write one: install a CNI, or pass --no-wait-ready if it comes later"
		found.patience, found.key = 10*time.Second, "cni"
	}
	return found, nil
}

func mayBeCNIAgent(pod corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return pod.Spec.HostNetwork && !static && pod.Labels["k8s-app"] != "kube-proxy"
}

func (m *member) notReady(node *corev1.Node, patience time.Duration) *obstacle {
	return &obstacle{
		Failure:  failure.New(failure.NodeNotReady, fmt.Sprintf("Node %s is not Ready: %s", m.name, describeReady(node)), "see: kubectl describe node "+m.name),
		patience: patience,
	}
}

func describeReady(node *corev1.Node) string {
	condition := observed.ReadyCondition(node)
	if condition.Type == "" {
		return "it has reported no status"
	}
	return fmt.Sprintf("%s: %s", condition.Reason, condition.Message)
}

func awaitsCloudProvider(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == cloudProviderTaint })
}
