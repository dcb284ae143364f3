package observed

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BelongsToNode reports whether a pod is static or a DaemonSet's, and so stays when its node is drained.
func BelongsToNode(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) ||
		owner != nil && owner.Kind == "DaemonSet"
}

// Mounts reports whether a pod uses the claim that holds a volume.
func Mounts(pod corev1.Pod, volume corev1.PersistentVolume) bool {
	claim := volume.Spec.ClaimRef
	return claim != nil && claim.Namespace == pod.Namespace &&
		slices.ContainsFunc(pod.Spec.Volumes, func(used corev1.Volume) bool {
			return used.PersistentVolumeClaim != nil && used.PersistentVolumeClaim.ClaimName == claim.Name ||
				used.Ephemeral != nil && pod.Name+"-"+used.Name == claim.Name
		})
}
