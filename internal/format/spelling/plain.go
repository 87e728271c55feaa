package spelling

import (
	"bytes"
	"slices"

	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
)

// This is the fast path of [Profile.observeAny], for the forms that most values have. A load of many small files
// observes every one of its values.

// observePlain adds a plain number or an ISO date or time, and reports whether text is one.
func (p *Profile) observePlain(text []byte) bool {
	if facts, ok := plainFacts(text); ok {
		comma := facts
		if facts.traits&hasMark != 0 {
			if p.mark != '.' { // it may part thousands
				return false
			}
			comma.failed = true
		}
		p.kinds |= numbers
		p.point.merge(facts)
		p.comma.merge(comma)
		return true
	}
	facts, ok := isoFacts(text)
	if ok {
		p.kinds |= moments
		p.timeFacts.merge(facts)
	}
	return ok
}

// plainFacts knows a number that a DOUBLE holds, with at most a minus and a point, and no leading zero.
func plainFacts(text []byte) (f numberFacts, ok bool) {
	f.traits = hasDigits
	if len(text) > 0 && text[0] == '-' {
		text, f.traits = text[1:], f.traits|negative
	}
	whole, scale := digitCount(text), 0
	if whole == 0 || whole > 1 && text[0] == '0' {
		return f, false
	}
	if rest := text[whole:]; len(rest) > 0 {
		if scale = len(rest) - 1; scale == 0 || rest[0] != '.' || digitCount(rest[1:]) < scale {
			return f, false
		}
		f.traits |= hasMark
		if rest[1] == '0' {
			f.traits |= zeroFraction
		}
	}
	f.whole, f.scale = int32(whole), int32(scale)
	return f, whole+scale <= scalar.DoubleDigits
}

// isoFacts knows yyyy-mm-dd from the year 1000 on, alone or with a time and at most a Z.
func isoFacts(text []byte) (f timeFacts, ok bool) {
	const dateSize = len("2006-01-02")
	if len(text) < dateSize || len(text) > len("2006-01-02T15:04:05.999999999Z") ||
		text[0] == '0' || text[4] != '-' || text[7] != '-' || text[9]-'0' > 9 {
		return f, false
	}
	ts, ok := types.ParseTimestamp(text)
	inUTC := !ts.Zoned || bytes.HasSuffix(text, zoneUTC) && text[len(text)-2] != ' '
	return timeFacts{hasClock: len(text) > dateSize, hasNanoseconds: ts.Cut}, ok && inUTC
}

// isProse knows text that is too long for a boolean, has no digit, and does not start as NaN and Infinity do.
func isProse(text []byte) bool {
	if len(text) <= len("false") || letterCount(text[:1]) == 0 || letterCount(text[len(text)-1:]) == 0 ||
		isOneOf(text[:3], "nan", "inf") {
		return false
	}
	return !slices.ContainsFunc(text, func(c byte) bool { return c-'0' <= 9 })
}
