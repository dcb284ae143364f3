package hostfile

import (
	"regexp"
	"strings"
)

var globPiece = regexp.MustCompile(`(?s)\[!?\]?[^\]]*\]|.`)

// GlobPattern returns the regular expression for a glob of Python's fnmatch, in which * also matches a slash.
func GlobPattern(glob string) string {
	return `(?s)^` + globPiece.ReplaceAllStringFunc(glob, func(piece string) string {
		switch {
		case piece == "*":
			return ".*"
		case piece == "?":
			return "."
		case len(piece) < 3 || piece[0] != '[' || piece == "[!]":
			return regexp.QuoteMeta(piece)
		}
		class, negated := strings.CutPrefix(piece[1:len(piece)-1], "!")
		if negated {
			return "[^" + regexp.QuoteMeta(class) + "]"
		}
		return "[" + regexp.QuoteMeta(class) + "]"
	}) + `$`
}
