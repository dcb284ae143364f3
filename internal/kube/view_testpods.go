package kube

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/installer/installer/internal/model/observed"
)

// FollowTestPods has the View follow the test pods and their events from now on, with one watch of each for all
// nodes. Without those rights a pod is only polled, and its failure less well explained.
func (v *View) FollowTestPods(ctx context.Context, c *Client) {
	pods, events := c.api.pods(Namespace), c.api.events(Namespace)
	for _, m := range []*mirror{
		{
			resource: "pods", selector: testPodLabel, list: listOf(pods.List), watch: pods.Watch,
			put: func(pod runtime.Object) { v.Wake(pod.(*corev1.Pod).Spec.NodeName) },
		},
		{
			resource: "events", put: v.putEvent,
			// The past is of no use, and may be vast. This list only gives the version to watch from.
			list: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
				list, err := events.List(ctx, metav1.ListOptions{Limit: 1})
				if err != nil {
					return nil, err
				}
				return &corev1.EventList{ListMeta: metav1.ListMeta{ResourceVersion: list.ResourceVersion}}, nil
			},
			watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = "involvedObject.kind=Pod"
				return events.Watch(ctx, options)
			},
		},
	} {
		m.client, m.remove = c, func(string) {}
		_, _ = v.followed.Get(ctx, m.resource, func() (struct{}, error) {
			err := m.load(ctx)
			if err == nil {
				v.stopped.Go(func() { _ = m.follow(v.life) })
			}
			return struct{}{}, ignoreForbidden(err)
		})
	}
}

func (v *View) putEvent(object runtime.Object) {
	event := object.(*corev1.Event)
	if !strings.HasPrefix(event.InvolvedObject.Name, testPodPrefix) {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	news := v.podNews[event.InvolvedObject.UID]
	switch {
	case event.Reason == "Started":
		news.Started = true
	// These two are of pods that start all the same.
	case event.Type != corev1.EventTypeWarning, event.Reason == "MissingClusterDNS", event.Reason == "DNSConfigForming":
		return
	default:
		news.Warning = event.Message
	}
	v.podNews[event.InvolvedObject.UID] = news
	v.wake(event.Source.Host)
}

// TestPod reads a node's test pod, and while it is pending adds what its events have said.
func (v *View) TestPod(ctx context.Context, c *Client, node string) (test observed.TestPod, err error) {
	test.Object, err = find(ctx, c, "read the test pod", func(ctx context.Context) (*corev1.Pod, error) {
		return c.api.pods(Namespace).Get(ctx, testPodName(node), metav1.GetOptions{})
	})
	if test.Object != nil && test.Object.Status.Phase == corev1.PodPending {
		v.mu.RLock()
		defer v.mu.RUnlock()
		test.PodNews = v.podNews[test.Object.UID]
	}
	return test, err
}

// StopTestPod deletes one that has started, and first sees the kubelet stop it: its sandbox would outlive a kubelet
// that is stopped straight after a join. If that takes too long, it is deleted all the same.
func (v *View) StopTestPod(ctx context.Context, c *Client, node string) error {
	patient, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	// A kubelet reports these only once the sandbox is down, and removes the pod itself a second later.
	final := []corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed}
	for err := c.EndTestPod(patient, node); err == nil && !c.dryRun; {
		changed := v.Changed(node)
		var test observed.TestPod
		if test, err = v.TestPod(patient, c, node); test.Object == nil || slices.Contains(final, test.Object.Status.Phase) {
			break
		}
		select {
		case <-changed:
		case <-time.After(time.Second):
		}
	}
	return c.DeleteTestPod(ctx, node)
}
