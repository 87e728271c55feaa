// Package delimited reads CSV and TSV as people save them: it finds the
// delimiter and the header, and splits chunks of the file independently.
//
// A quote opens a quoted field only at the field's start, blanks aside.
// Elsewhere it is text, as in 5" disk.
package delimited

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/skeplake/skep/internal/format/cells"
)

type dialect struct {
	delimiter byte
	quotes    bool
	escape    byte // 0 if there is none but the doubled quote
}

func (d dialect) isSeparator(c byte) bool { return c == d.delimiter || c == '\n' || c == '\r' }
func (d dialect) isBlank(c byte) bool     { return (c == ' ' || c == '\t') && c != d.delimiter }

var (
	errOpenQuote  = errors.New("a quote is never closed; is the file cut short? --no-quotes reads quotes as text")
	errStrayQuote = errors.New(`text follows a closing quote; a quote inside quotes is written "", and --no-quotes reads quotes as text`)
)

// fieldEnd returns the offset of the separator after the field at data[at], or len(data).
// It does so with errStrayQuote too, taking what follows the closing quote as plain text.
func (d dialect) fieldEnd(data []byte, at int) (int, error) {
	if at = d.skipBlanks(data, at); at == len(data) || data[at] != '"' || !d.quotes {
		return d.nextSeparator(data, at), nil
	}
	if at = d.afterQuoted(data, at); at < 0 {
		return 0, errOpenQuote
	}
	if at = d.skipBlanks(data, at); at < len(data) && !d.isSeparator(data[at]) {
		return d.nextSeparator(data, at), errStrayQuote
	}
	return at, nil
}

func (d dialect) nextSeparator(data []byte, at int) int {
	if d.escape != 0 {
		return d.afterEscaped(data, at, d.isSeparator)
	}
	// Eight bytes at a time. Subtracting one from each sets the top bit of the first that is zero, and of none before it.
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(data); at += 8 {
		word := binary.LittleEndian.Uint64(data[at:])
		a, b, c := word^ones*uint64(d.delimiter), word^ones*'\n', word^ones*'\r'
		if found := ((a-ones)&^a | (b-ones)&^b | (c-ones)&^c) & tops; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(data) && !d.isSeparator(data[at]) {
		at++
	}
	return at
}

func (d dialect) skipBlanks(data []byte, at int) int {
	for at < len(data) && d.isBlank(data[at]) {
		at++
	}
	return at
}

// afterQuoted returns the offset after the quote that closes the one at data[at], or -1.
func (d dialect) afterQuoted(data []byte, at int) int {
	for {
		var next int
		if d.escape == 0 {
			next = bytes.IndexByte(data[at+1:], '"')
		} else {
			next = d.afterEscaped(data[at+1:], 0, func(c byte) bool { return c == '"' })
		}
		if next < 0 || at+1+next == len(data) {
			return -1
		}
		if at += next + 2; at == len(data) || data[at] != '"' {
			return at
		}
	}
}

// content narrows a field to what is within its blanks and quotes.
func (d dialect) content(data []byte, start, end int) (from, to int, quoted bool) {
	start = d.skipBlanks(data[:end], start)
	for end > start && d.isBlank(data[end-1]) {
		end--
	}
	if d.quotes && start < end && data[start] == '"' {
		return start + 1, end - 1, true
	}
	return start, end, false
}

// Cut is the [cells.Cut] of the dialect. It seldom needs more than the end of data.
func (d dialect) Cut(data []byte, _ bool) int {
	const tail = 4 << 10
	if d.escape != 0 && bytes.IndexByte(data, d.escape) >= 0 {
		return d.cutEscaped(data)
	}
	if !d.quotes {
		return cells.CutLines(data, false)
	}
	d.escape = 0 // data has none
	if from := d.outsideQuotes(data, max(len(data)-tail, 1)); from > 0 {
		if end := d.cutFrom(data, from); end > 0 {
			return end
		}
	}
	return d.cutFrom(data, 0)
}

// outsideQuotes returns an offset beyond from that is outside quotes whatever
// came before, or 0. A lone quote after text either closes a field or is text itself.
func (d dialect) outsideQuotes(data []byte, from int) int {
	for at := from; at+1 < len(data); at++ {
		if data[at] != '"' {
			continue
		}
		if before := data[at-1]; before != '"' && data[at+1] != '"' && !d.isSeparator(before) && !d.isBlank(before) {
			return at + 1
		}
	}
	return 0
}

// cutFrom follows the quotes from an offset outside them to the last line break outside them.
func (d dialect) cutFrom(data []byte, at int) (end int) {
	for {
		quote := len(data)
		if next := bytes.IndexByte(data[at:], '"'); next >= 0 {
			quote = at + next
		}
		if line := cells.CutLines(data[at:min(quote+1, len(data))], false); line > 0 {
			end = at + line
		}
		if quote == len(data) {
			return end
		}
		before := quote
		for before > 0 && d.isBlank(data[before-1]) {
			before--
		}
		if before > 0 && !d.isSeparator(data[before-1]) {
			at = quote + 1
		} else if at = d.afterQuoted(data, quote); at < 0 {
			return end
		}
	}
}
