package delimited

import (
	"bytes"
	"math"
	"slices"
)

// totals is what the first rows of a file show about its rows of totals. The parser judges by this alone,
// so that a row has the same role wherever the file is cut into chunks.
type totals struct {
	mark         byte           // the decimal mark
	sums         []float64      // of each column
	alwaysFilled []bool         // the columns that no row of data leaves empty
	votes        map[string]int // for each label, how many more of its rows are totals than data
	found        bool           // some label is that of totals
	lastRow      bool           // is totals, though it has no label
}

// isTotals judges a row anywhere in the file.
func (l *Layout) isTotals(row [][]byte, isLast bool) bool {
	t := &l.totals
	label, bare, ok := findLabel(row)
	if !ok {
		return isLast && (t.lastRow || t.sums != nil && l.lacksKey(row) && t.exceedsSums(row))
	}
	kinds := appendKinds(nil, row)
	kinds[label] = absent
	if !hasAmount(kinds) {
		return false
	}
	if votes, seen := t.votes[string(row[label])]; seen {
		return votes > 0
	}
	if l.breaksColumns(row, label, bare) {
		return true
	}
	if slices.Contains(kinds, text) || slices.Contains(kinds, date) {
		return false
	}
	// The user who skips summaries has said that there are some, and the later ones may be small.
	expected := l.summaries == Skip && bare
	closes := isLast && (bare || isAverageLabel(row[label]))
	return t.found || expected || closes || t.leavesEmpty(row) || t.exceedsSums(row)
}

// breaksColumns reports whether a labelled row is unlike the data, whatever its numbers are.
func (l *Layout) breaksColumns(row [][]byte, label int, bare bool) bool {
	return l.kinds[label].isValue() || bare && l.totals.leavesEmpty(row)
}

func (t *totals) leavesEmpty(row [][]byte) bool {
	for col, filled := range t.alwaysFilled {
		if filled && kindOf(row[col]) == absent {
			return true
		}
	}
	return false
}

// lacksKey reports whether the first field is empty where others never are, or is a word among values.
func (l *Layout) lacksKey(row [][]byte) bool {
	own := kindOf(row[0])
	return own == absent && l.totals.alwaysFilled[0] || own == text && l.kinds[0].isValue()
}

// rounding is how far a total may be from the sum of its rounded parts.
const rounding = 0.01

// exceedsSums reports whether each number of row is at least the sum of the first rows, as a total of more rows is.
func (t *totals) exceedsSums(row [][]byte) bool {
	compared := false
	for col, sum := range t.sums {
		if n := t.amount(row[col]); n != 0 && sum != 0 {
			if n/sum < 1-rounding {
				return false
			}
			compared = true
		}
	}
	return compared
}

// amount reads the digits of a number or a sum of money. Anything else is 0.
func (t *totals) amount(field []byte) float64 {
	if !kindOf(field).isAmount() {
		return 0
	}
	return t.digitsOf(field)
}

func (t *totals) digitsOf(field []byte) float64 {
	value, scale, fraction := 0.0, 1.0, false
	for _, c := range field {
		switch {
		case isDigit(c) && fraction:
			value, scale = 10*value+float64(c-'0'), 10*scale
		case isDigit(c):
			value = 10*value + float64(c-'0')
		case c == t.mark:
			fraction = true
		case c == '-' || c == '(':
			scale = -math.Abs(scale)
		}
	}
	return value / scale
}

// decimalMark returns a comma if one in some number cannot be parting thousands.
func decimalMark(rows []record) byte {
	for _, r := range rows {
		for col, field := range r.fields {
			if !r.kinds[col].isAmount() {
				continue
			}
			if _, after, found := bytes.Cut(field, []byte{','}); found && len(after)-len(bytes.TrimLeft(after, digits)) != 3 {
				return ','
			}
		}
	}
	return '.'
}

