package kube_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/testkit/kubetest"
)

// poll is the longest time between two reads of a Lease.
const poll = 1300 * time.Millisecond

func lease(holder string, seconds int32, renewed time.Time) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: kube.Namespace, Name: "work"},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &holder, LeaseDurationSeconds: &seconds, RenewTime: &metav1.MicroTime{Time: renewed},
		},
	}
}

func holder(api *kubetest.API) string {
	return *kubetest.Get(api, lease("", 0, time.Time{})).Spec.HolderIdentity
}

func acquire(t *testing.T, l *kube.Lease) (held context.Context, release func()) {
	t.Helper()
	held, release, err := l.Acquire(t.Context(), time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return held, release
}

func TestOneOfTwoContendersWins(t *testing.T) {
	for name, objects := range map[string][]kubetest.Object{
		"no Lease yet":   nil,
		"a released one": {lease("", 15, time.Time{})},
	} {
		run(t, name, func(t *testing.T) {
			api := kubetest.New(t, objects...)
			errs := make(chan error)
			for range 2 {
				client := api.Connect()
				client.Intercept(func(_ context.Context, r kubetest.Request) error {
					if r.Resource == "leases" && r.Verb != "get" {
						time.Sleep(time.Millisecond) // so that both read before either writes
					}
					return nil
				})
				go func() {
					_, release, err := client.Lease("work").Acquire(t.Context(), time.Minute)
					if err == nil {
						t.Cleanup(release)
					}
					errs <- err
				}()
			}
			if err := <-errs; err != nil {
				t.Errorf("neither won: %v", err)
			}
			// The loser waits for longer than a Lease lasts, so the winner must renew it too.
			wantFailure(t, <-errs, failure.Locked, "another run still holds the Lease kube-system/work")
		})
	}
}

func TestHostsOfOneRunShareTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t)
		client := api.Connect()
		shared := client.Lease("work")
		first, releaseFirst := acquire(t, shared)
		second, releaseSecond := acquire(t, shared)
		want(t, "writes", client.Writes(), []string{"create leases work"})

		releaseFirst()
		releaseFirst() // must not count for the second host
		pass(time.Minute)
		if first.Err() == nil || second.Err() != nil || holder(api) == "" {
			t.Errorf("after one release: first %v, second %v, holder %q", first.Err(), second.Err(), holder(api))
		}
		releaseSecond()
		want(t, "holder after both", holder(api), "")

		if third, _ := acquire(t, shared); third.Err() != nil || holder(api) == "" {
			t.Errorf("a later host: %v, holder %q", third.Err(), holder(api))
		}
	})
}

func TestHeldOutlivesTheContextOfAcquire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held, release, err := kubetest.New(t).Connect().Lease("work").Acquire(within(t, time.Second), 0)
		if err != nil {
			t.Fatal(err)
		}
		defer release()
		if pass(time.Minute); held.Err() != nil {
			t.Error("the Lease ended with the context")
		}
	})
}

func TestReleaseHandsOverAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t)
		_, release := acquire(t, api.Connect().Lease("work"))
		released := time.Now().Add(20 * time.Second)
		time.AfterFunc(time.Until(released), release)
		acquire(t, api.Connect().Lease("work"))
		if waited := time.Since(released); waited < 0 || waited > poll {
			t.Errorf("won %s after the release", waited)
		}
	})
}

func TestGivingUpLeavesAnothersLeaseAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := kubetest.New(t, lease("other", 15, time.Now())).Connect()
		if _, _, err := client.Lease("work").Acquire(within(t, 5*time.Second), 0); err == nil {
			t.Error("won")
		}
		want(t, "writes", client.Writes(), nil)
	})
}

