// Package command holds the modules that run a user's own commands, and ping.
package command

import (
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/module"
)

// Modules returns the package's modules.
func Modules() []tasks.Module {
	return []tasks.Module{
		module.Builtin[commandTask]("command", "Run a program, with no shell."),
		module.Builtin[shellTask]("shell", "Run a shell command."),
		module.Builtin[rawTask]("raw", "Run a shell command and keep its output exactly."),
		module.Builtin[scriptTask]("script", "Send a script from the controller and run it."),
		module.Builtin[pingTask]("ping", "Check that the host can be reached and can run a command."),
	}
}
