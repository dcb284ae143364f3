package system

import (
	"context"
	"time"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type connectionTask struct {
	Timeout        float64 `arg:"timeout" default:"600" help:"Seconds to keep trying."`
	ConnectTimeout float64 `arg:"connect_timeout" default:"20" help:"Seconds for each attempt."`
	Delay          float64 `arg:"delay" help:"Seconds to wait first."`
	Sleep          float64 `arg:"sleep" default:"1" help:"Seconds between attempts."`
}

type connectionResult struct {
	Changed bool `json:"changed"`
	Elapsed int  `json:"elapsed"`
}

// Plan makes the wait an opaque step, which check mode skips: what it waits for has not been started.
func (t *connectionTask) Plan(context.Context, tasks.Host) (tasks.Plan, error) {
	result := &connectionResult{}
	wait := func(ctx context.Context, host tasks.Writer) error {
		start := time.Now()
		defer func() { result.Elapsed = int(time.Since(start).Seconds()) }()
		if err := base.Sleep(ctx, host.Wait, base.Seconds(t.Delay)); err != nil {
			return err
		}
		retry := retryPolicy{total: t.Timeout, attempt: t.ConnectTimeout, pause: max(t.Sleep, 0.1), argument: "timeout"}
		return retry.await(ctx, host, "a connection", func(ctx context.Context) error {
			_, err := hostcmd.Check(ctx, host.Probe, "running a command", hostcmd.Script(":"))
			return err
		})
	}
	change := tasks.Change{Summary: "wait for a connection", Opaque: true, Apply: wait}
	return tasks.Plan{Output: result, Changes: []tasks.Change{change}}, nil
}
