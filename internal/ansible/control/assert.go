package control

import (
	"context"
	"errors"

	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/tasks"
)

type assert struct {
	That       any  `arg:"that,required,expression,ordered" help:"A condition, or a list of them."`
	FailMsg    any  `arg:"fail_msg,ordered" alias:"msg" help:"The message if one is false."`
	SuccessMsg any  `arg:"success_msg,ordered" help:"The message if all are true."`
	Quiet      bool `arg:"quiet" help:"Print nothing on success."`
}

func (a *assert) Plan(_ context.Context, host tasks.Host) (tasks.Plan, error) {
	runtime := runtimeOf(host)
	conditions, ok := a.That.([]any)
	if !ok {
		conditions = []any{a.That}
	}
	untrue, err := runtime.Scope().FirstFalse(conditions)
	if err != nil {
		return tasks.Plan{}, err
	}
	if !a.Quiet {
		runtime.Show(false)
	}
	if untrue == nil {
		message := orDefault(a.SuccessMsg, "All assertions passed")
		return tasks.Plan{Output: value.NewMap("changed", false, "msg", message)}, nil
	}
	output := value.NewMap("assertion", untrue, "evaluated_to", false, "msg", orDefault(a.FailMsg, "Assertion failed"))
	message := orDefault(a.FailMsg, "Assertion failed: "+jinja.Str(untrue))
	return tasks.Plan{Output: output}, errors.New(jinja.Str(message))
}

type fail struct {
	Msg any `arg:"msg,ordered" default:"Failed as requested from task" help:"The cause to report."`
}

func (f *fail) Plan(context.Context, tasks.Host) (tasks.Plan, error) {
	return tasks.Plan{Output: value.NewMap("msg", f.Msg)}, errors.New(jinja.Str(f.Msg))
}