func TestDeadHoldersLeaseExpiresByOurClock(t *testing.T) {
	for name, c := range map[string]struct {
		skew    time.Duration
		seconds int32
	}{
		"its clock is behind":     {-time.Hour, 15},
		"its clock is ahead":      {time.Hour, 15},
		"it asked for a long one": {0, 40},
	} {
		run(t, name, func(t *testing.T) {
			expiry := time.Now().Add(time.Duration(c.seconds) * time.Second)
			acquire(t, kubetest.New(t, lease("dead", c.seconds, time.Now().Add(c.skew))).Connect().Lease("work"))
			if late := time.Since(expiry); late < 0 || late > poll {
				t.Errorf("won %s after the expiry", late)
			}
		})
	}
}

func TestHolderThatIsCutOffStopsBeforeAnotherWins(t *testing.T) {
	for name, fault := range map[string]kubetest.Hook{"no answer": hang, "refused": refuse} {
		run(t, name, func(t *testing.T) {
			api := kubetest.New(t)
			client := api.Connect()
			held, _ := acquire(t, client.Lease("work"))
			client.Intercept(fault)
			acquire(t, api.Connect().Lease("work"))
			if held.Err() == nil {
				t.Error("two runs hold the Lease")
			}
		})
	}
}

func TestHolderRidesOutAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := kubetest.New(t).Connect()
		held, _ := acquire(t, client.Lease("work"))
		client.Intercept(refuse)
		pass(5 * time.Second)
		client.Intercept(nil)
		if pass(time.Minute); held.Err() != nil {
			t.Error("the Lease was lost")
		}
	})
}

func TestHolderStopsWhenItsLeaseIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t)
		held, release := acquire(t, api.Connect().Lease("work"))
		api.Put(lease("other", 15, time.Now()))
		if pass(poll); held.Err() == nil {
			t.Error("it is still held")
		}
		release()
		want(t, "holder", holder(api), "other")
	})
}

func TestLeadWorksOnlyWhileItHoldsTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t, lease("other", 15, time.Now()))
		ctx, stop := context.WithCancel(t.Context())
		var working atomic.Bool
		var leading sync.WaitGroup
		leading.Go(func() {
			err := api.Connect().Lease("work").Lead(ctx, func(ctx context.Context) error {
				working.Store(true)
				<-ctx.Done()
				working.Store(false)
				time.Sleep(2 * time.Second)
				return ctx.Err()
			})
			if err != nil {
				t.Errorf("being cut short gave %v", err)
			}
		})
		pass(10 * time.Second)
		want(t, "working while another holds it", working.Load(), false)
		pass(10 * time.Second)
		want(t, "working once that has expired", working.Load(), true)
		api.Put(lease("other", 15, time.Now()))
		pass(poll)
		want(t, "working once it is lost", working.Load(), false)
		pass(20 * time.Second)
		want(t, "working once it is won again", working.Load(), true)

		stop()
		if pass(time.Second); holder(api) == "" {
			t.Error("it was given back before work returned")
		}
		leading.Wait()
		want(t, "holder at the end", holder(api), "")
	})
}

func TestLeadEndsWhenWorkFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, broken := kubetest.New(t), errors.New("broken")
		err := api.Connect().Lease("work").Lead(within(t, time.Minute), func(context.Context) error {
			time.Sleep(time.Second)
			return broken
		})
		if !errors.Is(err, broken) || holder(api) != "" {
			t.Errorf("got %v, holder %q", err, holder(api))
		}
	})
}

func TestLeaseNamesAMissingRight(t *testing.T) {
	for verb, right := range map[string]string{
		"create": "create leases in kube-system",
		"get":    "get leases work in kube-system",
		"update": "update leases work in kube-system",
	} {
		run(t, verb, func(t *testing.T) {
			client := kubetest.New(t).Connect()
			client.Deny(verb, "leases")
			_, _, err := client.Lease("work").Acquire(t.Context(), time.Minute)
			wantFailure(t, err, failure.APIForbidden, right)
			err = client.Lease("work").Lead(within(t, time.Minute), func(context.Context) error {
				return errors.New("work ran")
			})
			wantFailure(t, err, failure.APIForbidden, right)
		})
	}
}
