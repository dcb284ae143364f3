package runner

import (
	"io"
	"unicode/utf8"

	"github.com/installer/installer/internal/ansible/control"
	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/playfs"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/tasks"
)

// controller is tasks.Controller, and for the runner's own modules control.Runtime.
type controller struct{ view *view }

var _ control.Runtime = controller{}

func (c controller) Var(name string) (any, bool, error) {
	c.view.mu.Lock()
	defer c.view.mu.Unlock()
	v, found, err := c.Scope().Var(name)
	if err == nil {
		v, err = value.Plain(v)
	}
	return v, found, err
}

func (c controller) Find(folder, name string) (string, error) {
	return c.Files().Find(c.view.call.task.SearchDirs(), folder, name)
}

func (c controller) Open(path string) (io.ReadSeekCloser, bool, error) {
	content, wasVault, err := c.Files().Open(path)
	if wasVault && err == nil {
		c.noteVault(path)
	}
	return content, wasVault, err
}

// noteVault masks an encrypted file's text from now on: a later task may read it on the host.
func (c controller) noteVault(path string) {
	if text, _, err := c.Files().ReadText(path); err == nil && utf8.ValidString(text) {
		c.view.mu.Lock()
		defer c.view.mu.Unlock()
		c.Scope().Secrets().AddText(text)
		c.view.opened = append(c.view.opened, text)
	}
}

func (c controller) Render(name string, options tasks.TemplateOptions) (string, error) {
	syntax := jinja.FileOptions{TrimBlocks: options.TrimBlocks, LstripBlocks: options.LstripBlocks}
	return c.RenderWith(name, syntax, options.Dest)
}

func (c controller) RenderWith(name string, options jinja.FileOptions, dest string) (string, error) {
	c.view.mu.Lock()
	defer c.view.mu.Unlock()
	return c.Scope().RenderFile(name, options, value.NewMap("template_destpath", dest))
}

func (c controller) PlaybookDir() string    { return c.Files().Abs(c.view.call.Dir) }
func (c controller) Scope() *hostvars.Scope { return c.view.call.scope }
func (c controller) Files() *playfs.Files   { return c.view.call.files }
func (c controller) Verbosity() int         { return c.view.call.options.Verbosity }
func (c controller) Show(verbatim bool) {
	c.view.outcome.show, c.view.outcome.verbatim = true, verbatim && c.view.call.asksToShow()
}

func (c controller) Define(variables control.Variables) {
	c.view.outcome.defined = append(c.view.outcome.defined, variables)
}

func (c controller) Prompt(question string) (answer string, asked bool, err error) {
	r := c.view.call.run
	if r.options.Ask == nil {
		return "", false, nil
	}
	r.asking.Lock()
	defer r.asking.Unlock()
	answer, err = r.options.Ask(question)
	return answer, true, err
}
