package kube_test

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/testkit/kubetest"
)

// Each write is made by a real client too, to show that the case has something to send.
func TestDryRunSendsNoWrite(t *testing.T) {
	pending := request("csr", "n1")
	for name, write := range map[string]func(context.Context, *kube.Client) error{
		"Approve": func(ctx context.Context, c *kube.Client) error {
			_, err := c.Approve(ctx, &observed.CSR{Request: csr.Parse(pending), Object: pending}, "")
			return err
		},
		"DeleteCSR": func(ctx context.Context, c *kube.Client) error { return c.DeleteCSR(ctx, "csr") },
		"RequestCertificate": func(ctx context.Context, c *kube.Client) error {
			_, _, err := c.RequestCertificate(ctx, "new", pending.Spec.Request)
			return err
		},
		"CreateToken": func(ctx context.Context, c *kube.Client) error {
			return c.CreateToken(ctx, kube.TokenRequest{Token: "abcdef.0123456789abcdef", Node: "n1"})
		},
		"RevokeToken":        func(ctx context.Context, c *kube.Client) error { return c.RevokeToken(ctx, "abcdef") },
		"EnsureTokenBinding": func(ctx context.Context, c *kube.Client) error { return c.EnsureTokenBinding(ctx) },
		"EnsureBinding": func(ctx context.Context, c *kube.Client) error {
			return c.EnsureBinding(ctx, kube.ControlPlaneBindings[1])
		},
		"CreateBootstrapAccount": func(ctx context.Context, c *kube.Client) error {
			return c.CreateBootstrapAccount(ctx, kube.Namespace)
		},
		"BindBootstrapAccount": func(ctx context.Context, c *kube.Client) error {
			return c.BindBootstrapAccount(ctx, kube.Namespace)
		},
		"UpdateRecord": func(ctx context.Context, c *kube.Client) error {
			_, err := c.UpdateRecord(ctx, "n1", func(r *observed.Record) { r.Left = true })
			return err
		},
		"UpdateNode": func(ctx context.Context, c *kube.Client) error {
			return c.UpdateNode(ctx, "n1", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		},
		"DeleteNode": func(ctx context.Context, c *kube.Client) error { return c.DeleteNode(ctx, node("n1")) },
		"Drain": func(ctx context.Context, c *kube.Client) error {
			return c.Drain(ctx, "n1", must(c.Pods(ctx, "n1")), true)
		},
		"Acquire": func(ctx context.Context, c *kube.Client) error {
			held, release, err := c.Lease("work").Acquire(ctx, 0)
			if err != nil {
				return err
			}
			defer release()
			return held.Err()
		},
		"Lead": func(ctx context.Context, c *kube.Client) error {
			ran := errors.New("work ran")
			if err := c.Lease("work").Lead(ctx, func(context.Context) error { return ran }); !errors.Is(err, ran) {
				return errors.New("work did not run")
			}
			return nil
		},
	} {
		run(t, name, func(t *testing.T) {
			client := kubetest.New(t, node("n1"), pod("web"), pending).Connect()
			if err := write(within(t, time.Second), client.DryRun()); err != nil {
				t.Error(err)
			}
			want(t, "writes", client.Writes(), nil)
			if err := write(within(t, time.Second), client.Client); len(client.Writes()) == 0 {
				t.Errorf("a real client sends nothing either: %v", err)
			}
		})
	}
}
