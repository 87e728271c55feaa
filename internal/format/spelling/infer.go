package spelling

import (
	"fmt"
	"math/bits"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
)

// Evidence is the styles that some columns prove to be in use.
type Evidence struct {
	point, comma bool
	sureComma    bool // a comma that cannot stand between the items of a list
	orders       Order
}

// Add takes the evidence of a column that is all numbers or all dates.
func (e *Evidence) Add(p *Profile) {
	switch open := anyOrder &^ p.ruledOut; {
	case p.kinds == numbers:
		e.point = e.point || p.mark == '.' && p.point.areNumbers()
		e.comma = e.comma || p.mark == ',' && p.comma.areNumbers()
		e.sureComma = e.sureComma || p.hasSureComma()
	case p.kinds == moments && !p.timeFacts.failed && bits.OnesCount8(uint8(open)) == 1:
		e.orders |= open
	}
}

func (p *Profile) hasSureComma() bool {
	return p.mark == ',' && p.comma.areNumbers() && p.comma.traits&(zeroFraction|grouped|negative) != 0
}

// Or fills what e says nothing about from wider evidence.
func (e Evidence) Or(wider Evidence) Evidence {
	if !e.point && !e.comma {
		e.point, e.comma = wider.point, wider.comma
	}
	e.sureComma = e.sureComma || wider.sureComma
	if e.orders == 0 {
		e.orders = wider.orders
	}
	return e
}

// Context is what is known about a column from outside it.
type Context struct {
	Given Style // by the user, which outranks everything
	// Inferring says that the column's type is to come from its values.
	Inferring bool
	Evidence  Evidence
	// Delimiter is that of a CSV file. It is a semicolon where the decimal mark is a comma.
	Delimiter byte
}

// Verdict is how to read one column of one file.
type Verdict struct {
	Style   Style
	Summary Summary
	// markDoubt and orderDoubt matter only if the column is read as numbers or as dates.
	markDoubt, orderDoubt error
}

// Doubt returns an error if reading the column as t would take a guess.
func (v Verdict) Doubt(t types.Type) error {
	switch {
	case t.IsNumeric():
		return v.markDoubt
	case t.IsTime():
		return v.orderDoubt
	}
	return nil
}

// Judge settles a column's style, and sums up its values as read in that style.
func (p *Profile) Judge(c Context) Verdict {
	v := Verdict{Summary: Summary{kinds: p.kinds, words: p.words, blank: p.blank, numbers: p.point, times: p.timeFacts}}
	v.Style = c.Given
	if v.Style.Mark, v.markDoubt = p.judgeMark(c); v.Style.Mark == ',' {
		v.Summary.numbers = p.comma
	}
	// Between commas, "3,10" may be a list. Beside numbers with points it more likely is one.
	if p.mark == ',' && c.Delimiter == ',' && c.Given.Mark == 0 {
		if c.Evidence.point {
			v.Summary.numbers.failed = true
		} else if c.Inferring && p.firstComma != nil && !p.hasSureComma() && !c.Evidence.sureComma {
			v.markDoubt = p.firstComma.doubt("may be a number or a list; --decimal comma makes it a number, and --decimal point text")
		}
	}
	if c.Given.Canonical { // JSON itself says what is a number
		v.Summary.numbers.traits &^= bareExponent
	}
	if c.Given.CutNanoseconds {
		v.Summary.times.hasNanoseconds = false
	}
	v.Style.markProven = c.Given.Mark != 0 || p.mark != 0
	v.Style.numbersProven = c.Given.Mark != 0 || v.Summary.numbers.areNumbers()
	v.Style.onlyDotted = c.Given.Order == 0 && !p.slashed
	v.Style.Order, v.orderDoubt = p.judgeOrder(c)
	return v
}

func (p *Profile) judgeMark(c Context) (byte, error) {
	switch e := c.Evidence; {
	case c.Given.Mark != 0:
		return c.Given.Mark, nil
	case p.mark != 0:
		return p.mark, nil
	case e.comma && !e.point && (c.Delimiter == ';' || p.twoMarksWith != '.'):
		return ',', nil
	case !e.comma && (e.point || c.Delimiter != ';' && p.twoMarksWith != ','):
		return '.', nil
	case p.twoMarksWith == 0:
		return 0, nil
	}
	return 0, p.twoMarks.doubt("may have decimals or thousands; say which mark is the decimal one with --decimal point or --decimal comma")
}

