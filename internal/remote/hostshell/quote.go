package hostshell

import (
	"fmt"
	"strings"
)

var wordEscapes = strings.NewReplacer(`'`, `'\''`, "\n", `'"$_nl"'`)

// quote returns text as one shell word on one line.
func quote(text string) string { return "'" + wordEscapes.Replace(text) + "'" }

func quoteAll(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}

// printfFormat returns a line of plain ASCII, with no single quote, that printf turns back into data.
func printfFormat(data []byte) string {
	word := make([]byte, 0, len(data)+len(data)/8)
	for i, b := range data {
		switch {
		case b == '\n':
			word = append(word, `\n`...)
		case b == '%' || b == '\\':
			word = append(word, b, b)
		case b < ' ' || b > '~' || b == '\'' || (b == '-' && i == 0):
			word = append(word, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
		default:
			word = append(word, b)
		}
	}
	return string(word)
}

// operand keeps a relative path from being read as an option, as standard input or through CDPATH.
func operand(path string) string {
	if path == "" || path[0] == '/' {
		return path
	}
	return "./" + path
}

// refuseNUL reports text that no path, argument or variable can hold. It does not show the text,
// which may be a secret.
func refuseNUL(what string, texts ...string) error {
	for _, text := range texts {
		if strings.ContainsRune(text, 0) {
			return fmt.Errorf("%s contains a NUL byte", what)
		}
	}
	return nil
}
