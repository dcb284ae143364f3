package jinja

import "strings"

// run is the state of one evaluation.
type run struct {
	env *Env
	// variables holds what was read from the scope, so that a change to one lasts for this run.
	variables map[string]any
	at        *template
	line      int
	depth     int
	steps     int
}

func (r *run) render(src source) any {
	t := r.load(src)
	r.at, r.line = t, 1
	v := export((&frame{run: r}).capture(t.body))
	if text, ok := v.(string); ok {
		return text + strings.Repeat(t.syntax.Newline, max(0, t.trailingNewlines-trailingNewlines(text)))
	}
	return v
}

// within runs a macro or an included file. After a failure the place stays inside it.
func (r *run) within(t *template, do func()) {
	if r.depth++; r.depth > maxNesting {
		fail("macros and includes are nested deeper than the limit of %d", maxNesting)
	}
	defer func() { r.depth-- }()
	at, line := r.at, r.line
	r.at = t
	do()
	r.at, r.line = at, line
}

// frame holds the variables that a template, loop pass or macro call has set.
type frame struct {
	*run
	parent *frame
	locals map[string]any
}

func (f *frame) child() *frame { return &frame{run: f.run, parent: f} }

func (f *frame) set(name string, v any) {
	if f.locals == nil {
		f.locals = map[string]any{}
	}
	f.locals[name] = v
}

func (f *frame) variable(name string) any {
	for scope := f; scope != nil; scope = scope.parent {
		if v, ok := scope.locals[name]; ok {
			return v
		}
	}
	if v, ok := f.variables[name]; ok {
		return v
	}
	if f.env.Scope != nil {
		if v, found := wrapLookup(f.env.Scope.Lookup(name)); found {
			if f.variables == nil {
				f.variables = map[string]any{}
			}
			f.variables[name] = v
			return v
		}
	}
	if v, ok := globals[name]; ok {
		return v
	}
	return &undefined{&UndefinedError{Name: name}}
}

func (f *frame) execute(body []statement, out *output) {
	for _, s := range body {
		s.execute(f, out)
	}
}

func (f *frame) capture(body []statement) any {
	var out output
	f.execute(body, &out)
	return out.result()
}

// output joins what a template writes. A single value keeps its type, and no value is None.
type output struct {
	count int
	first any
	text  strings.Builder
}

func (o *output) write(v any) {
	if o.count++; o.count == 1 {
		o.first = v
		return
	}
	if o.count == 2 {
		o.writeText(o.first)
	}
	o.writeText(v)
}

func (o *output) writeText(v any) {
	if v != nil && v != Omit {
		o.text.WriteString(str(v))
		checkText(o.text.Len())
	}
}

func (o *output) result() any {
	if o.count <= 1 {
		return o.first
	}
	return o.text.String()
}
