package delimited

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"github.com/skeplake/skep/internal/format/cells"
)

// sieve passes nearly all rows of data after a glance at their first field and their first value, so that
// only the few that it catches pay for [parser.roleOf].
type sieve struct {
	*Layout
	words      wordFilter // of totals and of the header
	firstBytes [256]bool  // with which a row of data seldom starts
}

var sievePool = sync.Pool{New: func() any { return new(sieve) }}

// newSieve returns one for the caller to put into the pool afterwards.
func newSieve(l *Layout) *sieve {
	s := sievePool.Get().(*sieve)
	s.Layout, s.words, s.firstBytes = l, totalsFilter, startsRule
	for _, name := range l.Names {
		s.words.add(name, wholeField)
	}
	s.firstBytes[byteOrderMark[0]] = true
	for c := range s.firstBytes {
		// Once there are totals, their labels may be in any column.
		s.firstBytes[c] = s.firstBytes[c] || l.totals.found || l.hasKeyOfDigits() && !isDigit(byte(c))
	}
	return s
}

func (l *Layout) hasKeyOfDigits() bool { return len(l.digitColumns) > 0 && l.digitColumns[0] == 0 }

// skip is the quick half of catches. It returns the first row, from from on, that a glance does not pass.
func (s *sieve) skip(g *cells.Grid, from int) int {
	if from == g.Rows {
		return from
	}
	text, values := g.Text, s.firstValues(g, from)
	for i, span := range g.Columns[0][from:g.Rows] {
		if i < len(values) && startsWithWord(text[values[i].Start:values[i].End]) {
			return from + i
		}
		if span.Start == span.End {
			if span = s.leadingValue(g, from+i); span.Start == span.End || !isDigit(text[span.Start]) {
				return from + i
			}
		}
		if s.firstBytes[text[span.Start]] && (s.totals.found || !isNegative(text[span.Start:span.End])) {
			return from + i
		}
		if s.words.has(hashEnds(text[span.Start:span.End])) {
			return from + i
		}
	}
	return g.Rows
}

// firstValues returns the first column that seldom has a word, from a row on, or nil if there is none but the key.
func (s *sieve) firstValues(g *cells.Grid, from int) []cells.Span {
	if len(s.wordlessColumns) == 0 || s.hasKeyOfDigits() {
		return nil
	}
	return g.Columns[s.wordlessColumns[0]][from:]
}

func startsWithWord(field []byte) bool { return len(field) > 0 && field[0] > '9' }

func isNegative(field []byte) bool { return len(field) > 1 && field[0] == '-' && isDigit(field[1]) }

// leadingValue returns a row's first field that has text, if that is in the first column of digits.
func (s *sieve) leadingValue(g *cells.Grid, row int) cells.Span {
	if len(s.digitColumns) == 0 {
		return cells.Span{}
	}
	for _, spans := range g.Columns[:s.digitColumns[0]] {
		if spans[row].Start < spans[row].End {
			return cells.Span{}
		}
	}
	return g.Columns[s.digitColumns[0]][row]
}

// catches goes by the first value, and by the first field that has text.
// It needs four bytes of capacity beyond the grid's text.
func (s *sieve) catches(g *cells.Grid, row int) bool {
	if values := s.firstValues(g, row); values != nil && startsWithWord(g.Field(values[0])) {
		if word := g.Field(values[0]); !isWordForNull(word) && (hasTotalsWord(word) || !s.hasDigits(g, row)) {
			return true
		}
	}
	for col, spans := range g.Columns {
		switch field := g.Field(spans[row]); {
		case len(field) == 0:
		case s.totals.found, bytes.HasPrefix(field, []byte(byteOrderMark)):
			return true
		case s.words.has(hashEnds(field)) && (hasTotalsWord(field) || s.isName(field)):
			return true
		case startsRule[field[0]] && isDashes(field):
			return !s.hasDigits(g, row)
		default:
			return (col > 0 || s.hasKeyOfDigits()) && !s.hasDigits(g, row) &&
				slices.ContainsFunc(s.digitColumns, func(col int) bool { return !g.Columns[col][row].IsNull() })
		}
	}
	return false
}

// startsRule marks the first bytes of what [isDashes] knows.
var startsRule = [256]bool{'-': true, '=': true, ':': true, '+': true, 0xe2: true}

// hasDigits reports whether a row has a value where the others have theirs.
func (s *sieve) hasDigits(g *cells.Grid, row int) bool {
	for _, col := range s.digitColumns {
		if hasDigitAtAnEnd(g.Field(g.Columns[col][row])) {
			return true
		}
	}
	return false
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func hasDigitAtAnEnd(field []byte) bool {
	return len(field) > 0 && (isDigit(field[0]) || isDigit(field[len(field)-1]))
}

// wordFilter is a Bloom filter of the first and the last four bytes of words, in any letter case.
type wordFilter [1 << hashBits]reach

// reach says how much of a field a word must be. Values often start with their column's name, as user17 does.
type reach uint8

const (
	eitherEnd reach = 1 << iota
	wholeField
)

const hashBits = 13

func (f *wordFilter) add(word string, r reach) {
	for _, form := range []string{word, strings.ToUpper(word)} { // the hash folds only ASCII
		start, end := hashEnds(slices.Grow([]byte(form), 4))
		f[start] |= r
		f[end] |= r
	}
}

// has reports whether the field that gave two hashes may have one of the words.
func (f *wordFilter) has(start, end uint32) bool {
	return (f[start]|f[end])&eitherEnd != 0 || f[start]&f[end] != 0
}

// hashEnds needs four bytes of capacity.
func hashEnds(field []byte) (start, end uint32) {
	const lowerCase, multiplier = 0x20202020, 0x9e3779b1
	start = binary.LittleEndian.Uint32(field[:4]) | lowerCase
	if len(field) < 4 {
		start = start << (32 - 8*uint(len(field))) * multiplier >> (32 - hashBits)
		return start, start
	}
	end = binary.LittleEndian.Uint32(field[len(field)-4:]) | lowerCase
	return start * multiplier >> (32 - hashBits), end * multiplier >> (32 - hashBits)
}
