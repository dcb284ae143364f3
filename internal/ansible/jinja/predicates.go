package jinja

import (
	"slices"
	"strings"
)

// This file has Jinja's "tests": what follows `is`.
func init() {
	tests.add(map[string]pluginFunc{
		"defined":   plain(func(v any) bool { return !isUndefined(v) }),
		"undefined": plain(isUndefined),
		"none":      plain(func(v any) bool { return v == nil }),
		"true":      plain(func(v any) bool { return v == true }),
		"false":     plain(func(v any) bool { return v == false }),
		"boolean":   plain(is[bool]),
		"integer":   plain(is[int]),
		"float":     plain(is[float64]),
		"string":    plain(is[string]),
		"mapping":   plain(is[*dict]),
		"callable":  plain(is[callable]),
		"number":    plain(isNumber),
		"iterable":  plain(isIterable),
		"sequence":  plain(isIterable),
		"nan isnan": plain(isNaN),
		"lower":     onText(isLower),
		"upper":     onText(isUpper),
		"odd":       plain(func(v any) bool { return equal(arithmetic("%", v, 2), 1) }),
		"even":      plain(func(v any) bool { return equal(arithmetic("%", v, 2), 0) }),
		"any":       plain(func(v any) bool { return slices.ContainsFunc(iterate(v), truthy) }),
		"all":       plain(func(v any) bool { return !slices.ContainsFunc(iterate(v), falsy) }),
		"truthy":    truthTest(true),
		"falsy":     truthTest(false),

		"== eq equalto":    comparisonTest("=="),
		"!= ne":            comparisonTest("!="),
		"< lt lessthan":    comparisonTest("<"),
		"<= le":            comparisonTest("<="),
		"> gt greaterthan": comparisonTest(">"),
		">= ge":            comparisonTest(">="),

		"in":                  relation("seq", func(v, container any) bool { return contains(container, v) }),
		"contains":            relation("value", contains),
		"sameas":              relation("other", sameAs),
		"divisibleby":         relation("num", func(v, n any) bool { return equal(arithmetic("%", v, n), 0) }),
		"subset issubset":     subsetTest(false),
		"superset issuperset": subsetTest(true),

		"failed failure":               resultTest("failed", true),
		"succeeded success successful": resultTest("failed", false),
		"unreachable":                  resultTest("unreachable", true),
		"reachable":                    resultTest("unreachable", false),
		"skipped skip":                 resultTest("skipped", true),
		"changed change":               plain(resultChanged),
		"timedout":                     resultTest("timedout", true),
		"started":                      plain(func(v any) bool { return truthy(asDict(v).getOr("started", true)) }),
		"finished":                     plain(func(v any) bool { return truthy(asDict(v).getOr("finished", true)) }),
	})
}

func falsy(v any) bool { return !truthy(v) }

func relation(parameter string, related func(a, b any) bool) pluginFunc {
	return func(v any, c *call) any { return related(v, c.bind(parameter, required)[0]) }
}

func comparisonTest(operator string) pluginFunc {
	return relation("b", func(a, b any) bool { return compare(operator, a, b) })
}

func subsetTest(swap bool) pluginFunc {
	return func(part any, c *call) any {
		whole := c.bind("b", required)[0]
		if swap {
			part, whole = whole, part
		}
		return len(filtered(iterate(part), c.newSet(iterate(whole)).has)) == length(part)
	}
}

func sameAs(a, b any) bool {
	if a == b && isScalar(a) && a != nil && !is[bool](a) {
		fail("whether two equal numbers or strings are one object is an accident of Python; use ==")
	}
	return a == b
}

func truthTest(wanted bool) pluginFunc {
	return func(v any, c *call) any {
		if text, ok := v.(string); truthy(c.bind("convert_bool", false)[0]) && ok {
			word := lower(strings.TrimSpace(text))
			v = text != "" && !slices.Contains([]string{"n", "no", "off", "0", "false", "f"}, word)
		}
		return truthy(v) == wanted
	}
}

const aResult = "a task's registered result"

func resultTest(key string, wanted bool) pluginFunc {
	return plain(func(v any) bool { return truthy(as[*dict](v, aResult).getOr(key, nil)) == wanted })
}

func resultChanged(v any) bool {
	result := as[*dict](v, aResult)
	if changed, found := result.get("changed"); found {
		return truthy(changed)
	}
	items, _ := result.getOr("results", nil).(*list)
	return items != nil && slices.ContainsFunc(items.all(), func(item any) bool {
		return is[*dict](item) && truthy(asDict(item).getOr("changed", nil))
	})
}
