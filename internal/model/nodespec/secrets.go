package nodespec

import "github.com/installer/installer/tasks"

// NoteSecrets has a task read the variables that its Spec was made from. The runner then hides the
// task's diffs if any of them holds a secret.
func NoteSecrets(host tasks.Host) {
	for name := range nodeVariables {
		_, _, _ = host.Controller().Var(name) // Load has reported the mistakes
	}
}
