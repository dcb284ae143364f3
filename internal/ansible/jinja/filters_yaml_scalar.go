package jinja

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	// yamlTyped matches text that YAML 1.1 would read as something other than a string.
	yamlTyped = regexp.MustCompile(`^(|~|null|Null|NULL|<<|=` +
		`|yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF` +
		`|[-+]?(0b[01_]+|0[0-7_]*|0x[[:xdigit:]_]+|[1-9][\d_]*(:[0-5]?\d)*)` +
		`|([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*` +
		`|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)` +
		`|\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
	yamlSyntax    = regexp.MustCompile("^(---|\\.\\.\\.|[-?]( |$)|[ #,\\[\\]{}&*!|>'\"%@`])|:( |$)| #| $")
	yamlEscapeFor = map[rune]byte{
		0: '0', 7: 'a', 8: 'b', 9: 't', 10: 'n', 11: 'v', 12: 'f', 13: 'r',
		27: 'e', '"': '"', '\\': '\\', 0x85: 'N', 0x2028: 'L', 0x2029: 'P',
	}
	yamlFloatWords = map[string]string{"inf": ".inf", "-inf": "-.inf", "nan": ".nan"}
)

func isYAMLBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029
}

func needsYAMLEscape(r rune) bool {
	return r != '\n' && (r < ' ' || r > '~' && r < 0xa0 || r == 0xfeff || r > 0xfffd || isYAMLBreak(r))
}

func (w *yamlWriter) scalar(v any, isKey bool) {
	switch v := v.(type) {
	case string:
		w.text(v, isKey)
	case float64:
		text := floatRepr(v)
		if word, ok := yamlFloatWords[text]; ok {
			text = word
		} else if !strings.Contains(text, ".") {
			text = strings.Replace(text, "e", ".0e", 1)
		}
		w.indicator(text)
	case nil, bool, int:
		w.indicator(jsonScalar(v))
	default:
		fail("%s cannot be written as YAML", typeName(v))
	}
}

func (w *yamlWriter) text(s string, isKey bool) {
	switch {
	case !utf8.ValidString(s):
		fail("binary data cannot be written as YAML")
	case strings.ContainsFunc(s, needsYAMLEscape) || strings.Contains(s, " \n") || strings.Contains(s, "\n "):
		w.indicator(`"`)
		w.doubleQuoted([]rune(s), isKey)
		w.put(`"`)
	case yamlTyped.MatchString(s) || yamlSyntax.MatchString(s) || strings.Contains(s, "\n") ||
		w.inFlow && strings.ContainsAny(s, ",?[]{}:"):
		w.indicator("'")
		w.folded([]rune(strings.ReplaceAll(s, "'", "''")), isKey)
		w.put("'")
	default:
		w.indicator("")
		w.folded([]rune(s), isKey)
	}
}

// canFold reports whether the character at i is a space at which an overlong line may break.
func (w *yamlWriter) canFold(text []rune, i int, isKey bool) bool {
	return text[i] == ' ' && !isKey && w.column > w.width && i > 0 && i < len(text)-1 && text[i-1] != ' '
}

func (w *yamlWriter) folded(text []rune, isKey bool) {
	for i, r := range text {
		switch {
		case r == '\n':
			if i == 0 || text[i-1] != '\n' {
				w.lineBreak() // a single break would be read as a space
			}
			w.lineBreak()
			if i == len(text)-1 || text[i+1] != '\n' {
				w.startLine()
			}
		case w.canFold(text, i, isKey) && text[i+1] != ' ':
			w.startLine()
		default:
			w.put(string(r))
		}
	}
}

func (w *yamlWriter) doubleQuoted(text []rune, isKey bool) {
	for i, r := range text {
		letter, hasLetter := yamlEscapeFor[r]
		switch {
		case hasLetter:
			w.put(`\` + string(letter))
		case w.canFold(text, i, isKey):
			if w.startLine(); text[i+1] == ' ' {
				w.put(`\`)
			}
		case !needsYAMLEscape(r):
			w.put(string(r))
		case r <= 0xff:
			w.put(fmt.Sprintf(`\x%02X`, r))
		case r <= 0xffff:
			w.put(fmt.Sprintf(`\u%04X`, r))
		default:
			w.put(fmt.Sprintf(`\U%08X`, r))
		}
	}
}
