// Package scalar reads one value from text, and words the refusal of any value that its column cannot hold.
//
// [Parse] is the only parser: files, casts and partition keys all call it, so that under one [Policy] a text is
// accepted or refused for the same reason wherever it comes from.
package scalar

import (
	"fmt"

	"github.com/skeplake/skep/internal/data/types"
)

// Policy says what becomes of a value that a type cannot hold as it is.
// Each policy accepts all that the ones before it accept.
type Policy uint8

const (
	// Exact refuses a value that would change.
	Exact Policy = iota
	// Strict is SQL's CAST. It rounds numbers, and drops nanoseconds, a time of day or a zone that the type has no
	// place for. It refuses the rest.
	Strict
	// Try is Strict, with NULL for what that refuses.
	Try
	// Lenient is Try, except that it cuts '3.7' to 3 and text to its VARCHAR, as Hive does.
	Lenient
)

// GivesNull reports whether a refused value is to become NULL, and not an error.
func (p Policy) GivesNull() bool { return p >= Try }

// Allow returns loss under the exact policy, and OK under the others.
func (p Policy) Allow(loss Reason) Reason {
	if p == Exact {
		return loss
	}
	return OK
}

// Reason is why a value is refused.
type Reason uint8

// The reasons. OK is none: the value is accepted.
const (
	OK Reason = iota
	Invalid
	OutOfRange
	TooLong
	NotUTF8
	LosesDigits
	LosesNanoseconds
	LosesTimeOfDay
	LosesZone
	LosesSpelling
)

// Unless returns OK if fine is true, and else r.
func (r Reason) Unless(fine bool) Reason {
	if fine {
		return OK
	}
	return r
}

// Refusal is the error for a value that a type cannot hold.
type Refusal struct {
	Value  string // as the message shows it; see [Quote]
	Type   types.Type
	Reason Reason
}

// Refuse returns the [*Refusal] of a text.
func Refuse(text []byte, t types.Type, reason Reason) error {
	return &Refusal{Value: Quote(text), Type: t, Reason: reason}
}

func (e *Refusal) Error() string {
	switch e.Reason {
	case OutOfRange:
		if e.Type.IsTime() {
			return e.Value + " is outside the years 0001 to 9999"
		}
		return fmt.Sprintf("%s does not fit %s", e.Value, e.Type)
	case TooLong:
		return fmt.Sprintf("%s is too long for %s", e.Value, e.Type)
	case NotUTF8:
		return e.Value + " is not valid UTF-8"
	case LosesDigits:
		return fmt.Sprintf("%s would lose digits as %s", e.Value, e.Type)
	case LosesNanoseconds:
		return e.Value + " has nanoseconds, and tables keep microseconds"
	case LosesTimeOfDay:
		return fmt.Sprintf("%s would lose its time of day as %s", e.Value, e.Type)
	case LosesZone:
		return fmt.Sprintf("%s would lose its time zone as %s", e.Value, e.Type)
	case LosesSpelling:
		return fmt.Sprintf("%s may be a code, and would lose its spelling as %s", e.Value, e.Type)
	default:
		return fmt.Sprintf("%s is not a valid %s", e.Value, e.Type)
	}
}

// Quote shows the start of a text in a message.
func Quote(text []byte) string {
	const most = 60
	if start := firstCharacters(text, most); len(start) < len(text) {
		return fmt.Sprintf("%q...", start)
	}
	return fmt.Sprintf("%q", text)
}