func (p *Profile) judgeOrder(c Context) (Order, error) {
	open := anyOrder &^ p.ruledOut
	switch {
	case c.Given.Order != 0:
		return c.Given.Order, nil
	case p.shortYear != nil:
		return 0, p.shortYear.doubt("has a year of two digits; --date-order dmy, mdy or ymd reads such years as 1969 to 2068")
	case bits.OnesCount8(uint8(open)) == 1:
		return open, nil
	case p.twoOrders == nil:
		return 0, nil
	case !p.slashed:
		return DMY, nil // where dates have dots, the day comes first
	case bits.OnesCount8(uint8(c.Evidence.orders)) == 1 && c.Evidence.orders&open != 0:
		return c.Evidence.orders, nil
	}
	return 0, p.twoOrders.doubt("may have the day or the month first, and no other date shows which; say so with --date-order dmy or --date-order mdy")
}

func (e *Example) doubt(problem string) error {
	return &cells.Error{Place: e.Place, Err: fmt.Errorf("%s is ambiguous: it %s", e.Quoted, problem)}
}

// Summary is what decides the type of a column, over any number of files.
type Summary struct {
	kinds   kinds
	words   uint16
	blank   bool
	numbers numberFacts
	times   timeFacts
}

// Merge returns the summary of the values of both.
func (s Summary) Merge(other Summary) Summary {
	s.kinds, s.words = s.kinds|other.kinds, s.words|other.words
	s.blank = s.blank || other.blank
	s.numbers.merge(other.numbers)
	s.times.merge(other.times)
	return s
}

// HasBlanks reports whether some value was an empty or blank text. [Summary.Type] does not count those.
func (s Summary) HasBlanks() bool { return s.blank }

// Type returns the type that keeps every value, or the null type if there is
// none. It is not settled if it is null or text only for want of more values.
func (s Summary) Type() (t types.Type, settled bool) {
	const trueWords = 0b0101010101
	text := types.Of(types.String)
	switch {
	case s.kinds == 0:
		return types.Type{}, false
	case s.kinds == booleans:
		// A lone N or F is as likely north or female.
		if s.words&(wordPair|wordYes) != 0 || s.words&(s.words>>1)&trueWords != 0 {
			return types.Of(types.Boolean), true
		}
		return text, false
	case s.kinds == numbers && s.numbers.areNumbers():
		return s.numbers.narrowest(), true
	case s.kinds == numbers:
		return text, s.numbers.failed || s.numbers.traits&leadingZero != 0
	case s.kinds != moments || s.times.failed || s.times.hasNanoseconds:
		return text, true
	case s.times.hasClock:
		return types.Of(types.Timestamp), true
	}
	return types.Of(types.Date), true
}

// areNumbers tells quantities from codes that are made of digits. A spelling that codes
// have too counts only in a column where some value is surely a number.
func (f numberFacts) areNumbers() bool {
	has := func(t traits) bool { return f.traits&t != 0 }
	return !f.failed && has(hasDigits) && !has(leadingZero) &&
		(!has(leadingPlus) || has(hasMark|negative)) &&
		(!has(dressed) || has(hasMark|grouped)) &&
		(!has(bareExponent) || has(hasMark|signedExponent|notFinite))
}

// mayBeNumbers reports whether a user could well expect numbers where [numberFacts.areNumbers] sees codes.
func (f numberFacts) mayBeNumbers() bool {
	return !f.failed && !f.areNumbers() && f.traits&leadingZero == 0 && f.traits&(dressed|bareExponent) != 0
}

func (f numberFacts) narrowest() types.Type {
	switch whole := f.traits&(hasMark|hasExponent|notFinite) == 0; {
	case whole && f.traits&beyondBigInt == 0:
		return types.Of(types.BigInt)
	case !whole && f.traits&beyondDouble == 0:
		return types.Of(types.Double)
	case f.fitDecimal():
		return types.DecimalOf(types.MaxPrecision, int(f.scale))
	}
	return types.Of(types.String)
}

func (f numberFacts) fitDecimal() bool {
	return f.traits&notFinite == 0 && f.whole+f.scale <= types.MaxPrecision
}

// Decimal returns a decimal type that keeps every value, if there is one.
func (s Summary) Decimal() (types.Type, bool) {
	f := s.numbers
	return types.DecimalOf(types.MaxPrecision, int(f.scale)), s.kinds == numbers && f.areNumbers() && f.fitDecimal()
}
