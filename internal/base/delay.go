package base

import (
	"context"
	"time"
)

// Sleep waits, lending the host's fork through lend.
func Sleep(ctx context.Context, lend func(func() error) error, duration time.Duration) error {
	if duration <= 0 {
		return context.Cause(ctx)
	}
	return lend(func() error {
		select {
		case <-time.After(duration):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

// Seconds converts a playbook's number, however large, to a duration.
func Seconds(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(seconds, century) * float64(time.Second))
}
