package systemd

import (
	"iter"
	"strconv"
	"strings"
)

// go-systemd's reader would not do here: it refuses a line of over 2 KiB, as a NO_PROXY list can be, and
// it neither splits words nor reads environment files.

// serviceSettings yields each name and value in a unit file's [Service] sections.
func serviceSettings(content string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		var section string
		var joined strings.Builder
		for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff") + "\n\n") {
			if line = strings.TrimSpace(line); isComment(line) {
				continue
			}
			if start, continues := strings.CutSuffix(line, `\`); continues {
				joined.WriteString(start + " ")
				continue
			}
			line = joined.String() + line
			joined.Reset()
			if strings.HasPrefix(line, "[") {
				section = line
			} else if name, text, ok := strings.Cut(line, "="); ok && section == "[Service]" &&
				!yield(strings.TrimSpace(name), strings.TrimSpace(text)) {
				return
			}
		}
	}
}

func isComment(line string) bool { return strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") }

// splitWords cuts text at white space outside quotes, and reads C's escapes.
func splitWords(text string) (words []string) {
	var word []byte
	var quote byte
	inWord := false
	for text != "" {
		c, rest := text[0], text[1:]
		switch {
		case c == '\\' && rest != "":
			if r, multibyte, tail, err := strconv.UnquoteChar(text, 0); err != nil {
				word, rest = append(word, rest[0]), rest[1:]
			} else if rest = tail; multibyte {
				word = append(word, string(r)...)
			} else {
				word = append(word, byte(r))
			}
			inWord = true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, inWord = c, true
		case quote != 0 || !strings.ContainsRune(" \t\r\n", rune(c)):
			word, inWord = append(word, c), true
		case inWord:
			words, word, inWord = append(words, string(word)), nil, false
		}
		text = rest
	}
	if inWord {
		words = append(words, string(word))
	}
	return words
}

// environmentFile reads NAME=VALUE lines. A line that starts with "export" names no variable, to systemd.
func environmentFile(content string) map[string]string {
	variables := map[string]string{}
	for content != "" {
		line, rest, _ := strings.Cut(content, "\n")
		if name, _, ok := strings.Cut(line, "="); ok && !isComment(strings.TrimSpace(line)) {
			variables[strings.TrimSpace(name)], rest = readValue(strings.TrimLeft(content[len(name)+1:], " \t"))
		}
		content = rest
	}
	return variables
}

// readValue reads to the end of the line, or past it inside quotes or after a backslash. A quote opens only
// before any plain text: after that it is text itself.
func readValue(text string) (value, rest string) {
	var read []byte
	var quote byte
	plain := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(text):
			if i++; quote == '"' && !strings.ContainsRune("\"\\`$\n", rune(text[i])) {
				read = append(read, c)
			}
			if text[i] != '\n' {
				read = append(read, text[i])
			}
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			read = append(read, c)
		case c == '\n':
			return strings.TrimRight(string(read), " \t\r"), text[i+1:]
		case !plain && (c == '"' || c == '\''):
			quote = c
		default:
			read, plain = append(read, c), true
		}
	}
	return strings.TrimRight(string(read), " \t\r"), ""
}