// studyTotals fills l.totals from the first rows, which are as wide as the header and may be all that there are.
func (l *Layout) studyTotals(rows []record, complete bool) {
	rows = without(rows, func(r record) bool { return !hasAmount(r.kinds) })
	t := &l.totals
	*t = totals{mark: decimalMark(rows), alwaysFilled: slices.Repeat([]bool{len(rows) > 1}, len(l.Names))}
	book := ledger{totals: t, sums: make([][]float64, 1, len(rows)+1), cuts: []int{0}}
	book.sums[0] = make([]float64, len(l.Names))
	type candidate struct {
		record
		above, label int // the rows of data above it, and the column of its label
		bare         bool
	}
	var candidates []candidate
	for i, r := range rows {
		if label, bare, ok := findLabel(r.fields); ok {
			candidates = append(candidates, candidate{r, book.rows(), label, bare})
			book.cuts = append(book.cuts, book.rows())
			continue
		}
		if !hasAmount(r.kinds[1:]) {
			continue
		}
		if complete && i == len(rows)-1 {
			// With no label to go by, it takes a missing key or more than one sum.
			adding, numbers := book.compare(r, 0, book.rows(), 1)
			allAdd := book.rows() > 2 && adding > 1 && adding == numbers
			t.lastRow = allAdd || book.rows() > 1 && adding > 0 && l.lacksKey(r.fields)
			if t.lastRow {
				break
			}
		}
		book.add(r)
	}
	if complete {
		book.cuts = append(book.cuts, book.rows())
	} else {
		t.sums = book.sums[book.rows()]
	}
	if len(candidates) > 0 {
		t.votes = map[string]int{}
	}
	for _, c := range candidates {
		hasKey := c.kinds[0].isValue() || slices.Contains(c.kinds, date)
		vote := -1
		if l.breaksColumns(c.fields, c.label, c.bare) ||
			(c.bare || !hasKey) && (book.addsUp(c.record, c.above) || t.exceedsSums(c.fields)) ||
			isAverageLabel(c.fields[c.label]) && !hasKey && book.averages(c.record, c.above) {
			vote = 1
		}
		t.votes[string(c.fields[c.label])] += vote
	}
	for _, votes := range t.votes {
		t.found = t.found || votes > 0
	}
}

// ledger adds up the rows of data.
type ledger struct {
	*totals
	sums [][]float64 // sums[n] is that of the first n rows, if n is a cut or the number of rows
	cuts []int       // where a group of rows may start or end
}

func (b *ledger) rows() int { return len(b.sums) - 1 }

func (b *ledger) add(r record) {
	sums := b.sums[b.rows()]
	if b.rows() == b.cuts[len(b.cuts)-1] {
		sums = slices.Clone(sums)
	}
	for col, own := range r.kinds {
		if own.isAmount() {
			sums[col] += b.digitsOf(r.fields[col])
		}
		b.alwaysFilled[col] = b.alwaysFilled[col] && own != absent
	}
	b.sums = append(b.sums, sums)
}

// addsUp reports whether r, which follows so many rows, is the total of a group just above or below it.
func (b *ledger) addsUp(r record, above int) bool {
	for _, cut := range b.cuts {
		from, to := min(cut, above), max(cut, above)
		adding, numbers := b.compare(r, from, to, 1)
		// Totals also hold years and averages, but that of a single row repeats it.
		if adding > 0 && (to-from > 1 && 3*adding >= numbers || cut < above && adding == numbers) {
			return true
		}
	}
	return false
}

// averages reports whether r, which follows so many rows, has the means of a group just above it.
func (b *ledger) averages(r record, above int) bool {
	return slices.ContainsFunc(b.cuts, func(cut int) bool {
		if above-cut < 2 {
			return false
		}
		adding, numbers := b.compare(r, cut, above, float64(above-cut))
		return adding > 0 && 2*adding >= numbers
	})
}

// compare counts the numbers of r, and those among them that, times a factor, are the sum of some rows.
// The first column does not count, since ids add up by chance: 1 + 2 = 3.
func (b *ledger) compare(r record, from, to int, factor float64) (adding, numbers int) {
	for col := 1; col < len(r.fields); col++ {
		n := factor * b.digitsOf(r.fields[col])
		if n == 0 || !r.kinds[col].isAmount() {
			continue
		}
		numbers++
		const floatError = 1e-6
		// Each further part may have been rounded, by less than 1.
		slack := min(rounding*math.Abs(n), float64(to-from-1)+floatError)
		if math.Abs(b.sums[to][col]-b.sums[from][col]-n) <= slack {
			adding++
		}
	}
	return adding, numbers
}
