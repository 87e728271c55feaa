package spelling

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
)

// kinds is a set of sorts of value.
type kinds uint8

const (
	booleans kinds = 1 << iota
	numbers
	moments
	texts
)

// Example is a value that a message can show.
type Example struct {
	cells.Place
	Quoted string
}

// Profile is what has been seen of one column of one file. The zero value has seen nothing.
type Profile struct {
	kinds kinds
	words uint16 // a set of boolWords
	blank bool   // a value was an empty or blank text, which only a string keeps
	// Of JSON: some value was a string, and some a number or a boolean.
	quoted, bare bool

	point, comma numberFacts // under either decimal mark
	mark         byte        // that of the first number to allow only one
	twoMarks     *Example    // the first number that each mark reads differently
	twoMarksWith byte        // the mark in it
	firstComma   *Example    // the first number that has a decimal comma under either mark

	ruledOut  Order
	timeFacts timeFacts
	slashed   bool     // a date whose order is open was not dotted
	twoOrders *Example // the first date that two orders read differently
	shortYear *Example

	typed, untyped int64
	firstUntyped   *Example
	measures       int64 // of the untyped, those that are a number with a unit
}

type numberFacts struct {
	failed       bool
	traits       traits
	whole, scale int32
}

func (f *numberFacts) merge(other numberFacts) {
	*f = numberFacts{f.failed || other.failed, f.traits | other.traits, max(f.whole, other.whole), max(f.scale, other.scale)}
}

type timeFacts struct{ failed, hasClock, hasNanoseconds bool }

func (f *timeFacts) merge(other timeFacts) {
	*f = timeFacts{f.failed || other.failed, f.hasClock || other.hasClock, f.hasNanoseconds || other.hasNanoseconds}
}

// remark is a set of reasons to keep a value as an example.
type remark uint8

const (
	isUntyped remark = 1 << iota
	hasTwoMarks
	hasTwoOrders
	hasShortYear
	hasDecimalComma
)

// Observe adds a column of a grid, but for its objects and arrays.
func (p *Profile) Observe(g *cells.Grid, col int) {
	const plainlyText = 100 // more texts than other values, after which looking tells nothing new
	if g.Strings != nil {
		p.quoted = p.quoted || g.Strings[col]
		p.bare = p.bare || slices.ContainsFunc(g.Columns[col][:g.Rows], func(s cells.Span) bool { return s.Start < s.End && !g.IsQuoted(s) })
	}
	for row, span := range g.Columns[col][:g.Rows] {
		if p.untyped > p.typed+plainlyText {
			return
		}
		if span.IsNull() || span.IsNested() {
			continue
		}
		text := g.Field(span)
		remarks := p.observe(text)
		if remarks == 0 {
			continue
		}
		for i, example := range [...]**Example{&p.firstUntyped, &p.twoMarks, &p.twoOrders, &p.shortYear, &p.firstComma} {
			if remarks>>i&1 != 0 && *example == nil {
				*example = &Example{Place: g.Place(row, col), Quoted: scalar.Quote(text)}
			}
		}
	}
	if g.Strings != nil && g.Strings[col] && p.kinds&(numbers|booleans) != 0 {
		p.kinds |= texts
	}
}

func (p *Profile) observe(text []byte) remark {
	if p.observePlain(text) {
		p.typed++
		return 0
	}
	if IsProse(text) {
		p.kinds, p.untyped = p.kinds|texts, p.untyped+1
		return isUntyped
	}
	return p.observeAny(text)
}

func (p *Profile) observeAny(text []byte) remark {
	if text = bytes.TrimSpace(text); len(text) == 0 {
		p.blank = true
		return 0
	}
	p.typed++
	if remarks, ok := p.observeNumber(text); ok {
		p.kinds |= numbers
		return remarks
	}
	if remarks, ok := p.observeMoment(text); ok {
		p.kinds |= moments
		return remarks
	}
	if index, ok := boolWord(text); ok {
		p.kinds, p.words = p.kinds|booleans, p.words|1<<index
		return 0
	}
	p.kinds, p.typed, p.untyped = p.kinds|texts, p.typed-1, p.untyped+1
	if IsMeasure(text) {
		p.measures++
	}
	return isUntyped
}

func factsOf(text []byte, mark byte) numberFacts {
	var buf [64]byte
	n, ok := scanNumber(buf[:0], text, mark)
	if !ok {
		return numberFacts{failed: true}
	}
	n = n.withRange()
	return numberFacts{traits: n.traits, whole: int32(n.whole), scale: int32(n.scale)}
}

