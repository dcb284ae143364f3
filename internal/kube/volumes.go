package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/model/observed"
)

// BoundVolumes lists the PersistentVolumes that a claim holds.
func (c *Client) BoundVolumes(ctx context.Context) ([]corev1.PersistentVolume, error) {
	list, err := fetch(ctx, c, "list the PersistentVolumes",
		func(ctx context.Context) (*corev1.PersistentVolumeList, error) {
			return c.api.volumes().List(ctx, metav1.ListOptions{})
		})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(volume corev1.PersistentVolume) bool {
		return volume.Status.Phase != corev1.VolumeBound || volume.Spec.ClaimRef == nil
	}), nil
}

// Attached describes the volumes that have yet to be detached from a node. Those of a pod that stays
// to the end, such as a DaemonSet's, never would be, and are left out.
func (c *Client) Attached(ctx context.Context, node string) ([]string, error) {
	list, err := fetch(ctx, c, "list the VolumeAttachments",
		func(ctx context.Context) (*storagev1.VolumeAttachmentList, error) {
			return c.api.attachments().List(ctx, metav1.ListOptions{})
		})
	if err != nil {
		return nil, err
	}
	attachments := slices.DeleteFunc(list.Items, func(one storagev1.VolumeAttachment) bool {
		return one.Spec.NodeName != node || one.Spec.Source.PersistentVolumeName == nil
	})
	if len(attachments) == 0 {
		return nil, nil
	}
	pods, err := c.Pods(ctx, node)
	if err != nil {
		return nil, err
	}
	volumes, err := c.BoundVolumes(ctx)
	if err != nil {
		return nil, err
	}
	staying := map[string]bool{}
	for _, volume := range volumes {
		staying[volume.Name] = slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return observed.BelongsToNode(pod) && observed.Mounts(pod, volume)
		})
	}
	var found []string
	for _, attachment := range attachments {
		if name := *attachment.Spec.Source.PersistentVolumeName; !staying[name] {
			found = append(found, fmt.Sprintf("volume %s (VolumeAttachment %s)", name, attachment.Name))
		}
	}
	return found, nil
}
