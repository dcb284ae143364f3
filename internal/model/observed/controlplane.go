package observed

import (
	"crypto/x509"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Components is what the API shows of the controller-manager and the scheduler.
type Components struct {
	// Pods are the static pods of every control-plane host.
	Pods []corev1.Pod
	// Forbidden says that the kubeconfig's user may not list them.
	Forbidden bool
}

// Leaders says which of those two has no instance at work, anywhere in the cluster.
type Leaders struct {
	// Silent has, by component, the last renewal of a Lease that is no longer renewed.
	Silent    map[string]time.Time
	Forbidden bool
}

// Expiring is a certificate, named for a person.
type Expiring struct {
	Name     string
	NotAfter time.Time
	// Certificate is set for one that was read from a host.
	Certificate *x509.Certificate
}

// TestPod is a node's test pod.
type TestPod struct {
	// Object is nil if there is none.
	Object *corev1.Pod
	PodNews
}

// PodNews is what a kubelet has said of a pod in events, which come before its status does.
type PodNews struct {
	// Started says that the container has been started. It may yet fail at once.
	Started bool
	// Warning is the last one.
	Warning string
}
