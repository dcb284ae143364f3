package control

import (
	"context"
	"errors"

	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/tasks"
)

type setFact struct {
	Cacheable bool       `arg:"cacheable" help:"Put the variables in ansible_facts too."`
	Vars      *value.Map `arg:",rest"`
}

func (s *setFact) Plan(_ context.Context, host tasks.Host) (tasks.Plan, error) {
	if s.Vars.Len() == 0 {
		return tasks.Plan{}, errors.New("give at least one NAME: VALUE")
	}
	for name := range s.Vars.All() {
		if err := hostvars.CheckName(jinja.Str(name)); err != nil {
			return tasks.Plan{}, err
		}
	}
	variables := Variables{Set: s.Vars}
	if s.Cacheable {
		variables.Facts = s.Vars
	}
	runtimeOf(host).Define(variables)
	return tasks.Plan{Output: value.NewMap("ansible_facts", s.Vars)}, nil
}
