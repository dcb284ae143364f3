// Package tasks says what a module is. The modules themselves are listed by package builtin.
//
// A task looks at a host and returns a plan. Only the runner applies a plan, so check mode and
// diffs need no code in a module.
package tasks

import "context"

// Task is one call of a module. It is a pointer to a struct, whose tagged fields the runner fills
// with the playbook's arguments:
//
//	Path  string `arg:"path,required" alias:"dest,name" help:"The file to change."`
//	State string `arg:"state" choices:"present,absent" default:"present" help:"Whether it must exist."`
//
// A field may be a string, bool, int, float64, a slice or string-keyed map of these, any, or a
// pointer to one of them (nil when the argument is absent). The option "freeform" marks the field
// that takes the text after the module's name, as in "command: ls /etc". With "json", a
// string field takes a list or mapping as JSON text. The value of a "secret" field is masked in the
// output. The fields of an embedded struct count as the task's own.
type Task interface {
	// Plan reads the host and says what has to change. It must change nothing itself.
	Plan(ctx context.Context, host Host) (Plan, error)
}

// Module names a kind of task.
type Module struct {
	// Name is what playbooks call the module.
	Name string
	// Aliases are its other names, such as "ansible.builtin.copy".
	Aliases []string
	// Summary is one sentence for the module reference.
	Summary string
	// New returns a task with no arguments set.
	New func() Task
}

// Plan is what a task would do to a host. With no changes, the host is already as it should be.
type Plan struct {
	// Changes are applied in order, up to the first that fails.
	Changes []Change
	// Output is what "register" stores: a struct or map that encodes as a JSON object. It is read
	// after the changes, failed or not, so they can fill it in through a pointer.
	// Its key "changed", if there is one, overrules the changes once they have been applied.
	Output any
	// Facts become variables of the host if the task succeeds: "ansible_system" is then both that
	// variable and ansible_facts.system. They are encoded and read like Output.
	Facts any
	// Skip, if set, says why the task does not apply to this host.
	Skip string
	// Warnings are shown to the user and kept in the report.
	Warnings []string
}

// Change is one step of a plan.
type Change struct {
	// Summary says what changes, such as "kubelet.conf: mode 0644 -> 0600". It is shown to the user.
	Summary string
	// Diff is shown under --diff. Leave it nil for secrets.
	Diff *Diff
	// Opaque marks a step whose effect can't be foreseen, such as a user's command. Check mode
	// reports it as skipped, not changed.
	Opaque bool
	// Apply makes the change.
	Apply func(ctx context.Context, host Writer) error
}

// Diff is a text before and after a change.
type Diff struct {
	Path          string
	Before, After string
}
