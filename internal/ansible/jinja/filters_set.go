package jinja

import "slices"

func init() {
	filters.add(map[string]pluginFunc{
		"unique":               unique,
		"union":                setOperation(func(bool, bool) bool { return true }),
		"intersect":            setOperation(func(inLeft, inRight bool) bool { return inLeft && inRight }),
		"difference":           setOperation(func(_, inRight bool) bool { return !inRight }),
		"symmetric_difference": setOperation(func(inLeft, inRight bool) bool { return inLeft != inRight }),
		"zip":                  zip,
		"zip_longest":          zipLongest,
		"product":              product,
		"combinations": func(v any, c *call) any {
			return arrangements(c, iterate(v), c.bind("r", required)[0], false)
		},
		"permutations": func(v any, c *call) any {
			return arrangements(c, iterate(v), c.bind("r", length(v))[0], true)
		},
	})
}

// set finds scalars by hash, since groups can hold thousands of hosts, and the rest by search.
type set struct {
	*run
	scalars dict
	others  []any
}

func (r *run) newSet(items []any) *set {
	s := &set{run: r}
	for _, item := range items {
		s.add(item)
	}
	return s
}

func isScalar(v any) bool { return v == nil || is[string](v) || isNumber(v) }

func (s *set) has(v any) bool {
	if isScalar(defined(v)) {
		_, found := s.scalars.get(v)
		return found
	}
	s.spend(newList(s.others))
	return indexOf(s.others, v) >= 0
}

// add reports whether v is new.
func (s *set) add(v any) bool {
	switch {
	case s.has(v):
		return false
	case isScalar(v):
		s.scalars.set(v, nil)
	default:
		s.others = append(s.others, v)
	}
	return true
}

func unique(v any, c *call) any {
	a := c.bind("case_sensitive", nil, "attribute", nil)
	items := iterate(v)
	// Ansible compares exactly once any item is a list or a dictionary.
	exact := truthy(a[0]) || a[1] == nil && slices.ContainsFunc(items, func(item any) bool {
		return is[*dict](item) || typeName(item) == "list"
	})
	key, seen := sortKey(a[1], nil, exact), c.newSet(nil)
	return newList(filtered(items, func(item any) bool { return seen.add(key(item)) }))
}

// setOperation keeps the order of first appearance. Ansible's order changes from run to run.
func setOperation(keep func(inLeft, inRight bool) bool) pluginFunc {
	return func(v any, c *call) any {
		a, b := iterate(v), iterate(c.bind("b", required)[0])
		left, right, seen := c.newSet(a), c.newSet(b), c.newSet(nil)
		return newList(filtered(slices.Concat(a, b), func(item any) bool {
			return keep(left.has(item), right.has(item)) && seen.add(item)
		}))
	}
}

func columns(v any, c *call) (lists [][]any, lengths []int) {
	lists = mapped(append([]any{v}, c.rest(0)...), iterate)
	return lists, mapped(lists, func(items []any) int { return len(items) })
}

func zip(v any, c *call) any {
	lists, lengths := columns(v, c)
	if truthy(c.bind("strict", false)[0]) && slices.Min(lengths) != slices.Max(lengths) {
		fail("the lists differ in length")
	}
	return rows(lists, slices.Min(lengths), nil)
}

func zipLongest(v any, c *call) any {
	lists, lengths := columns(v, c)
	return rows(lists, slices.Max(lengths), c.bind("fillvalue", nil)[0])
}

func rows(lists [][]any, count int, fill any) any {
	checkItems(count * len(lists))
	result := make([]any, count)
	for i := range result {
		result[i] = newTuple(mapped(lists, func(items []any) any {
			if i < len(items) {
				return items[i]
			}
			return fill
		})...)
	}
	return newList(result)
}

func product(v any, c *call) any {
	lists, _ := columns(v, c)
	times := positive(c.bind("repeat", 1)[0])
	checkItems(times * len(lists))
	result := []any{newTuple()}
	for width, items := range slices.Repeat(lists, times) {
		checkItems(len(result) * len(items) * (width + 1))
		var longer []any
		for _, row := range result {
			for _, item := range items {
				longer = append(longer, c.spend(newTuple(append(iterate(row), item)...)))
			}
		}
		result = longer
	}
	return newList(result)
}

func arrangements(c *call, items []any, r any, ordered bool) any {
	size := asInt(r)
	if size < 0 || size > maxNesting {
		fail("the size must be from 0 to %d", maxNesting)
	}
	var result []any
	var extend func(chosen []int, from int)
	extend = func(chosen []int, from int) {
		c.spend(nil)
		if len(chosen) == size {
			result = append(result, newTuple(mapped(chosen, func(i int) any { return items[i] })...))
			checkItems(len(result) * size)
			return
		}
		for i := from; i < len(items); i++ {
			if !ordered {
				extend(append(chosen, i), i+1)
			} else if !slices.Contains(chosen, i) {
				extend(append(chosen, i), 0)
			}
		}
	}
	extend(nil, 0)
	return newList(result)
}
