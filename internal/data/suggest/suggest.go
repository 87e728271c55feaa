// Package suggest finds the name that a user probably meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that is closest to word, ignoring letter case
// and surrounding blanks, or "" if none is close enough to be a slip.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(strings.TrimSpace(word))
	best, within := "", min(3, (len(word)+2)/3, len(word)-1)
	for _, candidate := range candidates {
		if gap := len(candidate) - len(word); gap > within || -gap > within {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); distance <= within {
			best, within = candidate, distance-1
		}
	}
	return best
}

// Hint ends an error message with the nearest candidate, if there is one.
func Hint(word string, candidates []string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("; did you mean %s?", nearest)
	}
	return ""
}

// HintOrList is [Hint], but with no near candidate it lists the first of them, which are called what.
func HintOrList(word, what string, candidates []string) string {
	const listed = 12
	switch hint := Hint(word, candidates); {
	case hint != "" || len(candidates) == 0:
		return hint
	case len(candidates) > listed:
		return "; the " + what + " are " + strings.Join(candidates[:listed], ", ") + ", …"
	default:
		return "; the " + what + " are " + strings.Join(candidates, ", ")
	}
}
