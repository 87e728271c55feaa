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
	first, ok := l.rowsAfterFirstLine(row)
	return ok && l.couldBeRow(first)
}

// rowsAfterFirstLine reports whether text has further lines, most of which could be rows.
func (l *Layout) rowsAfterFirstLine(text []byte) (first []byte, ok bool) {
	firstEnd := bytes.IndexByte(text, '\n')
	if firstEnd < 0 {
		firstEnd = bytes.IndexByte(text, '\r')
	}
	if l.trustQuotes || firstEnd < 0 || !l.hasRoomForRow(text[firstEnd:]) {
		return nil, false
	}
	rest, lead := text[firstEnd+1:], 0
	for start, end := range cells.Lines(rest) {
		if l.couldBeRow(rest[start:end]) {
			lead++
		} else if start < end {
			lead--
		}
	}
	return bytes.TrimSuffix(text[:firstEnd], []byte{'\r'}), lead > 0
}

// hasRoomForRow rules out most text by the number of its delimiters.
func (l *Layout) hasRoomForRow(text []byte) bool {
	delimiters := bytes.Count(text, []byte{l.delimiter})
	return delimiters > 0 && len(l.Names) > 1 && (l.padRows || delimiters >= l.required-1)
}

// couldBeRow reads a line with its stray quotes as text.
func (l *Layout) couldBeRow(line []byte) bool {
	if !l.hasRoomForRow(line) {
		return false
	}
	var hasValue, isProse bool
	col := 0
	for at := 0; at <= len(line); col++ {
		end, err := l.fieldEnd(line, at)
		if err != nil {
			end = l.nextSeparator(line, at)
		}
		isProse = isProse || at > 0 && (at < end && line[at] == ' ' || at == len(line) && l.delimiter == ',')
		switch field := bytes.Trim(line[at:end], ` "`); {
		case len(field) == 0 && col <= len(l.Names):
		case col >= len(l.Names):
			return false
		case !l.kinds[col].isValue() || slices.Contains(l.nulls, string(field)):
		case kindOf(field).isValue():
			hasValue = true
		case kindOf(field) == text:
			return false
		}
		at = end + 1
	}
	if col < l.required {
		return l.padRows && hasValue
	}
	return hasValue || !isProse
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
