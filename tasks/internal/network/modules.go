// Package network holds the modules that reach other machines from a host. They speak from the
// controller, through connections that the host opens.
package network

import (
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/module"
)

// Modules returns the package's modules.
func Modules() []tasks.Module {
	return []tasks.Module{
		module.Builtin[getURLTask]("get_url", "Download a file to the host."),
		module.Builtin[uriTask]("uri", "Make an HTTP request from the host."),
		module.Builtin[waitForTask]("wait_for", "Wait for a port, a file or a time."),
	}
}
