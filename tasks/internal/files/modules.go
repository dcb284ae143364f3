// Package files holds the modules that make, send, fetch and describe whole files.
package files

import (
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/module"
)

// Modules returns the package's modules.
func Modules() []tasks.Module {
	return []tasks.Module{
		module.Builtin[copyTask]("copy", "Put a file, a directory or a given text on the host."),
		module.Builtin[templateTask]("template", "Render a Jinja2 template to a file on the host."),
		module.Builtin[fileTask]("file", "Make or remove a directory, link or empty file, or set a path's attributes."),
		module.Builtin[statTask]("stat", "Describe a path."),
		module.Builtin[slurpTask]("slurp", "Read a file, as base64."),
		module.Builtin[fetchTask]("fetch", "Copy a file from the host to the controller."),
		module.Builtin[findTask]("find", "List the files that match."),
		module.Builtin[tempfileTask]("tempfile", "Make a temporary file or directory."),
	}
}
