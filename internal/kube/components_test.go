package kube_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/testkit/kubetest"
)

func TestLeaders(t *testing.T) {
	lease := func(name string, age time.Duration) *coordinationv1.Lease {
		return &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: kube.Namespace, Name: name},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: new("cp1"), LeaseDurationSeconds: new(int32(15)),
				RenewTime: new(metav1.NewMicroTime(time.Now().Add(-age))),
			},
		}
	}
	run(t, "fresh ones cost one request", func(t *testing.T) {
		client := kubetest.New(t, lease("kube-scheduler", time.Second), lease("another", time.Hour)).Connect()
		want(t, "leaders", must(client.Leaders(t.Context())), observed.Leaders{})
		want(t, "requests", client.Count("list", "leases"), 1)
	})
	run(t, "one is silent, and one has the wrong time", func(t *testing.T) {
		api := kubetest.New(t, lease("kube-scheduler", time.Minute), lease("kube-controller-manager", time.Minute))
		time.AfterFunc(2*time.Second, func() { api.Put(lease("kube-controller-manager", time.Minute)) })
		silent := must(api.Connect().Leaders(t.Context())).Silent
		want(t, "silent", slices.Collect(maps.Keys(silent)), []string{"kube-scheduler"})
	})
	run(t, "no right", func(t *testing.T) {
		client := kubetest.New(t).Connect()
		client.Deny("list", "leases")
		want(t, "leaders", must(client.Leaders(t.Context())), observed.Leaders{Forbidden: true})
	})
}
