package kube_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/testkit/kubetest"
)

const evictWeb = "create pods/eviction web"

func pod(name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: name}, Spec: corev1.PodSpec{NodeName: "n1"}}
	for _, edit := range edits {
		edit(p)
	}
	return p
}

func ofDaemonSet(p *corev1.Pod) {
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
}

func replacement(p *corev1.Pod) { p.UID = "replacement" }

func attachment(volume, node string) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: "csi-" + volume},
		Spec: storagev1.VolumeAttachmentSpec{
			NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume},
		},
	}
}

func refusal(err *apierrors.StatusError, cause metav1.CauseType, message string) error {
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: cause, Message: message}}
	return err
}

var overBudget = refusal(apierrors.NewTooManyRequests("no", 10), policyv1.DisruptionBudgetCause, "web needs 2 pods")

func onEviction(answer func() error) kubetest.Hook {
	return func(_ context.Context, r kubetest.Request) error {
		if r.Resource == "pods/eviction" {
			return answer()
		}
		return nil
	}
}

func evictable(t *testing.T, client *kubetest.Connection) []corev1.Pod {
	return (&observed.Pods{Items: must(client.Pods(t.Context(), "n1"))}).Evictable()
}

// drain drains n1 for up to a minute, and says how long that took.
func drain(t *testing.T, client *kubetest.Connection, kubeletAlive bool) (time.Duration, error) {
	began := time.Now()
	err := client.Drain(within(t, time.Minute), "n1", evictable(t, client), kubeletAlive)
	return time.Since(began), err
}

func wantDrained(t *testing.T, client *kubetest.Connection, kubeletAlive bool, after time.Duration) {
	t.Helper()
	if took, err := drain(t, client, kubeletAlive); err != nil || took < after || took > after+time.Second {
		t.Errorf("got %v after %s, want success after %s", err, took, after)
	}
}

func TestDrainEvictsOnceAndWaitsForThePodToGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t, pod("web"), pod("agent", ofDaemonSet),
			pod("static", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""} }),
			pod("elsewhere", func(p *corev1.Pod) { p.Spec.NodeName = "n2" }))
		client := api.Connect()
		time.AfterFunc(30*time.Second, func() { api.Delete(pod("web")) })
		wantDrained(t, client, true, 30*time.Second)
		want(t, "writes", client.Writes(), []string{evictWeb})
	})
}

func TestDrainWaitsOutABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t, pod("web"))
		client := api.Connect()
		client.Intercept(onEviction(func() error { return overBudget }))
		time.AfterFunc(25*time.Second, func() { client.Intercept(nil) })
		wantDrained(t, client, false, 25*time.Second)
		if kubetest.Get(api, pod("web")).DeletionTimestamp == nil {
			t.Error("the pod was not evicted")
		}
	})
}

func TestDrainSparesAPodThatTookTheNameOfOneGiven(t *testing.T) {
	run(t, "before the drain", func(t *testing.T) {
		api := kubetest.New(t, pod("web"))
		client := api.Connect()
		pods := evictable(t, client)
		api.Put(pod("web", replacement))
		if err := client.Drain(within(t, time.Minute), "n1", pods, true); err != nil {
			t.Error(err)
		}
		want(t, "writes", client.Writes(), nil)
	})
	run(t, "just before its eviction", func(t *testing.T) {
		api := kubetest.New(t, pod("web"))
		client := api.Connect()
		client.Intercept(onEviction(func() error {
			api.Put(pod("web", replacement))
			return nil
		}))
		wantDrained(t, client, true, 0)
		if kubetest.Get(api, pod("web")).DeletionTimestamp != nil {
			t.Error("it was evicted")
		}
	})
}

func TestDrainOfAPodThatHasJustGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t, pod("web"))
		client := api.Connect()
		client.Intercept(onEviction(func() error {
			api.Delete(pod("web"))
			return nil
		}))
		wantDrained(t, client, true, 0)
	})
}

func TestDrainDoesNotWaitForADeadKubelet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := kubetest.New(t, pod("web"), attachment("data", "n1")).Connect()
		wantDrained(t, client, false, 0)
		want(t, "writes", client.Writes(), []string{evictWeb})
	})
}

