package control

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/installer/installer/internal/ansible/argspec"
	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/tasks"
)

type validateArguments struct {
	Spec     any `arg:"argument_spec,required,ordered" help:"The options, as in a role's argument_specs."`
	Provided any `arg:"provided_arguments,ordered" help:"Arguments, which beat the variables of the same names."`
}

func (v *validateArguments) Plan(_ context.Context, host tasks.Host) (tasks.Plan, error) {
	spec, specOK := v.Spec.(*value.Map)
	provided, providedOK := v.Provided.(*value.Map)
	if !specOK || !providedOK && v.Provided != nil {
		return tasks.Plan{}, errors.New("argument_spec and provided_arguments must be mappings")
	}
	given := &value.Map{}
	for name := range spec.All() {
		variable, found, err := runtimeOf(host).Scope().Var(jinja.Str(name))
		if err != nil {
			return tasks.Plan{}, fmt.Errorf("%v: %w", name, err)
		} else if found {
			given.Set(name, variable)
		}
	}
	given.Update(provided)
	mistakes := argspec.Check(spec, given)
	if len(mistakes) == 0 {
		return tasks.Plan{Output: value.NewMap("msg", "The arg spec validation passed")}, nil
	}
	return tasks.Plan{Output: value.NewMap("argument_errors", hostvars.List(mistakes))},
		errors.New("the arguments don't fit the specification: " + strings.Join(mistakes, "; "))
}
