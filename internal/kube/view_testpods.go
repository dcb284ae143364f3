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
// nodes. Without those rights a pod and its events are polled.
func (v *View) FollowTestPods(ctx context.Context, c *Client) {
	pods, events, nodeOf := c.api.pods(Namespace), c.api.events(Namespace), map[string]string{}
	v.follow(ctx, &mirror{
		client: c, resource: "pods", selector: testPodLabel, list: listOf(pods.List), watch: pods.Watch,
		put: func(object runtime.Object) {
			pod := object.(*corev1.Pod)
			nodeOf[pod.Name] = pod.Spec.NodeName
			v.Wake(pod.Spec.NodeName)
		},
		remove: func(name string) { v.Wake(nodeOf[name]) },
	})
	v.follow(ctx, &mirror{
		client: c, resource: "events", put: v.putEvent, remove: func(string) {},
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
	})
}

// follow starts a mirror, unless the View has had one of that resource.
func (v *View) follow(ctx context.Context, m *mirror) {
	_, _ = v.begun.Get(ctx, m.resource, func() (struct{}, error) {
		err := m.load(ctx)
		v.mu.Lock()
		defer v.mu.Unlock()
		if err == nil && v.life.Err() == nil {
			v.following[m.resource] = true
			v.stopped.Go(func() {
				_ = m.follow(v.life)
				v.mu.Lock()
				defer v.mu.Unlock()
				v.following[m.resource] = false
			})
		}
		return struct{}{}, ignoreForbidden(err)
	})
}

func (v *View) putEvent(object runtime.Object) {
	event := object.(*corev1.Event)
	v.mu.Lock()
	defer v.mu.Unlock()
	pod := event.InvolvedObject
	if news := withEvent(v.podNews[pod.UID], event); strings.HasPrefix(pod.Name, testPodPrefix) &&
		news != v.podNews[pod.UID] {
		v.podNews[pod.UID] = news
		v.wake(event.Source.Host)
	}
}

func withEvent(news observed.PodNews, event *corev1.Event) observed.PodNews {
	switch {
	case event.Reason == "Started" && event.InvolvedObject.FieldPath == "spec.containers{"+testContainer+"}":
		news.Started = true
	case event.Reason == "MissingClusterDNS", event.Reason == "DNSConfigForming": // such a pod starts all the same
	case event.Type == corev1.EventTypeWarning:
		news.Warning = event.Message
	}
	return news
}

// TestPod reads a node's test pod, and while it is pending adds what its events have said.
func (v *View) TestPod(ctx context.Context, c *Client, node string) (test observed.TestPod, err error) {
	test.Object, err = find(ctx, c, "read the test pod", func(ctx context.Context) (*corev1.Pod, error) {
		return c.api.pods(Namespace).Get(ctx, testPodName(node), metav1.GetOptions{})
	})
	if test.Object == nil || test.Object.Status.Phase != corev1.PodPending {
		return test, err
	}
	v.mu.RLock()
	news, current := v.podNews[test.Object.UID], v.following["events"]
	v.mu.RUnlock()
	if test.PodNews = news; current {
		return test, nil
	}
	events, err := fetch(ctx, c, "list the test pod's events", func(ctx context.Context) (*corev1.EventList, error) {
		return c.api.events(Namespace).List(ctx,
			metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(test.Object.UID)})
	})
	if err != nil {
		return test, ignoreForbidden(err)
	}
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int {
		return a.LastTimestamp.Compare(b.LastTimestamp.Time)
	})
	for _, event := range events.Items {
		test.PodNews = withEvent(test.PodNews, &event)
	}
	return test, nil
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
		if test, err = v.TestPod(patient, c, node); test.Object == nil ||
			slices.Contains(final, test.Object.Status.Phase) {
			break
		}
		select {
		case <-changed:
		case <-time.After(time.Second):
		}
	}
	return c.DeleteTestPod(ctx, node)
}
