//go:build lab

package labtest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Deploy runs a Deployment of two pods on the hosts, under a disruption budget that needs one, and waits for them.
// Each takes grace to end.
func Deploy(t testing.TB, name string, grace time.Duration, hosts ...*Host) {
	t.Helper()
	for _, host := range hosts {
		host.ImportImages(t, "busybox")
	}
	Kubectl(t, fmt.Sprintf("create deployment %s --image %s --replicas 2 -- "+
		`sh -c 'trap "sleep %d; exit" TERM; sleep 86400 & wait'`, name, BusyboxImage, int(grace.Seconds())))
	Kubectl(t, "create poddisruptionbudget "+name+" --selector app="+name+" --min-available 1")
	AwaitDeployment(t, name)
}

// AwaitDeployment waits until both its pods are available.
func AwaitDeployment(t testing.TB, name string) {
	t.Helper()
	Eventually(t, 3*time.Minute, func() error {
		available, err := availablePods(t.Context(), name)
		if err == nil && available < 2 {
			err = fmt.Errorf("%d pods of %s are available", available, name)
		}
		return err
	})
}

func availablePods(ctx context.Context, name string) (available int, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	pods, err := Client().CoreV1().Pods("default").List(ctx, metav1.ListOptions{LabelSelector: "app=" + name})
	if err != nil {
		return 0, err
	}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
			available++
		}
	}
	return available, nil
}

// Cordoned returns the names of the Nodes that are.
func Cordoned(ctx context.Context) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	nodes, err := Client().CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	return names, nil
}

// WantCordoned checks that just these Nodes are.
func WantCordoned(t testing.TB, want ...string) {
	t.Helper()
	if got, err := Cordoned(t.Context()); err != nil || !slices.Equal(got, want) {
		t.Errorf("cordoned: %q, %v; want %q", got, err, want)
	}
}

// GuardBudget fails the test if a Deployment of Deploy's is ever seen with no pod, or two nodes are seen cordoned.
func GuardBudget(t testing.TB, name string) {
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		looks := 0
		for ; t.Context().Err() == nil; time.Sleep(250 * time.Millisecond) {
			available, err := availablePods(t.Context(), name)
			if err != nil { // the API is restarting
				continue
			}
			if cordoned, _ := Cordoned(t.Context()); available == 0 || len(cordoned) > 1 {
				t.Errorf("%d pods of %s are available, and %q are cordoned", available, name, cordoned)
				return
			}
			looks++
		}
		if looks == 0 {
			t.Error("the budget was never seen")
		}
	})
}

// JoinWithKubeadm makes a worker of a host, with no help of ours.
func (h *Host) JoinWithKubeadm(t testing.TB) {
	t.Helper()
	command := ControlPlane().Sh(t, "kubeadm token create --ttl 5m --print-join-command")
	h.Sh(t, "systemctl enable --quiet kubelet; "+command+" --ignore-preflight-errors all >/dev/null")
	Eventually(t, time.Minute, func() error { // kubeadm may end before the kubelet has registered
		_, err := ControlPlane().TrySh("kubectl --kubeconfig /etc/kubernetes/admin.conf get node " + h.Name)
		return err
	})
}
