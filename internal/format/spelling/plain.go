package spelling

import (
	"bytes"

	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
)

// This is the fast path of [Profile.observeAny], for the forms that most values have. A load of many small files
// observes every one of its values.

// observePlain adds a plain number or boolean or an ISO date or time, and reports whether text is one.
func (p *Profile) observePlain(text []byte) bool {
	if startsWithLetter(text) {
		word, ok := plainBoolean(text)
		if ok {
			p.kinds, p.words = p.kinds|booleans, p.words|word
		}
		return ok
	}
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

// IsProse knows most text that is no value and no measure, by its start: a slash, or a word that begins no date
// and is no boolean, NaN or Infinity. It is true only of text that has a letter.
func IsProse(text []byte) bool {
	if len(text) > 1 && text[0] == '/' {
		return startsWithLetter(text[1:])
	}
	word := text[:letterCount(text[:min(len(text), len("infinity")+1)])]
	if len(word) == 0 || isNotFinite(word) {
		return false
	}
	if len(word) <= len("false") {
		if _, ok := boolWord(bytes.TrimSpace(text)); ok {
			return false
		}
	}
	return len(word) < 3 || !startsDate(word)
}

// startsDate reports whether a word of at least three letters starts as the name of a month or a weekday does.
func startsDate(word []byte) bool {
	switch start := [...]byte{word[0] | 0x20, word[1] | 0x20, word[2] | 0x20}; string(start[:]) {
	case "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
		"mon", "tue", "wed", "thu", "fri", "sat", "sun":
		return true
	}
	return false
}

// plainBoolean returns the bit among the boolWords of true or false, as programs write them.
func plainBoolean(text []byte) (word uint16, ok bool) {
	switch string(text) {
	case "true", "True", "TRUE":
		return 0b01, true
	case "false", "False", "FALSE":
		return 0b10, true
	}
	return 0, false
}

func startsWithLetter(text []byte) bool { return len(text) > 0 && text[0]|0x20-'a' < 26 }
