package system

import (
	"context"
	"fmt"
	"time"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/remote"
	"github.com/installer/installer/tasks"
)

// retryPolicy says how long to keep trying a host that may be down. Its times are in seconds.
type retryPolicy struct {
	total, attempt, pause float64
	// argument names the module argument that sets total, for the hint.
	argument string
}

// await retries even a refused login, as a host that is booting turns users away.
func (p retryPolicy) await(ctx context.Context, host tasks.Host, what string, try func(context.Context) error) error {
	deadline, pause := time.Now().Add(base.Seconds(p.total)), base.Seconds(p.pause)
	for {
		attempt, cancel := context.WithTimeout(remote.Afresh(ctx), base.Seconds(max(p.attempt, 1)))
		err := try(attempt)
		cancel()
		if err == nil || failure.From(err, "").Code == failure.SSHHostKey {
			return err
		}
		if time.Now().After(deadline) {
			return failure.New(failure.Timeout, fmt.Sprintf("waited %g s for %s: %v", p.total, what, err),
				"Look at the host's console, or raise "+p.argument+".")
		}
		if failure.From(err, "").Code == failure.SSHAuth {
			pause = max(pause, 10*time.Second) // sshd penalises quick failures
		}
		if err := base.Sleep(ctx, host.Wait, pause); err != nil {
			return err
		}
	}
}
