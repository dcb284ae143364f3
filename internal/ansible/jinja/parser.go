package jinja

import (
	"slices"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/base"
)

type parser struct {
	*run    // holds the current line
	tokens  []token
	pos     int
	bare    bool // an expression without {{ }}
	nesting int
	chain   int // operations in the current tag; each deepens the tree
	// mentioned collects the variables that the macro being parsed reads.
	mentioned map[string]bool
}

func (p *parser) peek() token { return p.tokens[p.pos] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != tokenEOF {
		p.pos++
	}
	p.line = t.line
	return t
}

// isAt reports whether the token so far ahead is one of these operators or keywords.
func (p *parser) isAt(ahead int, words ...string) bool {
	t := p.tokens[min(p.pos+ahead, len(p.tokens)-1)]
	return (t.kind == tokenOperator || t.kind == tokenName) && slices.Contains(words, t.text)
}

func (p *parser) is(words ...string) bool { return p.isAt(0, words...) }

// accept passes a sequence of operators or keywords, if all of it is next.
func (p *parser) accept(sequence ...string) bool {
	for i, word := range sequence {
		if !p.isAt(i, word) {
			return false
		}
	}
	for range sequence {
		p.next()
	}
	return true
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.unexpected(strconv.Quote(word))
	}
}

func (p *parser) name() string {
	if p.peek().kind != tokenName {
		p.unexpected("a name")
	}
	return p.next().text
}

func (p *parser) unexpected(wanted string) {
	t := p.next()
	switch {
	case t.kind == tokenEOF:
		fail("syntax error: expected %s, but the text ends", wanted)
	case t.kind == tokenString:
		fail("syntax error: expected %s, found a string", wanted)
	case t.text == "{" && p.is("{"):
		fail("syntax error: expected %s, found {{; inside an expression, write variables without braces", wanted)
	}
	fail("syntax error: expected %s, found %q", wanted, t.text)
}

func (p *parser) descend() {
	if p.nesting++; p.nesting > maxNesting {
		fail("the template is nested deeper than the limit of %d", maxNesting)
	}
}

func (p *parser) ascend() { p.nesting-- }

func (p *parser) lengthenChain() {
	if p.chain++; p.chain > maxChain {
		fail("the expression has more than the limit of %d operations", maxChain)
	}
}

func (p *parser) endTag() {
	if p.peek().kind != tokenEnd {
		p.unexpected("the end of the tag")
	}
	p.next()
	p.chain = 0
}

func (p *parser) bareExpression() statement {
	if p.is("{") && p.isAt(1, "{") {
		p.unexpected("an expression")
	}
	s := &outputStatement{p.peek().line, p.expression()}
	if p.peek().kind != tokenEOF {
		p.unexpected("the end of the expression")
	}
	return s
}

// body parses statements up to one of the closing tags, which it enters and returns.
func (p *parser) body(closers ...string) (body []statement, closer string) {
	p.descend()
	defer p.ascend()
	openedAt := p.line
	for {
		switch t := p.next(); t.kind {
		case tokenText:
			body = append(body, textStatement(t.text))
		case tokenOutput:
			body = append(body, &outputStatement{t.line, p.tuple(p.expression)})
			p.endTag()
		case tokenBlock:
			if p.is(closers...) {
				return body, p.next().text
			}
			body = append(body, p.statement(closers))
			p.endTag()
		default:
			if len(closers) > 0 {
				p.line = openedAt
				fail("syntax error: the block has no %s", closers[len(closers)-1])
			}
			return body, ""
		}
	}
}

// block ends the opening tag and parses the body after it.
func (p *parser) block(closers ...string) ([]statement, string) {
	p.accept(":")
	p.endTag()
	return p.body(closers...)
}

var tagNames = []string{
	"if", "for", "set", "with", "macro", "call", "filter", "include", "import", "from", "print", "raw",
}

func (p *parser) statement(closers []string) statement {
	tag := p.name()
	switch tag {
	case "if":
		return p.ifStatement()
	case "for":
		return p.forStatement()
	case "set":
		return p.setStatement()
	case "with":
		return p.withStatement()
	case "macro":
		name := p.name()
		return &setStatement{p.line, target{name: name}, p.macro(name, p.parameters(), "endmacro")}
	case "call":
		return p.callStatement()
	case "filter":
		captured := &captureExpr{}
		s := &outputStatement{p.line, p.filters(p.filter(captured))}
		captured.body, _ = p.block("endfilter")
		return s
	case "include":
		return p.includeStatement()
	case "import", "from":
		return p.importStatement(tag)
	case "print":
		return &outputStatement{p.line, p.expression()}
	case "extends", "block", "autoescape":
		fail("the tag %q is not supported", tag)
	}
	if len(closers) > 0 {
		fail("syntax error: unexpected tag %q in a block that ends with %s%s", tag, closers[len(closers)-1],
			base.DidYouMean(tag, slices.Concat(closers, tagNames)))
	}
	if strings.HasPrefix(tag, "end") {
		fail("syntax error: %s has no block to end", tag)
	}
	fail("syntax error: unknown tag %q%s", tag, base.DidYouMean(tag, tagNames))
	return nil
}

