package kube_test

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/testkit/kubetest"
)

// run is t.Run with a fake clock.
func run(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// pass lets fake time go by, and returns when every goroutine has done what it can.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func want[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantFailure(t *testing.T, err error, code, text string) {
	t.Helper()
	if err == nil || failure.From(err, "").Code != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want the failure %s with %q", err, code, text)
	}
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// hang is a network that drops every packet.
func hang(ctx context.Context, _ kubetest.Request) error {
	<-ctx.Done()
	return ctx.Err()
}

// refuse is a server that is down.
func refuse(context.Context, kubetest.Request) error { return syscall.ECONNREFUSED }

func node(name string, addresses ...string) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, address := range addresses {
		n.Status.Addresses = append(n.Status.Addresses, corev1.NodeAddress{Address: address})
	}
	return n
}
