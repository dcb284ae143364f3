package jinja

type parameter struct {
	name     string
	fallback expr
}

type macroExpr struct {
	name       string
	parameters []parameter
	body       []statement
	// mentioned decides whether extra arguments are taken: only if the body reads varargs, kwargs
	// or caller.
	mentioned map[string]bool
}

func (e *macroExpr) eval(f *frame) any { return &macro{e, f, f.at} }

type macro struct {
	*macroExpr
	closure *frame
	file    *template
}

func (*macro) typeName() string { return "Macro" }

func (m *macro) attribute(name string) (any, bool) { return m.name, name == "name" }

func (m *macro) invoke(c *call) any {
	f := m.closure.child()
	m.bindArguments(f, c)
	return f.evaluateBody(m.file, m.body)
}

func (m *macro) bindArguments(f *frame, c *call) {
	for i, p := range m.parameters {
		if i < len(c.args) {
			f.set(p.name, c.args[i])
			continue
		}
		v, given := c.take(p.name)
		if !given && p.fallback != nil {
			v = p.fallback.eval(f)
		} else if !given {
			v = newUndefined("the macro %s was not given its parameter '%s'", m.name, p.name)
		}
		f.set(p.name, v)
	}
	if m.mentioned["caller"] {
		if caller, given := c.take("caller"); given {
			f.set("caller", caller)
		}
	}
	if extra := c.rest(len(m.parameters)); m.mentioned["varargs"] {
		f.set("varargs", newTuple(extra...))
	} else if len(extra) > 0 {
		fail("the macro %s takes at most %d arguments", m.name, len(m.parameters))
	}
	extra := c.takeNamed()
	if m.mentioned["kwargs"] {
		f.set("kwargs", extra)
	} else if extra.len() > 0 {
		fail("the macro %s does not take the argument %v", m.name, extra.keys()[0])
	}
}
