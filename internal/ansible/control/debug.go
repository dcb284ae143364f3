package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/tasks"
)

type debug struct {
	Msg       *any   `arg:"msg,ordered" help:"What to print."`
	Var       string `arg:"var,expression" help:"An expression whose value to print. It holds no template, unless it is one whole template that gives a variable's name."`
	Verbosity int    `arg:"verbosity" help:"Print only with at least this many -v."`
}

var variablePath = regexp.MustCompile(`^[A-Za-z_]\w*(\.\w+|\[-?\d+\]|\['[^'\\]*'\]|\["[^"\\]*"\])*$`)

func (d *debug) Plan(_ context.Context, host tasks.Host) (tasks.Plan, error) {
	runtime := runtimeOf(host)
	switch {
	case d.Var != "" && d.Msg != nil && *d.Msg != nil:
		return tasks.Plan{}, errors.New("give either msg or var")
	case d.Verbosity > runtime.Verbosity():
		return tasks.Plan{Skip: "Verbosity threshold not met."}, nil
	}
	runtime.Show(true)
	if d.Var == "" {
		msg := cmp.Or(d.Msg, new(any("Hello world!")))
		return tasks.Plan{Output: value.NewMap("msg", *msg)}, nil
	}
	expression := d.Var
	if hostvars.IsLoneTemplate(expression) {
		name, err := runtime.Scope().Render(expression)
		if err != nil {
			return tasks.Plan{}, err
		}
		// The name may have come from a host, so it must not be able to call anything.
		if expression = jinja.Str(name); !variablePath.MatchString(expression) {
			return tasks.Plan{}, fmt.Errorf("var: %s does not give a variable's name; drop the braces, or use msg",
				d.Var)
		}
	}
	v, err := runtime.Scope().Env().Eval(expression)
	if hostvars.IsUndefined(err) {
		v, err = fmt.Sprintf("<< %v >>", err), nil
	}
	return tasks.Plan{Output: value.NewMap(expression, v)}, err
}

func orDefault(v any, fallback string) any {
	if v == nil {
		return fallback
	}
	return v
}
