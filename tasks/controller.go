package tasks

import "io"

// Controller is the machine that runs the playbook, as one task on one host sees it.
//
// Only the runner implements Controller: later releases may add methods.
type Controller interface {
	// Var returns one of the host's variables or facts, with its templates evaluated: nil, a bool,
	// int, float64, string, []any or map[string]any.
	Var(name string) (v any, found bool, err error)
	// Find returns the path of a file or directory that the task names. A relative name is sought in
	// folder ("files", "templates") of the task's role, of the task's file and of the playbook, and
	// beside each of those folders. A final slash is kept. If there is no such file, the error lists
	// the places tried and matches fs.ErrNotExist.
	Find(folder, name string) (string, error)
	// Open opens a file by a path from Find, and decrypts it if it is a vault.
	Open(path string) (content io.ReadSeekCloser, wasVault bool, err error)
	// Render finds a template in "templates" and renders it with the host's variables.
	Render(name string, options TemplateOptions) (string, error)
	// PlaybookDir is the directory that holds the playbook.
	PlaybookDir() string
}

// TemplateOptions says how to render a template file.
type TemplateOptions struct {
	// TrimBlocks and LstripBlocks are Jinja2's options of those names.
	TrimBlocks, LstripBlocks bool
	// Dest is the value of the variable template_destpath.
	Dest string
}
