package yamlfile

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/installer/installer/internal/base/problem"
)

const (
	tabAdvice      = "YAML can't be indented with tabs; use spaces"
	oddSpaceAdvice = "this line has a non-breaking or invisible space, as text pasted from a web page does; " +
		"retype it with plain spaces"
	templateAdvice = `a value that starts with {{ must be quoted: "{{ name }}"`
)

var (
	errorText        = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unquotedTemplate = regexp.MustCompile(`(^\s*-|:)\s+\{\{`)
)

// strayLines belong to another format. In a file that does not parse, they are the likely cause.
var strayLines = []struct {
	form   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`(?m)^<{7} `), "an unresolved merge conflict starts here"},
	{regexp.MustCompile("(?m)^```"), "remove this Markdown code fence"},
	{regexp.MustCompile(`(?m)^ {0,2}// `), "a comment starts with #, not //"},
}

// explanations say what usually causes each of yaml.v3's errors.
var explanations = []struct {
	cause, advice string
	atStart       bool // the mistake is where the construct began, not where the parser gave up
}{
	{"unknown anchor", "an alias (*name) has no anchor (&name) above it; quote a value that starts with *", false},
	{"exceeded max depth", tooDeep, false},
	{
		"mapping values are not allowed",
		`unexpected ":"; check the indentation, that the line above has its ":", and quote a value that holds ": "`,
		false,
	},
	{"did not find expected key", "this line does not fit the mapping above; check its indentation and quotes", false},
	{"did not find expected '-'", "this line does not fit the list above; check its indentation and quotes", false},
	{"could not find expected ':'", `expected "key: value", with a space after the colon`, true},
	{"found unexpected end of stream", "a quote opens here and is never closed", true},
	{
		"did not find expected ',' or ']'",
		`the list that opens here lacks a "," or its "]"; quote a value that starts with [`,
		true,
	},
	{
		"did not find expected ',' or '}'",
		`the mapping that opens here lacks a "," or its "}"; quote a value that starts with {`,
		true,
	},
	{"found unknown escape", `unknown \ escape in double quotes; use single quotes`, false},
	{"found character that cannot start", "quote a value that starts with @, % or `", false},
	{"did not find expected alphabetic", "quote a value that starts with * or &", false},
}

// syntaxProblem rewrites an error of yaml.v3 to give the right line and the likely cause.
func syntaxProblem(name string, text []byte, decoder *yaml.Decoder, err error) problem.Problem {
	lines := strings.Split(string(text), "\n")
	at := func(line int, message string) problem.Problem {
		return problem.Problem{File: name, Line: line, Message: message}
	}
	for _, stray := range strayLines {
		if found := stray.form.FindIndex(text); found != nil {
			return at(1+strings.Count(string(text[:found[0]]), "\n"), stray.advice)
		}
	}
	line, message := explain(decoder, err)
	if strings.Contains(message, "control characters") {
		return at(1+slices.IndexFunc(lines, hasControl),
			"this line has a control character, which YAML does not allow; remove it")
	}
	if line < 1 {
		return at(0, message)
	}
	line = min(line, len(lines))
	written := lines[line-1]
	indent := written[:len(written)-len(strings.TrimLeft(written, " \t"))]
	switch {
	case strings.Contains(indent, "\t"):
		return at(line, tabAdvice)
	case strings.ContainsFunc(written, IsOddSpace):
		return at(line, oddSpaceAdvice)
	case line > 1 && strings.ContainsFunc(lines[line-2], IsOddSpace):
		return at(line-1, oddSpaceAdvice)
	case unquotedTemplate.MatchString(written):
		return at(line, templateAdvice)
	}
	return at(line, message)
}

func explain(decoder *yaml.Decoder, err error) (line int, message string) {
	cause := err.Error()
	if parts := errorText.FindStringSubmatch(cause); parts != nil {
		line, _ = strconv.Atoi(parts[1])
		cause = parts[2]
	}
	mark := []string{"parser", "problem_mark"}
	for _, e := range explanations {
		if !strings.HasPrefix(cause, e.cause) {
			continue
		}
		if e.cause == "unknown anchor" {
			mark = []string{"event", "start_mark"}
		} else if e.atStart {
			mark = []string{"parser", "context_mark"}
		}
		cause = e.advice
		break
	}
	if exact, ok := markedLine(decoder, mark); ok {
		line = exact
	}
	return line, "invalid YAML: " + cause
}

// markedLine reads a position out of the decoder. yaml.v3 does not export it, and the line in its
// messages is where the enclosing block began, which can be thousands of lines from the mistake.
func markedLine(decoder *yaml.Decoder, mark []string) (int, bool) {
	field := reflect.ValueOf(decoder)
	for _, name := range slices.Concat([]string{"parser"}, mark, []string{"line"}) {
		if field = reflect.Indirect(field); field.Kind() != reflect.Struct {
			return 0, false
		}
		field = field.FieldByName(name)
	}
	if !field.CanInt() {
		return 0, false
	}
	return int(field.Int()) + 1, true
}

func hasControl(line string) bool {
	return strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' })
}

// IsOddSpace reports whether r looks like a space, or like nothing, but does not separate words.
func IsOddSpace(r rune) bool {
	return r > unicode.MaxASCII && (unicode.IsSpace(r) || r == '\u200b' || r == '\u2060' || r == '\ufeff')
}
