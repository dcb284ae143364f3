package yamlfile

import (
	"strings"

	"gopkg.in/yaml.v3"
)

// Ansible's parser takes two things that yaml.v3 refuses: the escape "\/", and a "?" inside an
// unquoted word in [] or {}, as in a URL. They pass through it as private-use characters.
const (
	maskedSlash    = "\U0010FFFC"
	maskedQuestion = "\U0010FFFD"
)

var (
	// The pairs that map to themselves are matched first, and so protected.
	masker = strings.NewReplacer(`\\`, `\\`, `\/`, maskedSlash,
		" ?", " ?", "\t?", "\t?", "\n?", "\n?", "[?", "[?", "{?", "{?", ",?", ",?", "?", maskedQuestion)
	unmaskLiteral = strings.NewReplacer(maskedSlash, `\/`, maskedQuestion, "?")
	unmaskEscaped = strings.NewReplacer(maskedSlash, "/", maskedQuestion, "?")
)

func mask(text string) (masked string, changed bool) {
	if strings.HasPrefix(text, "?") || strings.ContainsAny(text, maskedSlash+maskedQuestion) {
		return text, false
	}
	masked = masker.Replace(text)
	return masked, len(masked) != len(text)
}

func unmask(y *yaml.Node) {
	if y.Style&yaml.DoubleQuotedStyle != 0 {
		y.Value = unmaskEscaped.Replace(y.Value)
	} else {
		y.Value = unmaskLiteral.Replace(y.Value)
	}
	for _, child := range y.Content {
		unmask(child)
	}
}
