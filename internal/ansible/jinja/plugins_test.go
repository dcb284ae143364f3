package jinja

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// Mutating text seldom makes a well-formed call, so this gives every filter, test and method
// awkward arguments directly. Errors are fine; a panic is not.
func TestAwkwardArgumentsNeverPanic(t *testing.T) {
	operands := strings.Fields(`none true 0 1 (-1) 3 9223372036854775807 (-9223372036854775807-1)
		0.5 ('nan'|float) ('inf'|float)
		'' 'a' '%' '{' '\\' '(' 'é' '1' '::/0' 'upper'
		[] [1] [[]] ['a',none] [{'a':[1]}] {} {'a':1} (1,2) missing [missing] omit
		(1if(0)) range(2) range now() namespace()`)
	var forms []string
	for _, name := range slices.Sorted(maps.Keys(filters.plugins)) {
		forms = append(forms, " | "+name)
	}
	for _, name := range slices.Sorted(maps.Keys(tests.plugins)) {
		forms = append(forms, " is "+name)
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(stringMethods)), slices.Sorted(maps.Keys(listMethods)),
		slices.Sorted(maps.Keys(dictMethods))) {
		forms = append(forms, " ."+name)
	}
	forms = append(forms, " + ", " - ", " * ", " / ", " // ", " % ", " ** ", " ~ ", " < ", " == ", " in ")

	random := rand.New(rand.NewPCG(1, 2))
	pick := func(struct{}) string { return operands[random.IntN(len(operands))] }
	for _, form := range forms {
		for range 150 {
			expr := pick(struct{}{}) + form + "(" +
				strings.Join(mapped(make([]struct{}, random.IntN(4)), pick), ", ") + ")"
			func() {
				defer func() {
					if p := recover(); p != nil {
						t.Errorf("%s: %v", expr, p)
					}
				}()
				_, _ = new(Env).Eval(expr)
			}()
		}
	}
}

func TestManualListsEveryFilterAndTest(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/templates.md")
	if err != nil {
		t.Fatal(err)
	}
	words := strings.FieldsFunc(string(manual), func(r rune) bool { return isSpace(r) || r == '`' })
	for _, from := range []*registry{filters, tests} {
		for name := range from.plugins {
			if !slices.Contains(words, name[strings.LastIndex(name, ".")+1:]) && !slices.Contains(words, name) {
				t.Errorf("docs/templates.md does not list the %s %s", from.kind, name)
			}
		}
	}
}

func TestSlowRegexIsStoppedWithoutQuotingTheText(t *testing.T) {
	re := newRegex(regexKey{pattern: "(a+)+$"})
	if re.search.MatchTimeout != maxRegexTime {
		t.Fatalf("the time limit is %s", re.search.MatchTimeout)
	}
	re.search.MatchTimeout = time.Millisecond
	err := try(func() { newSubject(strings.Repeat("a", 60)+"!").find(re.search, 0) })
	if !errors.Is(err, errSlowRegex) {
		t.Errorf("got %v", err)
	}
}
