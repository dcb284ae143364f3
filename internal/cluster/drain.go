package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubectl/pkg/drain"

	"github.com/installer/installer/internal/failure"
)

// drainer evicts as `kubectl drain --force --ignore-daemonsets --delete-emptydir-data` does.
func (c *Client) drainer(ctx context.Context) *drain.Helper {
	return &drain.Helper{
		Ctx: ctx, Client: c.api, Out: io.Discard, ErrOut: io.Discard,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		GracePeriodSeconds: -1, EvictErrorRetryDelay: 2 * time.Second,
	}
}

// PodsToDrain lists the pods that draining a node would evict.
func (c *Client) PodsToDrain(ctx context.Context, node string) ([]corev1.Pod, error) {
	return fetch(ctx, c, "list the pods on "+node, func(ctx context.Context) ([]corev1.Pod, error) {
		list, errs := c.drainer(ctx).GetPodsForDeletion(node)
		if len(errs) > 0 {
			return nil, errors.Join(errs...)
		}
		return list.Pods(), nil
	})
}

// Drain evicts a node's pods, as their disruption budgets allow, and waits until they are gone.
// A dead kubelet never confirms that, so with one it waits only for the evictions.
func (c *Client) Drain(ctx context.Context, node string, kubeletAlive bool) error {
	for {
		pods, err := c.PodsToDrain(ctx, node)
		if err != nil {
			return err
		}
		drainer := c.drainer(ctx)
		if !kubeletAlive {
			drainer.SkipWaitForDeleteTimeoutSeconds = 1
		}
		if err = drainer.DeleteOrEvictPods(pods); err == nil {
			return nil
		}
		// The library flattens its errors, so an outage is told from a refusal by asking.
		if ctx.Err() == nil && c.Ping(ctx) != nil {
			continue
		}
		return c.explainDrain(ctx, node, err)
	}
}

func (c *Client) explainDrain(ctx context.Context, node string, cause error) error {
	timedOut := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	pods, err := c.PodsToDrain(ctx, node)
	if err != nil || len(pods) == 0 {
		return err
	}
	var reasons []string
	for _, pod := range pods {
		reason := fmt.Sprintf("pod %s/%s is still there", pod.Namespace, pod.Name)
		if pod.DeletionTimestamp != nil {
			reason = fmt.Sprintf("pod %s/%s is still terminating", pod.Namespace, pod.Name)
		} else if budgets, _ := c.budgetsOf(ctx, pod); len(budgets) > 0 {
			reason = heldBy(pod, budgets[0])
		}
		reasons = append(reasons, reason)
	}
	blocked := failure.New(failure.DrainBlocked, strings.Join(reasons, "\n"),
		"make room for the pod elsewhere or relax its budget, then run leave again; or keep the node with: installer join --rejoin --limit HOST")
	if !timedOut {
		blocked.Evidence = map[string]string{"eviction": cause.Error()}
	}
	return blocked
}

// CheckDrainable fails if a disruption budget would never let one of the pods go: it allows no
// disruption although every pod that it covers is healthy.
func (c *Client) CheckDrainable(ctx context.Context, pods []corev1.Pod) error {
	var reasons []string
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
			continue
		}
		budgets, err := c.budgetsOf(ctx, pod)
		if err != nil && !apierrors.IsForbidden(err) { // without the right, the eviction itself will tell
			return err
		}
		for _, budget := range budgets {
			status := budget.Status
			if status.ObservedGeneration == budget.Generation && status.ExpectedPods > 0 && status.DesiredHealthy >= status.ExpectedPods && status.CurrentHealthy >= status.ExpectedPods {
				reasons = append(reasons, heldBy(pod, budget))
			}
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return failure.New(failure.DrainBlocked, strings.Join(reasons, "\n"), "add a replica or relax the budget, then run leave again; nothing was changed")
}

func heldBy(pod corev1.Pod, budget policyv1.PodDisruptionBudget) string {
	return fmt.Sprintf("pod %s/%s is held by PodDisruptionBudget %s, which needs %d healthy and has %d",
		pod.Namespace, pod.Name, budget.Name, budget.Status.DesiredHealthy, budget.Status.CurrentHealthy)
}

func (c *Client) budgetsOf(ctx context.Context, pod corev1.Pod) ([]policyv1.PodDisruptionBudget, error) {
	list, err := fetch(ctx, c, "list disruption budgets", func(ctx context.Context) (*policyv1.PodDisruptionBudgetList, error) {
		return c.api.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	})
	if err != nil {
		return nil, err
	}
	var budgets []policyv1.PodDisruptionBudget
	for _, budget := range list.Items {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			budgets = append(budgets, budget)
		}
	}
	return budgets, nil
}
