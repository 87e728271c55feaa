package delimited

import (
	"bytes"
	"errors"
	"slices"
)

// ErrNoHeader says that a file starts with a row of data.
var ErrNoHeader = errors.New("the row looks like data, not like a header")

// headerSearch finds the header among the first records of a file. A line above the header is
// skipped only if it is a caption: it can be neither a row of the table nor part of another table.
type headerSearch struct {
	*detector
	delimiter byte
	records   []record
	width     int // the usual number of fields
	reach     int // how many of them ever have text, up to the last
}

// findHeader returns the number of records above the header.
func (d *detector) findHeader(records []record, delimiter byte) (int, error) {
	s := headerSearch{detector: d, delimiter: delimiter, records: records}
	s.width, _ = usualWidth(records)
	for _, r := range records {
		if len(r.fields) == s.width && !r.isComment() {
			s.reach = max(s.reach, r.extent())
		}
	}
	at, err := s.skipCaptions()
	if err != nil {
		return 0, err
	}
	if lower, ok := s.betterHeader(at); ok {
		return 0, s.askWhich(at, lower)
	}
	if lower, ok := s.headerBelowPairs(at); ok && d.Summaries == 0 {
		return 0, s.askWhich(at, lower)
	}
	if s.looksLikeData(at) {
		return 0, d.top.Errorf(records[at].start, "%w; use --no-header, or --skip-rows %d if it is the header",
			ErrNoHeader, s.linesAbove(at))
	}
	return at, nil
}

func (s headerSearch) skipCaptions() (int, error) {
	if s.reach <= 1 {
		return s.skipAboveOneColumn(), nil
	}
	at := 0
	for at+1 < len(s.records) && s.isCaption(at) {
		at++
	}
	if at == 0 {
		return 0, nil
	}
	header, captions := s.records[at], s.records[:at]
	isData, isSure := s.looksLikeData(at), s.isSureHeader(at)

	// A caption of several fields may itself be the header.
	if first := slices.IndexFunc(captions, func(r record) bool { return !r.isTitle() && !s.isComment(r) }); first >= 0 {
		switch spans := s.spans(captions[first]); {
		case isSure && header.afterGap, !spans && (isSure || header.afterGap && !isData):
		case isSure, header.afterGap && !isData:
			return 0, s.askWhich(first, at)
		default:
			return first, nil
		}
	}
	// NumPy writes the header as a comment.
	if last := captions[at-1]; last.isComment() && !last.isTitle() && s.spans(last) && !header.afterGap {
		if isData || !isSure && !s.isProse(last) {
			return at - 1, nil
		}
	}
	if !isData && s.mayBeOneColumn(at) {
		return 0, s.top.Errorf(captions[0].start, "the line may be a title, or the header of one column; "+
			"say which with --skip-rows %d, or with a --delimiter that the file does not hold", s.linesAbove(at))
	}
	return at, nil
}

// skipAboveOneColumn passes comments, and a title that an empty line parts from a sure header.
// Any other line may be a row.
func (s headerSearch) skipAboveOneColumn() int {
	at := 0
	for at+1 < len(s.records) && s.records[at].isComment() {
		at++
	}
	if at > 0 && s.looksLikeData(at) {
		at-- // the last comment is the header
	}
	if at+1 < len(s.records) && s.records[at+1].afterGap && s.isSureHeader(at+1) {
		return at + 1
	}
	return at
}

// isCaption knows titles, comments, sentences, lines such as "Account:,123", and a line of another
// width than the table's that stands by itself.
func (s headerSearch) isCaption(at int) bool {
	r := s.records[at]
	switch {
	case r.isTitle():
		unnamedIndex := s.reach == 2 && len(r.fields[0]) == 0 // as pandas writes a series
		holdsRows := slices.ContainsFunc(r.fields, func(field []byte) bool {
			return bytes.ContainsAny(field, "\r\n") && bytes.IndexByte(field, s.delimiter) >= 0
		})
		return !unnamedIndex && !holdsRows
	case s.isComment(r), r.err != nil, bytes.HasSuffix(r.fields[0], []byte{':'}):
		return true
	case s.PadRows && r.extent() > s.width:
		return false
	}
	return s.isProse(r) && !s.isProse(s.records[len(s.records)-1]) || !s.spans(r) && s.records[at+1].afterGap
}

// mayBeOneColumn reports whether the titles above a header may be a table of their own, or may start
// one whose values happen to hold the delimiter.
func (s headerSearch) mayBeOneColumn(at int) bool {
	const shortestList = 3
	words := 0
	for _, r := range s.records[:at] {
		if r.afterGap {
			words = 0
		}
		if !r.isTitle() || s.isComment(r) || bytes.IndexByte(r.fields[0], ' ') >= 0 {
			words = 0
		} else if words++; words == shortestList {
			return true
		}
	}
	first, header := s.records[0], s.records[at]
	// One column would have its commas in quotes, or blanks after them.
	tabular := s.delimiter == '\t' || s.delimiter == ',' && !s.isProse(header)
	return len(first.fields) == 1 && !s.isComment(first) && !header.afterGap && !tabular && !s.isSureHeader(at)
}

