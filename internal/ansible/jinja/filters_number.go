package jinja

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func init() {
	filters.add(map[string]pluginFunc{
		"int":            intFilter,
		"round":          round,
		"human_to_bytes": humanToBytes,
		"human_readable": humanReadable,
		"float": func(v any, c *call) any {
			fallback := c.bind("default", 0.0)[0]
			if f, ok := toFloat(v); ok {
				return f
			}
			return fallback
		},
		"abs": plain(func(v any) any {
			if n, ok := integer(v); ok {
				return arithmetic("*", n, cmp.Compare(n, 0))
			}
			return math.Abs(asFloat(v))
		}),
		"pow": func(v any, c *call) any { return power(asFloat(v), asFloat(c.bind("y", required)[0])) },
		"root": func(v any, c *call) any {
			return power(asFloat(v), floatArithmetic("/", 1, asFloat(c.bind("base", 2)[0])))
		},
		"log": logarithm,
	})
}

// plain makes a filter or test of a function that takes no arguments.
func plain[T any](convert func(any) T) pluginFunc {
	return func(v any, c *call) any { c.bind(); return convert(v) }
}

var floatText = regexp.MustCompile(
	`^(?i)[-+]?(inf|infinity|nan|(\d(_?\d)*(\.(\d(_?\d)*)?)?|\.\d(_?\d)*)(e[-+]?\d(_?\d)*)?)$`)

// toFloat is Python's float.
func toFloat(v any) (float64, bool) {
	if isNumber(v) {
		return asFloat(v), true
	}
	text, _ := v.(string)
	if text = strings.TrimFunc(text, isSpace); !floatText.MatchString(text) {
		return 0, false
	}
	f, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // out of range is infinity, as in Python
	return f, true
}

var integerText = regexp.MustCompile(`^([-+]?)([0-9a-z](?:_?[0-9a-z])*)$`)

// parseInt is Python's int of a string.
func parseInt(text string, base int) (int, bool) {
	m := integerText.FindStringSubmatch(strings.ToLower(strings.TrimFunc(text, isSpace)))
	if m == nil || base < 0 || base == 1 || base > 36 {
		return 0, false
	}
	digits := strings.ReplaceAll(m[2], "_", "")
	for prefix, implied := range map[string]int{"0b": 2, "0o": 8, "0x": 16} {
		if (base == 0 || base == implied) && strings.HasPrefix(digits, prefix) {
			digits, base = digits[2:], implied
			break
		}
	}
	if len(digits) > 4300 { // Python's limit too
		raise(errOverflow)
	}
	n, ok := new(big.Int).SetString(m[1]+digits, cmp.Or(base, 10))
	if !ok {
		return 0, false
	}
	return fitInt(n), true
}

func intFilter(v any, c *call) any {
	a := c.bind("default", 0, "base", 10)
	if n, ok := integer(v); ok {
		return n
	}
	if text, ok := v.(string); ok {
		if n, ok := parseInt(text, asInt(a[1])); ok {
			return n
		}
	}
	if f, ok := toFloat(v); ok && !math.IsNaN(f) {
		return truncate(f)
	}
	return a[0]
}

func round(v any, c *call) any {
	a := c.bind("precision", 0, "method", "common")
	precision := asInt(a[0])
	if precision < -18 || precision > 18 {
		fail("a precision beyond 18 digits is not supported")
	}
	scale := math.Pow10(precision)
	switch a[1] {
	case "ceil":
		return float64(truncate(math.Ceil(asFloat(v)*scale))) / scale
	case "floor":
		return float64(truncate(math.Floor(asFloat(v)*scale))) / scale
	case "common":
	default:
		fail("the method must be common, ceil or floor")
	}
	n, isInt := integer(v)
	if precision >= 0 && isInt {
		return n
	}
	if precision >= 0 {
		return must(strconv.ParseFloat(strconv.FormatFloat(asFloat(v), 'f', precision, 64), 64))
	}
	unit := math.Pow10(-precision)
	rounded := math.RoundToEven(asFloat(v)/unit) * unit
	if isInt {
		return truncate(rounded)
	}
	return rounded
}

func logarithm(v any, c *call) any {
	x, base := asFloat(v), asFloat(c.bind("base", math.E)[0])
	if !isFinite(x+base) || x <= 0 || base <= 0 {
		fail("the logarithm is not a finite real number")
	}
	if base == 10 {
		return nearest(new(big.Float).Quo(preciseLog(x), preciseLog(10)))
	}
	return floatArithmetic("/", nearest(preciseLog(x)), nearest(preciseLog(base)))
}

const sizePrefixes = "BKMGTPEZY"

var (
	sizeText  = regexp.MustCompile(`^([0-9]*\.?[0-9]+)(?:\s*([A-Za-z]+))?\s*$`)
	sizeWords = []string{"", "kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta"}
)

func humanToBytes(v any, c *call) any {
	a := c.bind("default_unit", nil, "isbits", false)
	m := sizeText.FindStringSubmatch(str(v))
	if m == nil {
		fail("cannot read %q as a size", str(v))
	}
	number, _ := toFloat(m[1])
	unit := m[2]
	if unit == "" && truthy(a[0]) {
		unit = asString(a[0])
	}
	if unit == "" {
		return truncate(math.RoundToEven(number))
	}
	symbol, word := "B", "byte"
	if truthy(a[1]) {
		symbol, word = "b", "bit"
	}
	prefix := strings.ToUpper(unit[:1])
	rank := strings.Index(sizePrefixes, prefix)
	if rank < 0 ||
		len(unit) > 1 && (rank == 0 || unit != prefix+symbol) && strings.ToLower(unit) != sizeWords[rank]+word {
		fail("%q is not a unit such as K, M%s or giga%s", unit, symbol, word)
	}
	return truncate(math.RoundToEven(math.Ldexp(number, 10*rank)))
}

func humanReadable(v any, c *call) any {
	a := c.bind("isbits", false, "unit", nil)
	size, rank := asFloat(v), 0
	for i, prefix := range slices.Backward(strings.Split(sizePrefixes, "")) {
		if a[1] == nil && size >= math.Ldexp(1, 10*i) || a[1] != nil && upper(asString(a[1])) == prefix {
			rank = i
			break
		}
	}
	unit := "Bytes"
	if truthy(a[0]) {
		unit = "bits"
	}
	if rank > 0 {
		unit = sizePrefixes[rank:rank+1] + unit[:1]
	}
	return fmt.Sprintf("%.2f %s", math.Ldexp(size, -10*rank), unit)
}
