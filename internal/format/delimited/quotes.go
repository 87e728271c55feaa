package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/skeplake/skep/internal/format/cells"
)

var errSwallowed = errors.New(`a quote joins lines that look like rows of their own; ` +
	`--no-quotes reads quotes as text, and --escape '"' confirms that they enclose one field`)

// swallowsRows reports whether the text of one row is really several, which two stray quotes have joined:
// its first line would be a row by itself, and so would most of the others.
func (l *Layout) swallowsRows(row []byte) bool {
	if l.trustQuotes || len(l.Names) < 2 {
		return false
	}
	var rows, others int
	for start, end := range cells.Lines(row) {
		switch {
		case start == end:
		case end-start < len(row) && l.couldBeRow(row[start:end]):
			rows++
		case start == 0:
			return false
		default:
			others++
		}
	}
	return rows-1 > others
}

// couldBeRow reads a line with its stray quotes as text.
func (l *Layout) couldBeRow(line []byte) bool {
	if !l.padRows && bytes.Count(line, []byte{l.delimiter}) < l.required-1 {
		return false
	}
	var fields [][]byte
	isProse := false
	for at := 0; at <= len(line) && len(fields) <= len(l.Names)+1; {
		end, err := l.fieldEnd(line, at)
		if err != nil {
			end = l.nextSeparator(line, at)
		}
		isProse = isProse || at > 0 && (at < end && line[at] == ' ' || at == len(line) && l.delimiter == ',')
		fields, at = append(fields, bytes.Trim(line[at:end], ` "`)), end+1
	}
	if len(fields) == len(l.Names)+1 && len(fields[len(l.Names)]) == 0 {
		fields = fields[:len(l.Names)]
	}
	if len(fields) < 2 || len(fields) > len(l.Names) {
		return false
	}
	hasValue := false
	for col, field := range fields {
		if !l.kinds[col].isValue() || slices.Contains(l.nulls, string(field)) {
			continue
		}
		own := kindOf(field)
		if own == text {
			return false
		}
		hasValue = hasValue || own.isValue()
	}
	return hasValue && (l.padRows || len(fields) >= l.required) || !isProse && len(fields) >= l.required
}

// withEscapeHint adds to the fault of a row the flag that may explain it, if the row has a backslash to suggest it.
func (l *Layout) withEscapeHint(err error, row []byte) error {
	for _, escaped := range []byte{'"', l.delimiter, '\n'} {
		if l.escape == 0 && bytes.Contains(row, []byte{'\\', escaped}) {
			return fmt.Errorf(`%w; if a backslash escapes the character after it, add --escape '\'`, err)
		}
	}
	return err
}
