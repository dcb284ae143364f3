// Package text holds the modules that edit a file's text. They edit it on the controller.
package text

import (
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/module"
)

// Modules returns the package's modules.
func Modules() []tasks.Module {
	return []tasks.Module{
		module.Builtin[lineTask]("lineinfile", "Keep one line in a file, or keep lines out of it."),
		module.Builtin[blockTask]("blockinfile", "Keep a block of lines between two markers in a file."),
		module.Builtin[replaceTask]("replace", "Replace every match of a regular expression in a file."),
		module.From[iniTask]("community.general", "ini_file", "Set or remove an option or a section of an INI file."),
	}
}
