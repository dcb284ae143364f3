package jinja

import "slices"

func init() {
	filters.add(map[string]pluginFunc{
		"default d":  defaultFilter,
		"mandatory":  mandatory,
		"ternary":    ternary,
		"bool":       plain(toBool),
		"type_debug": plain(typeName),
	})
}

func defaultFilter(v any, c *call) any {
	a := c.bind("default_value", "", "boolean", false)
	onFalse := as[bool](a[1], "true or false as the second argument")
	if is[*undefined](v) && isUndefined(v) || onFalse && !truthy(v) {
		return a[0]
	}
	return v
}

func mandatory(v any, c *call) any {
	message := c.bind("msg", nil)[0]
	if u, ok := v.(*undefined); ok {
		if message != nil {
			fail("%s", str(message))
		}
		fail("%s", u.err.Error()) // not wrapped, so that no later default hides it
	}
	return v
}

func ternary(v any, c *call) any {
	a := c.bind("true_val", required, "false_val", required, "none_val", nil)
	switch {
	case v == nil && a[2] != nil:
		return a[2]
	case truthy(v):
		return a[0]
	}
	return a[1]
}

func toBool(v any) bool {
	if text, ok := v.(string); ok {
		return slices.Contains([]string{"yes", "on", "1", "true"}, lower(text))
	}
	return equal(v, 1)
}
