package kube

import (
	"context"
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/installer/installer/internal/model/observed"
)

// Node reads a Node as it is now. It returns nil if there is none.
func (c *Client) Node(ctx context.Context, name string) (*corev1.Node, error) {
	return find(ctx, c, "read Node "+name, func(ctx context.Context) (*corev1.Node, error) {
		return c.api.nodes().Get(ctx, name, metav1.GetOptions{})
	})
}

// NodeNames lists the cluster's Nodes.
func (c *Client) NodeNames(ctx context.Context) ([]string, error) {
	list, err := fetch(ctx, c, "list nodes", func(ctx context.Context) (*corev1.NodeList, error) {
		return c.api.nodes().List(ctx, metav1.ListOptions{})
	})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, node := range list.Items {
		names = append(names, node.Name)
	}
	return names, nil
}

// UpdateNode applies change to the latest Node, if it exists, and sends only what differs.
func (c *Client) UpdateNode(ctx context.Context, name string, change func(*corev1.Node)) error {
	return retryOnRace(func() error {
		before, err := c.Node(ctx, name)
		if before == nil {
			return err
		}
		after := before.DeepCopy()
		change(after)
		// Clearing this puts the resourceVersion in the patch, so that it fails if the Node has changed. A patch
		// replaces the whole list of taints, which others write too.
		before.ResourceVersion = ""
		patch, err := patchBetween(before, after)
		if err != nil {
			return err
		}
		return c.write(ctx, "update Node "+name, func(ctx context.Context) error {
			_, err := c.api.nodes().Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
			return err
		})
	})
}

func patchBetween(before, after *corev1.Node) ([]byte, error) {
	from, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateTwoWayMergePatch(from, to, corev1.Node{})
}

// DeleteNode deletes that very Node, and not a later one of the same name.
func (c *Client) DeleteNode(ctx context.Context, node *corev1.Node) error {
	return ignoreNotFound(c.write(ctx, "delete Node "+node.Name, func(ctx context.Context) error {
		return c.api.nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
	}))
}

// Heartbeat reads a Node's Lease. A new Node may have none yet, so its status counts too.
func (c *Client) Heartbeat(ctx context.Context, node *corev1.Node) (observed.Heartbeat, error) {
	beat := observed.Heartbeat{At: observed.ReadyCondition(node).LastHeartbeatTime.Time, Interval: 10 * time.Second}
	lease, err := find(ctx, c, "read the Lease of "+node.Name,
		func(ctx context.Context) (*coordinationv1.Lease, error) {
			return c.api.leases(corev1.NamespaceNodeLease).Get(ctx, node.Name, metav1.GetOptions{})
		})
	if lease == nil {
		return beat, err
	}
	if renewed := lease.Spec.RenewTime; renewed != nil && renewed.After(beat.At) {
		beat.At = renewed.Time
	}
	if duration := lease.Spec.LeaseDurationSeconds; duration != nil && *duration > 0 {
		beat.Interval = time.Duration(*duration) * time.Second / 4 // as the kubelet renews it
	}
	return beat, nil
}

// Pods lists the pods on a node.
func (c *Client) Pods(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := fetch(ctx, c, "list the pods on "+node, func(ctx context.Context) (*corev1.PodList, error) {
		return c.api.pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}