func (p *parser) ifStatement() statement {
	s := &ifStatement{}
	closer := "elif"
	for closer == "elif" {
		b := branch{line: p.line, condition: p.tuple(p.or)}
		b.body, closer = p.block("elif", "else", "endif")
		s.branches = append(s.branches, b)
	}
	if closer == "else" {
		s.otherwise, _ = p.block("endif")
	}
	return s
}

func (p *parser) forStatement() statement {
	s := &forStatement{line: p.line, target: p.targets()}
	p.expect("in")
	s.items = p.tuple(p.or)
	if p.accept("if") {
		s.condition = p.expression()
	}
	s.recursive = p.accept("recursive")
	var closer string
	if s.body, closer = p.block("else", "endfor"); closer == "else" {
		s.otherwise, _ = p.block("endfor")
	}
	return s
}

func (p *parser) setStatement() statement {
	s := &setStatement{line: p.line, target: p.targets()}
	if s.target.name != "" && p.accept(".") {
		s.target.attribute = p.name()
	}
	if p.accept("=") {
		s.value = p.tuple(p.expression)
		return s
	}
	captured := &captureExpr{}
	s.value = p.filters(captured)
	captured.body, _ = p.block("endset")
	return s
}

func (p *parser) withStatement() statement {
	s := &withStatement{line: p.line}
	for p.peek().kind != tokenEnd {
		if len(s.targets) > 0 {
			p.expect(",")
		}
		s.targets = append(s.targets, p.targets())
		p.expect("=")
		s.values = append(s.values, p.expression())
	}
	s.body, _ = p.block("endwith")
	return s
}

// targets parses the left of an assignment: a name, or names to unpack into.
func (p *parser) targets() target {
	first := p.target()
	if !p.is(",") {
		return first
	}
	parts := []target{first}
	for p.accept(",") && !p.is("in", "=", ")") {
		parts = append(parts, p.target())
	}
	return target{parts: parts}
}

func (p *parser) target() target {
	if p.accept("(") {
		p.descend()
		defer p.ascend()
		t := p.targets()
		p.expect(")")
		return t
	}
	name := p.name()
	if _, ok := constants[name]; ok {
		fail("syntax error: cannot assign to %s", name)
	}
	return target{name: name}
}

func (p *parser) parameters() (parameters []parameter) {
	p.expect("(")
	p.commaSeparated(")", func() {
		next := parameter{name: p.name()}
		if p.accept("=") {
			next.fallback = p.expression()
		} else if len(parameters) > 0 && parameters[len(parameters)-1].fallback != nil {
			fail("syntax error: the parameter %s needs a default, as the one before it has", next.name)
		}
		parameters = append(parameters, next)
	})
	return parameters
}

func (p *parser) macro(name string, parameters []parameter, closer string) *macroExpr {
	outer := p.mentioned
	p.mentioned = map[string]bool{}
	m := &macroExpr{name: name, parameters: parameters, mentioned: p.mentioned}
	m.body, _ = p.block(closer)
	p.mentioned = outer
	return m
}

func (p *parser) callStatement() statement {
	line := p.line
	var parameters []parameter
	if p.is("(") {
		parameters = p.parameters()
	}
	called, ok := p.expression().(*callExpr)
	if !ok {
		fail("syntax error: the call tag needs a macro call")
	}
	called.args = append(called.args, argument{name: "caller", value: p.macro("caller", parameters, "endcall")})
	return &outputStatement{line, called}
}

func (p *parser) includeStatement() statement {
	s := &includeStatement{line: p.line, file: p.expression()}
	s.ignoreMissing = p.accept("ignore", "missing")
	s.withContext = p.context(true)
	return s
}

func (p *parser) importStatement(tag string) statement {
	s := &importStatement{line: p.line, file: p.expression()}
	if tag == "import" {
		p.expect("as")
		s.module = p.name()
	} else {
		p.expect("import")
		for more := true; more; more = p.accept(",") && !p.isAt(1, "context") {
			name := p.name()
			alias := name
			if p.accept("as") {
				alias = p.name()
			}
			s.names = append(s.names, importedName{name, alias})
		}
	}
	s.withContext = p.context(false)
	return s
}

func (p *parser) context(byDefault bool) bool {
	return p.accept("with", "context") || !p.accept("without", "context") && byDefault
}
