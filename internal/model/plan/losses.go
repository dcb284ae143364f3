package plan

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/base/failure"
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

func (q *inquiry) evictable() []corev1.Pod {
	pods := known(q, q.Pods, NeedPods{})
	return pods.Evictable()
}

// losses returns a refusal for each thing that would go with the node, and that the user has not given up.
func (q *inquiry) losses(want LeaveSpec) []*tasks.Failure {
	pods := q.evictable()
	refusals := podLosses(pods, want.Consent)
	if !want.Consent.LocalVolumes {
		refusals = append(refusals, q.checkVolumes(volumeQuestion{pods: pods, leaving: want.Leaving}))
	}
	return failed(refusals...)
}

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
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed ||
		pod.DeletionTimestamp != nil ||
		pod.Annotations[autoscalerPrefix+safeToEvict] == "true" || pod.Annotations[safeToEvict] == "true"
}

// scratchVolumes names the volumes whose data ends with the pod, less those that it calls expendable.
func scratchVolumes(pod corev1.Pod) []string {
	list := pod.Annotations[autoscalerPrefix+safeToEvict+"-local-volumes"]
	expendable := strings.Fields(strings.ReplaceAll(list, ",", " "))
	var names []string
	for _, volume := range pod.Spec.Volumes {
		if (volume.EmptyDir != nil || volume.Ephemeral != nil) && !slices.Contains(expendable, volume.Name) {
			names = append(names, volume.Name)
		}
	}
	return names
}
