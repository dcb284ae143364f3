package jinja

import "math"

type forStatement struct {
	line             int
	target           target
	items, condition expr
	recursive        bool
	body, otherwise  []statement
}

func (s *forStatement) execute(f *frame, out *output) {
	f.line = s.line
	(&loop{statement: s, outer: f}).run(s.items.eval(f), out)
}

// loop is a running {% for %}, and its `loop` variable.
type loop struct {
	statement    *forStatement
	outer        *frame
	depth, index int
	// Items are taken from the source only as they are needed, because the body can change the
	// source, or what the condition depends on.
	source      *list
	taken       int
	items       []any
	lastChanged any
}

func (l *loop) run(over any, out *output) {
	if l.source, _ = over.(*list); l.source == nil {
		l.source = newList(l.outer.parts(over))
	}
	for ; l.has(l.index); l.index++ {
		pass := l.frameFor(l.items[l.index])
		pass.set("loop", l)
		pass.execute(l.statement.body, out)
	}
	if l.index == 0 {
		l.outer.child().execute(l.statement.otherwise, out)
	}
}

func (l *loop) frameFor(item any) *frame {
	f := l.outer.child()
	f.locals = make(bindings, 0, 2)
	f.line = l.statement.line
	f.spend(nil)
	l.statement.target.assign(f, item)
	return f
}

func (l *loop) has(index int) bool {
	for index >= len(l.items) && l.taken < len(l.source.items) {
		item := l.source.all()[l.taken]
		l.taken++
		if l.statement.condition == nil || truthy(l.statement.condition.eval(l.frameFor(item))) {
			l.items = append(l.items, item)
		}
	}
	return index >= 0 && index < len(l.items)
}

func (l *loop) length() int {
	l.has(math.MaxInt)
	return len(l.items)
}

func (l *loop) item(index int) (any, bool) {
	if !l.has(index) {
		return nil, false
	}
	return l.items[index], true
}

func (*loop) typeName() string { return "LoopContext" }

func (l *loop) attribute(name string) (any, bool) {
	switch name {
	case "index":
		return l.index + 1, true
	case "index0":
		return l.index, true
	case "revindex":
		return l.length() - l.index, true
	case "revindex0":
		return l.length() - l.index - 1, true
	case "first":
		return l.index == 0, true
	case "last":
		return !l.has(l.index + 1), true
	case "length":
		return l.length(), true
	case "depth":
		return l.depth + 1, true
	case "depth0":
		return l.depth, true
	case "previtem":
		return l.item(l.index - 1)
	case "nextitem":
		return l.item(l.index + 1)
	case "cycle":
		return &function{name: name, body: l.cycle}, true
	case "changed":
		return &function{name: name, body: l.changed}, true
	}
	return nil, false
}

func (l *loop) cycle(c *call) any {
	choices := c.rest(0)
	if c.bind(); len(choices) == 0 {
		fail("there is nothing to cycle through")
	}
	return choices[l.index%len(choices)]
}

func (l *loop) changed(c *call) any {
	previous := l.lastChanged
	l.lastChanged = newList(c.rest(0))
	c.bind()
	return !equal(previous, l.lastChanged)
}

func (l *loop) invoke(c *call) any {
	if !l.statement.recursive {
		fail("loop() can be called only in a loop marked recursive")
	}
	var out output
	c.within(c.at, func() {
		(&loop{statement: l.statement, outer: l.outer, depth: l.depth + 1}).run(c.bind("iterable", required)[0], &out)
	})
	return c.joined(&out)
}