func (p *Profile) observeNumber(text []byte) (remarks remark, ok bool) {
	point := factsOf(text, '.')
	comma := point
	switch hasComma := bytes.IndexByte(text, ',') >= 0; {
	case !point.failed && point.traits&hasMark != 0 && p.mark == '.':
		comma.failed = true // as it did before
	case hasComma || point.failed || point.traits&hasMark != 0:
		comma = factsOf(text, ',')
		if !point.failed && !comma.failed {
			remarks = hasTwoMarks
			if p.twoMarksWith != ',' && hasComma {
				p.twoMarks, p.twoMarksWith = nil, ','
			}
			p.twoMarksWith = cmp.Or(p.twoMarksWith, '.')
		}
	}
	switch {
	case point.failed && comma.failed:
		return 0, false
	case point.failed:
		p.mark = cmp.Or(p.mark, ',')
		if comma.traits&hasMark != 0 {
			remarks = hasDecimalComma
		}
	case comma.failed:
		p.mark = cmp.Or(p.mark, '.')
	}
	p.point.merge(point)
	p.comma.merge(comma)
	return remarks, true
}

func (p *Profile) observeMoment(text []byte) (remarks remark, ok bool) {
	m, ok := scanMoment(text)
	if !ok {
		return 0, false
	}
	valid, days, differ := m.orders()
	if valid == 0 {
		return 0, false
	}
	if m.hasClock {
		var buf [96]byte
		ts, ok := types.ParseTimestamp(m.appendISO(buf[:0], days))
		if !ok {
			return 0, false
		}
		p.timeFacts.merge(timeFacts{hasClock: true, hasNanoseconds: ts.Cut})
	}
	if m.needsOrder() {
		p.ruleOut(anyOrder &^ valid)
		p.slashed = p.slashed || !m.dotted
	}
	if differ {
		remarks |= hasTwoOrders
	}
	if m.shortYear {
		remarks |= hasShortYear
	}
	return remarks, true
}

// ruleOut keeps the earlier evidence if the new leaves no order.
func (p *Profile) ruleOut(orders Order) {
	if p.ruledOut|orders == anyOrder {
		p.timeFacts.failed = true
	} else {
		p.ruledOut |= orders
	}
}

// Merge adds what another profile has seen of later rows.
func (p *Profile) Merge(later *Profile) {
	p.kinds, p.words = p.kinds|later.kinds, p.words|later.words
	p.blank, p.quoted, p.bare = p.blank || later.blank, p.quoted || later.quoted, p.bare || later.bare
	p.point.merge(later.point)
	p.comma.merge(later.comma)
	p.mark = cmp.Or(p.mark, later.mark)
	if p.twoMarksWith == 0 || p.twoMarksWith == '.' && later.twoMarksWith == ',' {
		p.twoMarks, p.twoMarksWith = later.twoMarks, later.twoMarksWith
	}
	p.firstComma = cmp.Or(p.firstComma, later.firstComma)
	p.ruleOut(later.ruledOut)
	p.timeFacts.merge(later.timeFacts)
	p.slashed = p.slashed || later.slashed
	p.twoOrders, p.shortYear = cmp.Or(p.twoOrders, later.twoOrders), cmp.Or(p.shortYear, later.shortYear)
	p.typed, p.untyped, p.measures = p.typed+later.typed, p.untyped+later.untyped, p.measures+later.measures
	p.firstUntyped = cmp.Or(p.firstUntyped, later.firstUntyped)
}

// Empty reports whether the column has had no value.
func (p *Profile) Empty() bool { return p.kinds == 0 }

// HasValues reports whether the column has had a value, if only a blank one.
func (p *Profile) HasValues() bool { return p.kinds != 0 || p.blank }

// Remark says why a column of text is so, if it looks like numbers, dates or booleans.
func (p *Profile) Remark(column string) string {
	switch e := p.firstUntyped; {
	case p.kinds == moments && p.timeFacts.failed:
		return fmt.Sprintf("column %s: the dates disagree on the order of day and month, which makes the column a string", column)
	case p.kinds == moments && p.timeFacts.hasNanoseconds:
		return fmt.Sprintf("column %s: the times have nanoseconds, so it is a string; --cut-nanoseconds reads them as timestamps", column)
	case p.kinds == numbers && p.mark == ',' && p.comma.areNumbers():
		return fmt.Sprintf("column %s: it has commas where other numbers have points, so it is a string; --decimal comma reads it as numbers", column)
	case p.kinds == numbers && (p.point.mayBeNumbers() || p.comma.mayBeNumbers()):
		return fmt.Sprintf("column %s: its values may be codes, so it is a string; --type can make them numbers", column)
	case e != nil && p.measures == p.untyped:
		return fmt.Sprintf("%s: %s has a unit, which makes the column a string", e.Place, e.Quoted)
	case e != nil && p.untyped <= p.typed && (p.kinds&(numbers|moments) != 0 || p.words&(wordPair|wordYes) != 0):
		return fmt.Sprintf("%s: %s makes the column a string; --null can name text that means no value", e.Place, e.Quoted)
	case p.bare && (p.quoted || p.kinds == numbers|booleans):
		return fmt.Sprintf("column %s: its values are of several kinds in JSON, so it is a string; --type can choose one", column)
	}
	return ""
}
