package hostcmd

import (
	"errors"
	"strings"
)

// Split cuts a command line into words as Python's shlex does. That differs from a shell: between
// double quotes, a backslash stays unless a quote or a backslash follows it.
func Split(line string) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	inWord := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'':
			if i++; i == len(line) {
				return nil, errors.New("it ends in a backslash")
			}
			if quote == '"' && line[i] != '"' && line[i] != '\\' {
				word = append(word, c)
			}
			word, inWord = append(word, line[i]), true
		case quote != 0:
			word = append(word, c)
		case c == '"' || c == '\'':
			quote, inWord = c, true
		case strings.IndexByte(" \t\r\n", c) < 0:
			word, inWord = append(word, c), true
		case inWord:
			words, word, inWord = append(words, string(word)), nil, false
		}
	}
	if quote != 0 {
		return nil, errors.New("a quotation is not closed")
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, nil
}
