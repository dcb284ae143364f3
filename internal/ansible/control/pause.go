package control

import (
	"context"
	"errors"
	"time"

	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/tasks"
)

type pause struct {
	Seconds *float64 `arg:"seconds" help:"How long to wait."`
	Minutes *float64 `arg:"minutes" help:"How long to wait, in minutes."`
	Prompt  string   `arg:"prompt" default:"Press enter to continue" help:"What to ask, if no time is given."`
	Echo    bool     `arg:"echo" default:"true" help:"If false, the answer is masked in the output."`
}

func (p *pause) Plan(ctx context.Context, host tasks.Host) (plan tasks.Plan, err error) {
	started, answer := time.Now(), ""
	switch {
	case p.Seconds != nil && p.Minutes != nil:
		return plan, errors.New("give either seconds or minutes")
	case p.Seconds != nil:
		err = base.Sleep(ctx, host.Wait, base.Seconds(*p.Seconds))
	case p.Minutes != nil:
		err = base.Sleep(ctx, host.Wait, base.Seconds(*p.Minutes*60))
	default:
		runtime, asked := runtimeOf(host), false
		err = host.Queue(func() (err error) {
			answer, asked, err = runtime.Prompt(p.Prompt + ": ")
			return err
		})
		if !asked {
			plan.Warnings = []string{"not waiting for an answer, as there is no terminal"}
		}
		if !p.Echo {
			runtime.Scope().Secrets().Add(answer)
		}
	}
	plan.Output = value.NewMap("rc", 0, "delta", int(time.Since(started).Seconds()), "user_input", answer)
	return plan, err
}
