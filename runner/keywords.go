package runner

import (
	"fmt"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/ansible/jinja"
)

// keywords evaluates keywords that may be templates, and keeps the first error.
type keywords struct {
	scope *hostvars.Scope
	err   error
}

func (k *keywords) check(name string, err error) {
	if err != nil && k.err == nil {
		k.err = fmt.Errorf("%s: %w", name, err)
	}
}

// value returns nil for a keyword that is absent, omitted or wrong.
func (k *keywords) value(name string, written any) any {
	v, err := k.scope.Render(written)
	if k.check(name, err); err != nil || v == jinja.Omit {
		return nil
	}
	return v
}

func keyword[T any](k *keywords, name string, written any, convert func(any) (T, error), fallback T) T {
	v := k.value(name, written)
	if v == nil {
		return fallback
	}
	converted, err := convert(v)
	if k.check(name, err); err != nil {
		return fallback
	}
	return converted
}

func (k *keywords) flag(name string, written any, fallback bool) bool {
	return keyword(k, name, written, args.Bool, fallback)
}

// label evaluates a name. One that can't be evaluated, as when it uses item, stays as written.
func (k *keywords) label(written string) string {
	v, err := k.scope.Render(written)
	if err != nil {
		return written
	}
	return jinja.Str(v)
}
