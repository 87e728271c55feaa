// Package spelling reads numbers and dates as people write them in each locale, by rewriting them as the canonical
// text that [scalar.Parse] reads. It also infers a column's type from its values, without losing any of them.
package spelling

import (
	"bytes"
	"cmp"
	"time"

	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/data/zone"
)

// Style settles what the values of a column leave open. Any part may be zero.
type Style struct {
	Mark  byte // the decimal mark
	Order Order
	// Zone is that of a TIMESTAMP whose text has none. The default is UTC.
	Zone           *time.Location
	CutNanoseconds bool
	// Canonical refuses the forms that spreadsheets give numbers: groups of digits, and signs other than a leading one.
	Canonical bool
	// Guessed refuses what may be a code, such as 02134, since nobody said that the column holds numbers.
	Guessed bool
	// IsKey, with Guessed, also refuses 1.0, which would join the key 1.
	IsKey bool
	// Rounds lets a FLOAT or DOUBLE take a number that has more digits than it keeps.
	Rounds bool

	markProven    bool // by the user or by the column itself
	numbersProven bool // by the user's decimal mark, or by a value that can be no code
	onlyDotted    bool // the order rests on the dates having dots
}

func (s Style) settles(m *moment) bool {
	return !m.needsOrder() || s.Order != 0 && (m.dotted || !s.onlyDotted)
}

// Parse reads a value of any type but text, and refuses one that would change.
// Blanks around it do not count, and blanks alone are NULL.
//
// A value is routine if it cannot change the verdict that gave this style and type.
func Parse(text []byte, t types.Type, style Style) (v scalar.Value, routine bool, err error) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return scalar.Value{Null: true}, true, nil
	}
	var buf [96]byte
	canonical, reason := text, scalar.OK
	switch {
	case t.Kind == types.Boolean:
		_, routine = boolWord(text)
	case t.IsNumeric():
		canonical, routine, reason = canonicalNumber(buf[:0], text, t, style)
	case t.IsTime():
		canonical, routine, reason = canonicalTime(buf[:0], text, t, style)
	}
	if reason == scalar.OK {
		policy := scalar.Exact
		if style.Rounds && t.IsFloat() {
			policy = scalar.Strict
		}
		v, reason = scalar.Parse(canonical, t, policy)
	}
	if reason != scalar.OK {
		return v, false, scalar.Refuse(text, t, reason)
	}
	return v, routine, nil
}

// canonicalNumber appends a number to buf as the parser reads it for t.
func canonicalNumber(buf, text []byte, t types.Type, style Style) (_ []byte, routine bool, _ scalar.Reason) {
	n, ok := scanNumber(buf, text, cmp.Or(style.Mark, '.'))
	amongFractions := !t.IsInteger() && (style.numbersProven || n.traits&hasMark != 0)
	switch {
	case !ok, style.Canonical && !bytes.Equal(n.text, bytes.TrimPrefix(text, []byte{'+'})):
		return nil, false, scalar.Invalid
	case style.Guessed && (n.mayBeCode(amongFractions) || style.IsKey && n.traits&hasMark != 0):
		return nil, false, scalar.LosesSpelling
	case t.IsInteger() && n.traits&hasExponent != 0: // the parser takes no exponent in an integer
		whole, reason := scalar.Parse(n.text, types.DecimalOf(types.MaxPrecision, 0), scalar.Exact)
		return types.AppendDecimal(buf, whole.Decimal(), 0), false, reason
	case n.traits&notFinite != 0 && isOneOf(n.text, "-nan"): // as C prints it
		n.text = n.text[1:]
	}
	return n.text, style.markProven && n.isRoutine(t), scalar.OK
}

func (n number) isRoutine(t types.Type) bool {
	allowed := hasDigits | negative | grouped
	if t.IsFloat() {
		allowed |= hasMark | zeroFraction | hasExponent | bareExponent | signedExponent
	}
	// The parser refuses a number whose digits a DOUBLE does not keep.
	fits := n.whole+n.scale <= scalar.DoubleDigits || t.Kind == types.Double && n.whole <= bigIntDigits
	return n.traits&^allowed == 0 && fits
}

// canonicalTime appends a date, with its time if it has one, to buf in ISO form.
func canonicalTime(buf, text []byte, t types.Type, style Style) (_ []byte, routine bool, _ scalar.Reason) {
	m, ok := scanMoment(text)
	routine = ok && !m.shortYear && style.settles(&m) && (t.Kind != types.Date || !m.hasClock)
	if !ok {
		m, ok = scanCompactDate(text)
	}
	valid, days, differ := m.orders()
	if style.Order != 0 && m.needsOrder() {
		days, _ = m.date(style.Order)
		valid &= style.Order
		differ = false
	}
	if !ok || valid == 0 || differ {
		return nil, false, scalar.Invalid
	}
	if m.named == nil && t.Kind == types.Timestamp {
		m.named = style.Zone
	}
	iso := m.appendISO(buf, days)
	if m.named != nil || style.CutNanoseconds {
		iso = settleClock(iso, m.named, style.CutNanoseconds)
	}
	return iso, routine, scalar.OK
}

// settleClock rewrites a time in ISO form so that it has its zone, if it had none, and no nanoseconds.
// It leaves what the parser is to refuse as it is.
func settleClock(iso []byte, clocks *time.Location, cutNanoseconds bool) []byte {
	ts, ok := types.ParseTimestamp(iso)
	if !ok || ts.Cut && !cutNanoseconds {
		return iso
	}
	if !ts.Zoned && clocks != nil {
		ts.Micros, ts.Zoned = zone.ToUTC(ts.Micros, clocks), true
	} else if !ts.Cut {
		return iso
	}
	iso = types.AppendTimestamp(iso[:0], ts.Micros)
	if ts.Zoned {
		iso = append(iso, 'Z')
	}
	return iso
}

// IsTyped reports whether text could be a number, a date or true or false.
func IsTyped(text []byte) bool {
	isTyped, _ := Classify(text)
	return isTyped
}

// Classify reports what [IsTyped] does, and whether text could be a date.
func Classify(text []byte) (isTyped, isDate bool) {
	if _, ok := plainFacts(text); ok {
		return true, false
	}
	if _, ok := plainBoolean(text); ok {
		return true, false
	}
	if _, ok := isoFacts(text); ok {
		return true, true
	}
	var p Profile
	p.observe(text)
	isDate = p.kinds == moments
	if p.kinds == numbers {
		_, isDate = p.observeMoment(text)
	}
	return p.kinds&(numbers|moments) != 0 || p.words&wordPair != 0, isDate
}

// boolWords holds the pairs of a true and a false word that can make a column boolean.
var boolWords = [...]string{"true", "false", "yes", "no", "y", "n", "t", "f", "on", "off"}

// Bits of a set of boolWords.
const wordPair, wordYes = 0b11, 0b100

func boolWord(text []byte) (index int, ok bool) {
	for i, word := range boolWords {
		if isOneOf(text, word) {
			return i, true
		}
	}
	return 0, false
}

// scanCompactDate reads yyyymmdd, which is a number unless the column is known to hold dates.
func scanCompactDate(text []byte) (moment, bool) {
	n, ok := types.ParseInt(text, 32)
	parts := [3]part{{int(n / 10000), 4}, {int(n / 100 % 100), 2}, {int(n % 100), 2}}
	return moment{parts: parts}, ok && len(text) == len("yyyymmdd") && digitCount(text) == len(text)
}