func TestDrainWaitsOnlyForVolumesThatWillDetach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logs := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "logs"}}
		logs.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "apps", Name: "claim"}
		logs.Status.Phase = corev1.VolumeBound
		agent := pod("agent", ofDaemonSet)
		agent.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "claim"},
		}}}
		api := kubetest.New(t, agent, logs, attachment("logs", "n1"), attachment("data", "n1"), attachment("x", "n2"))
		time.AfterFunc(20*time.Second, func() { api.Delete(attachment("data", "n1")) })
		wantDrained(t, api.Connect(), true, 20*time.Second)
	})
}

func TestDrainThatRunsOutOfTimeNamesTheObstacles(t *testing.T) {
	twoBudgets := apierrors.NewInternalError(errors.New("more than one PodDisruptionBudget"))
	terminating := refusal(apierrors.NewForbidden(corev1.Resource("pods"), "web", errors.New("apps is terminating")),
		corev1.NamespaceTerminatingCause, "")
	const refused = "pod apps/web can't be evicted: "
	for name, c := range map[string]struct {
		objects []kubetest.Object
		refusal error
		want    string
	}{
		"a budget":                {[]kubetest.Object{pod("web")}, overBudget, refused + "web needs 2 pods"},
		"two budgets":             {[]kubetest.Object{pod("web")}, twoBudgets, refused + twoBudgets.Error()},
		"a terminating namespace": {[]kubetest.Object{pod("web")}, terminating, refused + terminating.Error()},
		"slow pods": {
			[]kubetest.Object{pod("db"), pod("web")}, nil,
			"pod apps/db is still terminating\npod apps/web is still terminating",
		},
		"a volume": {
			[]kubetest.Object{attachment("data", "n1")}, nil,
			"volume data (VolumeAttachment csi-data) is still attached",
		},
	} {
		run(t, name, func(t *testing.T) {
			client := kubetest.New(t, c.objects...).Connect()
			client.Intercept(onEviction(func() error { return c.refusal }))
			_, err := drain(t, client, true)
			wantFailure(t, err, failure.DrainBlocked, c.want)
		})
	}
	run(t, "in the middle of a request", func(t *testing.T) {
		client := kubetest.New(t, pod("web")).Connect()
		time.AfterFunc(50*time.Second, func() { client.Intercept(hang) })
		_, err := drain(t, client, true)
		wantFailure(t, err, failure.DrainBlocked, "pod apps/web is still terminating")
	})
}

func TestDrainWithoutTheRightFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := kubetest.New(t, pod("web")).Connect()
		client.Deny("create", "pods/eviction")
		took, err := drain(t, client, true)
		wantFailure(t, err, failure.APIForbidden, "cannot evict pod apps/web")
		want(t, "time taken", took, 0)
	})
}

func TestBudgets(t *testing.T) {
	var budgets []kubetest.Object
	for _, namespace := range []string{"apps", "db", "unused"} {
		budgets = append(budgets,
			&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: namespace}})
	}
	pods := []corev1.Pod{*pod("a"), *pod("b"), *pod("c", func(p *corev1.Pod) { p.Namespace = "db" })}
	for name, c := range map[string]struct {
		inApps error
		want   []string
		fails  bool
	}{
		"each namespace once":      {want: []string{"apps", "db"}},
		"one that we may not read": {apierrors.NewForbidden(policyv1.Resource("x"), "", nil), []string{"db"}, false},
		"any other refusal":        {apierrors.NewBadRequest("no"), nil, true},
	} {
		run(t, name, func(t *testing.T) {
			client := kubetest.New(t, budgets...).Connect()
			client.Intercept(func(_ context.Context, r kubetest.Request) error {
				return map[string]error{"apps": c.inApps}[r.Namespace]
			})
			found, err := client.Budgets(t.Context(), pods)
			var names []string
			for _, budget := range found {
				names = append(names, budget.Name)
			}
			want(t, "budgets", names, c.want)
			want(t, "fails", err != nil, c.fails)
		})
	}
}
