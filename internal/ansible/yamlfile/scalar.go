package yamlfile

import (
	"encoding/base64"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/installer/installer/internal/base"
)

// maxNumberLength is where Python stops converting digits. Longer ones take quadratic time.
const maxNumberLength = 4300

// YAML 1.1's numbers, as PyYAML narrows them: a float needs its dot, and its exponent a sign.
var (
	integerForm = regexp.MustCompile(`^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)$`)
	floatForm   = regexp.MustCompile(
		`^([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?$|^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*$`)
)

func (b *builder) scalar(y *yaml.Node) any {
	switch {
	case y.Style&yaml.TaggedStyle != 0:
		return b.tagged(y)
	case y.Style != 0:
		return y.Value
	case misplacedSpace(y.Value):
		b.problems.Addf(b.file, y.Line, oddSpaceAdvice)
	}
	return resolve(y.Value)
}

func (b *builder) tagged(y *yaml.Node) any {
	switch y.Tag {
	case "!!str", "!!timestamp", "!!python/unicode", "!!python/str":
		return y.Value
	case "!!null":
		return nil
	case "!unsafe":
		if y.Style != yaml.TaggedStyle {
			return y.Value
		}
		return resolve(y.Value)
	case "!vault", "!vault-encrypted":
		return b.seal(y.Line, y.Value)
	case "!!bool":
		if v, ok := resolve(strings.ToLower(y.Value)).(bool); ok {
			return v
		}
	case "!!int":
		if v, ok := resolve(y.Value).(int); ok {
			return v
		}
	case "!!float":
		if v, ok := resolve(y.Value).(float64); ok {
			return v
		}
		if v, err := strconv.ParseFloat(y.Value, 64); err == nil {
			return v
		}
	case "!!binary":
		if v, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(y.Value), "")); err == nil {
			return string(v)
		}
	default:
		// The tag is not shown: it may be a password that starts with "!".
		b.problems.Addf(b.file, y.Line, "unsupported YAML tag; quote a value that starts with !%s",
			base.DidYouMean(y.Tag, []string{"!vault", "!unsafe"}))
		return nil
	}
	b.problems.Addf(b.file, y.Line, "the value does not fit its tag %s", y.Tag)
	return nil
}

func (b *builder) seal(line int, text string) any {
	sealed, err := b.secrets.Seal(b.file, line, text)
	if err != nil {
		b.problems.Add(err)
		return nil
	}
	return sealed
}

// resolve gives unquoted text its type. Dates stay text.
func resolve(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	switch {
	case !strings.ContainsAny(text[:1], "+-.0123456789"), len(text) > maxNumberLength:
		return text
	case integerForm.MatchString(text):
		return integer(text)
	case floatForm.MatchString(text):
		return float(text)
	}
	return text
}

// places splits a number into its sign and its base-60 places: 1:30 is 90.
func places(text string) (negative bool, digits []string) {
	return text[0] == '-', strings.Split(strings.ReplaceAll(strings.TrimLeft(text, "+-"), "_", ""), ":")
}

// integer returns an int or, if it is too large for one, its decimal digits.
func integer(text string) any {
	negative, digits := places(text)
	total, ok := new(big.Int).SetString(digits[0], 0)
	if !ok {
		return text
	}
	for _, place := range digits[1:] {
		n, _ := strconv.ParseInt(place, 10, 64) // integerForm checked it
		total.Add(total.Mul(total, big.NewInt(60)), big.NewInt(n))
	}
	if negative {
		total.Neg(total)
	}
	if n, err := strconv.Atoi(total.String()); err == nil {
		return n
	}
	return total.String()
}

func float(text string) float64 {
	negative, digits := places(text)
	total := 0.0
	for _, place := range digits {
		f, _ := strconv.ParseFloat(place, 64) // out of range is infinite, as in Python
		total = total*60 + f
	}
	if negative {
		return -total
	}
	return total
}
