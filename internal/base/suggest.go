package base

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
		if distance := Typos(word, name); distance <= allowed {
			best, found, allowed = name, true, distance-1
		}
	}
	return best, found
}

// Typos counts the edits between two words, ignoring case. A swap of neighbouring letters is one.
func Typos(word, name string) int {
	word, name = strings.ToLower(word), strings.ToLower(name)
	count := levenshtein.Distance(word, name, nil)
	letters := []rune(word)
	// A swap saves one edit, and more than two are too many.
	for i := 1; i < len(letters) && count > 1 && count < 4; i++ {
		letters[i-1], letters[i] = letters[i], letters[i-1]
		count = min(count, 1+levenshtein.Distance(string(letters), name, nil))
		letters[i-1], letters[i] = letters[i], letters[i-1]
	}
	return count
}

// DidYouMean returns `; did you mean "NAME"?` to end a message with, or "" if nothing is near.
func DidYouMean(word string, known []string) string {
	if name, ok := Nearest(word, known); ok {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	return ""
}

func abs(n int) int { return max(n, -n) }
