package jinja

import "time"

// The limits that docs/templates.md states.
const (
	maxNesting = 100       // of tags, of brackets, of data, and of macro calls and includes
	maxChain   = 2000      // operators, filters and subscripts in one tag
	maxItems   = 1_000_000 // in a range or list
	maxParts   = 2_000_000 // in a nested value
	maxText    = 32 << 20  // bytes in a template, a string or the output
	maxSteps   = 5_000_000 // loop passes and operations in one evaluation; large values count more

	maxPattern   = 64 << 10 // bytes in a regular expression
	maxRegexTime = 5 * time.Second
)

func checkText(size int) {
	if size > maxText {
		fail("the text is larger than the limit of %d MiB", maxText>>20)
	}
}

func checkItems(count int) {
	if count > maxItems {
		fail("the list is longer than the limit of %d items", maxItems)
	}
}

// spend counts work, so that an evaluation that would never end is refused. Every result passes
// through it, which also stops a value that doubles in a loop.
func (r *run) spend(result any) any {
	r.steps++
	switch v := result.(type) {
	case string:
		checkText(len(v))
		r.steps += len(v) >> 10
	case *list:
		checkItems(len(v.items))
		r.steps += len(v.items) >> 4
	}
	if r.steps > maxSteps {
		fail("the template takes more than the limit of %d steps", maxSteps)
	}
	return result
}

// walk bounds a descent into data, which can contain itself or share parts many times over.
type walk struct{ depth, visited int }

func (w *walk) enter(items int) {
	w.depth++
	w.visited += items + 1
	if w.depth > maxNesting {
		fail("the data contains itself, or is nested deeper than the limit of %d", maxNesting)
	}
	if w.visited > maxParts {
		fail("the data has more than the limit of %d parts", maxParts)
	}
}

func (w *walk) leave() { w.depth-- }
