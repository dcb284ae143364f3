package node

import (
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/tasks"
)

// NoteSecrets has a task read the variables that its host's Spec was made from. The runner then hides the
// task's diffs if any of them holds a secret.
func NoteSecrets(host tasks.Host) {
	for _, name := range nodespec.VariableNames() {
		_, _, _ = host.Controller().Var(name) // loading the Spec has reported the mistakes
	}
}
