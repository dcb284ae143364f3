// Package module gives modules the names that Ansible knows them by.
package module

import "github.com/installer/installer/tasks"

type task[T any] interface {
	*T
	tasks.Task
}

// Builtin is a module of ansible-core. It also answers to the other names.
func Builtin[T any, P task[T]](name, summary string, otherNames ...string) tasks.Module {
	module := tasks.Module{
		Name: name, Summary: summary, Aliases: otherNames, New: func() tasks.Task { return P(new(T)) },
	}
	for _, name := range append([]string{name}, otherNames...) {
		module.Aliases = append(module.Aliases, "ansible.builtin."+name, "ansible.legacy."+name)
	}
	return module
}

// From is a module that has moved from ansible-core, which still redirects to it, to a collection.
func From[T any, P task[T]](collection, name, summary string) tasks.Module {
	module := Builtin[T, P](name, summary)
	module.Aliases = append([]string{collection + "." + name}, module.Aliases...)
	return module
}
