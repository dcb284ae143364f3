// Package playbooks holds the playbooks behind installer's own commands. They give the order of the
// work; the modules that they call decide what is needed, and do nothing where nothing is.
package playbooks

import "embed"

// FS holds one playbook for each command, such as join.yaml. They are there to be read: their
// modules and task names are not a public interface.
//
//go:embed *.yaml
var FS embed.FS