// betterHeader looks below a header that has another width than the table, or leaves several columns without a name.
func (s headerSearch) betterHeader(at int) (lower int, ok bool) {
	header := s.records[at]
	if header.extent() > s.width && !s.PadRows && at+1 < len(s.records) {
		return at + 1, s.spans(s.records[at+1]) && s.isSureHeader(at+1)
	}
	unnamed := s.reach - header.filled()
	if len(header.fields) >= s.reach && unnamed < 2 {
		return 0, false
	}
	for lower = at + 1; lower+1 < len(s.records); lower++ {
		r := s.records[lower]
		if !s.spans(r) || r.filled() <= header.filled() {
			continue
		}
		// The first row that is fuller than the header decides.
		isValue := func(field []byte) bool { return kindOf(field).isValue() && !isYear(field) }
		allNames := !slices.ContainsFunc(r.fields, isValue)
		return lower, s.isSureHeader(lower) || allNames && (r.afterGap || 2*unnamed >= s.reach)
	}
	return 0, false
}

// headerBelowPairs looks for a header below a preamble that is as wide as the table: a line of words that occur
// nowhere else, just above the first row with a value. A line right below the header, or below
// an empty one, is left to [parser.roleOf].
func (s headerSearch) headerBelowPairs(at int) (lower int, ok bool) {
	rows := s.records[at+1:]
	kinds := columnKinds(rows, s.reach)
	col := slices.IndexFunc(kinds, kind.isValue)
	first := slices.IndexFunc(rows, func(r record) bool {
		for col, usual := range kinds {
			if usual.isValue() && r.kind(col) == usual {
				return true
			}
		}
		return false
	})
	if first < 2 || rows[first-1].afterGap {
		return 0, false
	}
	names := rows[first-1]
	if len(names.kinds) < s.reach || slices.ContainsFunc(names.kinds[:s.reach], func(own kind) bool { return own != text }) {
		return 0, false
	}
	repeats := func(r record) bool { return r.start != names.start && bytes.EqualFold(r.field(col), names.fields[col]) }
	return at + first, !slices.ContainsFunc(s.records[at:], repeats)
}

func (s headerSearch) askWhich(upper, lower int) error {
	return s.top.Errorf(s.records[upper].start, "the header may be this line or line %d; "+
		"say which with --skip-rows %d or --skip-rows %d, and save each of two tables in a file of its own",
		s.linesAbove(lower)+1, s.linesAbove(upper), s.linesAbove(lower))
}

func (s headerSearch) linesAbove(at int) int64 { return s.top.LineAt(s.records[at].start) - 1 }

// spans reports whether r is as wide as the table.
func (s headerSearch) spans(r record) bool { return len(r.fields) >= s.reach && r.extent() <= s.width }

// isComment also takes a # with no blank after it, unless the line could be a row such as #fff,white.
func (s headerSearch) isComment(r record) bool {
	return r.isComment() || bytes.HasPrefix(r.fields[0], []byte{'#'}) && len(r.fields) < s.reach
}

// isProse reports whether a blank follows a comma between the fields of r.
func (s headerSearch) isProse(r record) bool {
	separating := bytes.Count(s.top.Data[r.start:r.end], []byte(", "))
	for _, field := range r.fields {
		separating -= bytes.Count(field, []byte(", "))
	}
	return separating > 0
}

func (s headerSearch) isSureHeader(at int) bool {
	return namesValues(s.records[at], s.records[at+1:]) && !s.looksLikeData(at)
}

// looksLikeData reports whether a record has a value like those below it. If it names no column of values either,
// any number or date counts. So do a gap above values, a field that several rows below it repeat, and a code like theirs.
func (s headerSearch) looksLikeData(at int) bool {
	first, rows := s.records[at], s.records[at+1:]
	rows = without(rows, func(r record) bool { // the header again
		return slices.EqualFunc(r.fields, first.fields, bytes.Equal)
	})
	names := namesValues(first, rows)
	for col, below := range columnKinds(rows, len(first.fields)) {
		field, own := first.fields[col], first.kinds[col]
		if names && !hasDigit(field) { // a name such as inf
			continue
		}
		var repeats, otherThanYears int
		for _, r := range rows {
			if bytes.Equal(r.field(col), field) {
				repeats++
			}
			if isYear(field) && r.kind(col) == number && !isYear(r.field(col)) {
				otherThanYears++
			}
		}
		switch {
		case isYear(field): // a common name for a column
			if below == number && otherThanYears == 0 {
				return true
			}
		case own.isValue() && own == below, !names && (own == number || own == date):
			return true
		case names:
		case own == absent && below.isValue() && col > 0: // pandas leaves the first column without a name
			return true
		case own == text && (repeats > 1 || isCodeAmong(field, rows, col)):
			return true
		}
	}
	return false
}

// isCodeAmong reports whether a field, like all those below it, is a code of one length, such as A1001 or a UUID.
func isCodeAmong(field []byte, rows []record, col int) bool {
	const fewestDigits = 3
	isCode := func(text []byte) bool {
		count := 0
		for _, c := range text {
			if isDigit(c) {
				count++
			}
		}
		return len(text) == len(field) && count >= fewestDigits
	}
	return len(rows) > 0 && isCode(field) && !slices.ContainsFunc(rows, func(r record) bool { return !isCode(r.field(col)) })
}

// namesValues reports whether a field of header is unlike the numbers or dates below it.
func namesValues(header record, rows []record) bool {
	for col, below := range columnKinds(rows, len(header.fields)) {
		if own := header.kinds[col]; below.isValue() && (own == text || own == date && below != date) {
			return true
		}
	}
	return false
}
