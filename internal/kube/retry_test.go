package kube_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/testkit/kubetest"
)

func TestAFailingWebhookIsNamed(t *testing.T) {
	run(t, "whatever the time limit", func(t *testing.T) {
		client := kubetest.New(t).Connect()
		client.Intercept(func(context.Context, kubetest.Request) error {
			return apierrors.NewInternalError(errors.New(`failed calling webhook "policy.example.com": EOF`))
		})
		for _, limit := range []time.Duration{5 * time.Second, time.Hour} {
			began := time.Now()
			wantFailure(t, client.CreateTestPod(within(t, limit), "n", "pause"), failure.TaskFailed,
				"policy.example.com")
			want(t, "it gave up within a minute", time.Since(began) < time.Minute, true)
		}
		want(t, "the API counts as lost", client.LostWithin(time.Hour), false)
	})
}

func TestAWatchThatKeepsFailingBacksOff(t *testing.T) {
	run(t, "each list is at once out of date", func(t *testing.T) {
		api := kubetest.New(t)
		client := api.Connect()
		view := must(client.Watch(t.Context()))
		defer view.Close()
		client.Intercept(func(_ context.Context, r kubetest.Request) error {
			if r.Verb == "watch" {
				return apierrors.NewResourceExpired("too old")
			}
			return nil
		})
		api.CloseWatches()
		pass(time.Minute)
		if lists := client.Count("list", "nodes"); lists < 3 || lists > 70 {
			t.Errorf("%d lists in a minute", lists)
		}
	})
}

func TestPingsAreShared(t *testing.T) {
	for name, test := range map[string]struct {
		answer error
		lost   bool
	}{
		"slow":    {nil, false},
		"refused": {apierrors.NewUnauthorized("no"), false},
		"lost":    {apierrors.NewServiceUnavailable("down"), true},
	} {
		run(t, name, func(t *testing.T) {
			client := kubetest.New(t).Connect()
			var requests atomic.Int32
			client.Intercept(func(context.Context, kubetest.Request) error {
				requests.Add(1)
				time.Sleep(2 * time.Second)
				return test.answer
			})
			var callers sync.WaitGroup
			for range 200 {
				callers.Go(func() { want(t, "the API counts as lost", client.Ping(t.Context()) != nil, test.lost) })
				time.Sleep(time.Millisecond)
			}
			callers.Wait()
			want(t, "requests", requests.Load(), 2)
		})
	}
}

func TestAStaleRecordDoesNotReplaceALaterOne(t *testing.T) {
	run(t, "in the view", func(t *testing.T) {
		client := kubetest.New(t).Connect()
		view := must(client.Watch(t.Context()))
		defer view.Close()
		stale := must(client.UpdateRecord(t.Context(), "n", func(r *observed.Record) { r.Host = "n" }))
		must(client.UpdateRecord(t.Context(), "n", func(r *observed.Record) { r.Left = true }))
		pass(time.Second)
		view.PutRecord(stale)
		want(t, "left", view.Record("n").Left, true)
	})
}
