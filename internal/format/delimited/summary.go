package delimited

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Summaries says what to do with a row that seems to describe the data: units, dashes, the header
// again, totals or footnotes. The zero value refuses it.
type Summaries uint8

// The choices.
const (
	Skip Summaries = iota + 1
	Keep
)

// role is what a row seems to be, as a message calls it.
type role string

const (
	roleData         role = ""
	roleHeader       role = "the header again"
	roleOtherHeader  role = "the header of another table"
	roleSecondHeader role = "a second header"
	roleDashes       role = "a rule of dashes"
	roleUnits        role = "units or a remark"
	roleTotals       role = "totals"
	roleFootnote     role = "a footnote"
)

// position is what comes before a row.
type position uint8

const (
	amongRows position = iota
	belowHeader
	belowGap
)

// refusal asks the user about a row that starts on the given line.
func (r role) refusal(line int64) error {
	const choice = "; say what to do with --summary-rows skip or --summary-rows keep"
	switch r {
	case roleOtherHeader:
		return fmt.Errorf("the row looks like %s; save each table in a file of its own, "+
			"start here with --skip-rows %d, or load the row as data with --summary-rows keep", r, line-1)
	case roleSecondHeader:
		return fmt.Errorf("the row looks like %s, which --skip-rows %d would use%s", r, line-1, choice)
	case roleDashes:
		return fmt.Errorf("the row looks like %s%s, or name the dash with --null", r, choice)
	}
	return fmt.Errorf("the row looks like %s%s", r, choice)
}

// roleOf judges a row of the grid, whose line ends at end.
func (p *parser) roleOf(index, end int) role {
	row := p.fieldsOf(index)
	repeats, reordered := p.matchHeader(row)
	switch {
	case repeats && (p.namesValues || p.summaries != Keep):
		return roleHeader
	case p.summaries == Keep:
		return roleData
	case reordered && p.namesValues:
		return roleOtherHeader
	case isRule(row) && (len(row) > 1 || p.position == belowHeader && len(row[0]) > 2):
		return roleDashes
	case len(row) < 2:
		return roleData
	case p.isTotals(row, end >= p.footer && !p.belowTotals):
		return roleTotals
	case end >= p.footer && p.isFootnote(row):
		return roleFootnote
	}
	return p.roleOfWords(row)
}

// fieldsOf returns a row of the grid, without the texts that mean NULL. It is valid until the next call.
func (p *parser) fieldsOf(index int) [][]byte {
	p.fields = p.fields[:0]
	for _, spans := range p.grid.Columns {
		field := p.grid.Field(spans[index])
		if slices.Contains(p.nulls, string(field)) {
			field = nil
		}
		p.fields = append(p.fields, field)
	}
	return p.fields
}

// matchHeader reports whether row holds the names of the header, as joining files leaves them.
func (l *Layout) matchHeader(row [][]byte) (inOrder, reordered bool) {
	bare := func(field []byte) []byte {
		if rest, marked := bytes.CutPrefix(field, []byte(byteOrderMark)); marked {
			return bytes.Trim(rest, `"`)
		}
		return field
	}
	same := func(field []byte, name string) bool { return bytes.EqualFold(bare(field), []byte(name)) }
	first := slices.IndexFunc(row, hasText)
	if !l.hasHeader || first < 0 || !l.isName(bare(row[first])) {
		return false, false
	}
	if slices.EqualFunc(row, l.Names, same) {
		return true, false
	}
	unmatched := map[string]int{}
	for col, field := range row {
		unmatched[strings.ToLower(string(bare(field)))]++
		unmatched[strings.ToLower(l.Names[min(col, len(l.Names)-1)])]--
	}
	for _, n := range unmatched {
		if n != 0 {
			return false, false
		}
	}
	return false, true
}

func (l *Layout) isName(field []byte) bool {
	return slices.ContainsFunc(l.Names, func(name string) bool {
		return len(name) == len(field) && bytes.EqualFold(field, []byte(name))
	})
}

const byteOrderMark = "\ufeff"

func hasText(field []byte) bool { return len(field) > 0 }

func isRule(row [][]byte) bool {
	return !slices.ContainsFunc(row, func(field []byte) bool { return hasText(field) && !isDashes(field) }) &&
		slices.ContainsFunc(row, hasText)
}

// roleOfWords judges a row by the words that it has where the other rows have numbers and dates.
// A row with a value is data, and so is one such as "bolt,tbc" among others.
func (p *parser) roleOfWords(row [][]byte) role {
	const longestUnit = 4
	var words [][]byte
	var valueColumns, otherFields int
	for col, field := range row {
		if !p.kinds[col].isValue() {
			continue
		}
		valueColumns++
		if own := kindOf(field); own.isValue() {
			return roleData
		} else if own == text {
			words = append(words, field)
		}
	}
	if !slices.ContainsFunc(words, func(word []byte) bool { return !isFormulaError(word) }) {
		return roleData
	}
	for col, field := range row {
		if !p.kinds[col].isValue() && kindOf(field) != absent {
			otherFields++
		}
	}
	allNamed := len(words) == valueColumns
	differ := slices.ContainsFunc(words, func(word []byte) bool { return !bytes.Equal(word, words[0]) })
	switch {
	case allNamed && p.position == belowGap && (differ || len(words) == 1 && otherFields > 0):
		return roleOtherHeader
	case allNamed && p.position == belowHeader && differ:
		return roleSecondHeader
	case !slices.ContainsFunc(words, func(word []byte) bool { return !hasDigit(word) }): // codes
	case otherFields == 0:
		return roleUnits
	case !allNamed || !bytes.ContainsFunc(words[0], unicode.IsLetter): // such as ** for a value that is withheld
	case differ, p.position == belowHeader && (len(words) > 1 && len(words[0]) <= longestUnit || isBracketed(words[0])):
		return roleUnits
	}
	return roleData
}

// isBracketed knows units such as (kg) and [m/s].
func isBracketed(word []byte) bool {
	return bytes.ContainsAny(word[:1], "([") && bytes.ContainsAny(word[len(word)-1:], ")]")
}

// isFormulaError knows a spreadsheet's #DIV/0! and #NAME?.
func isFormulaError(word []byte) bool {
	return word[0] == '#' && bytes.ContainsAny(word[len(word)-1:], "!?")
}

// isFootnote judges one of the last rows of the file.
func (p *parser) isFootnote(row [][]byte) bool {
	if p.col == 1 && p.required > 1 && !p.padRows {
		return kindOf(row[0]) == text
	}
	firstWord, _, _ := bytes.Cut(row[0], []byte{' '})
	isLabelled := bytes.HasSuffix(firstWord, []byte{':'}) || bytes.Contains(row[0], []byte(": ")) && p.totals.leavesEmpty(row)
	return isRemark(row) && (p.belowTotals || p.kinds[0].isValue() || isLabelled)
}

// isRemark reports whether row is some words in the first column, and nothing else.
func isRemark(row [][]byte) bool {
	return bytes.IndexByte(row[0], ' ') > 0 && !slices.ContainsFunc(row[1:], hasText) && kindOf(row[0]) == text
}

// footerStart returns the end of the last row of data that has text and is no remark.
func (l *Layout) footerStart(data []byte) int {
	const mostRemarks = 50
	for remarks := 0; ; remarks++ {
		end := len(bytes.TrimRight(data, " \t\r\n\""+string(l.delimiter)))
		start := bytes.LastIndexAny(data[:end], "\r\n") + 1
		if remarks == mostRemarks || len(l.Names) < 2 || !isRemark(l.record(data, start, nil).fields) {
			return end
		}
		data = data[:start]
	}
}
