// Package suggest finds the name that a misspelling was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the known name closest to word, ignoring case, if one is within a typo or two.
func Nearest(word string, known []string) (string, bool) {
	allowed := 2
	if len(word) < 4 {
		allowed = 1
	}
	best, found := "", false
	for _, name := range known {
		if abs(len(name)-len(word)) > allowed {
			continue
		}
		if distance := levenshtein.Distance(strings.ToLower(word), strings.ToLower(name), nil); distance <= allowed {
			best, found, allowed = name, true, distance-1
		}
	}
	return best, found
}

// DidYouMean returns `; did you mean "NAME"?` to end a message with, or "" if nothing is near.
func DidYouMean(word string, known []string) string {
	if name, ok := Nearest(word, known); ok {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	return ""
}

func abs(n int) int { return max(n, -n) }
