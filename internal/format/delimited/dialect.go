// Package delimited reads CSV and TSV as people save them: it finds the
// delimiter and the header, and splits chunks of the file independently.
//
// A quote opens a quoted field only at the field's start, blanks aside.
// Elsewhere it is text, as in 5" disk.
package delimited

import (
	"bytes"
	"errors"
	"math/bits"

	"github.com/skeplake/skep/internal/format/cells"
)

type dialect struct {
	delimiter byte
	quotes    bool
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
	if at = afterQuoted(data, at); at < 0 {
		return 0, errOpenQuote
	}
	if at = d.skipBlanks(data, at); at < len(data) && !d.isSeparator(data[at]) {
		return d.nextSeparator(data, at), errStrayQuote
	}
	return at, nil
}

func (d dialect) nextSeparator(data []byte, at int) int {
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
func afterQuoted(data []byte, at int) int {
	for {
		next := bytes.IndexByte(data[at+1:], '"')
		if next < 0 {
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

// appendUnescaped appends the content of a quoted field, with each "" as ".
func appendUnescaped(dst, text []byte) []byte {
	for {
		at := bytes.IndexByte(text, '"')
		if at < 0 {
			return append(dst, text...)
		}
		dst, text = append(dst, text[:at+1]...), text[at+2:]
	}
}

// Cut is the [cells.Cut] of the dialect. It seldom needs more than the end of data.
func (d dialect) Cut(data []byte, _ bool) int {
	const tail = 4 << 10
	if !d.quotes {
		return cells.CutLines(data, false)
	}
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
		} else if at = afterQuoted(data, quote); at < 0 {
			return end
		}
	}
}

// windowSize is how much is indexed at once, so that it is still in the cache when it is split.
const windowSize = 16 << 10

// index is where the fields of a window end.
type index struct {
	ends    []int32 // with room for one at each byte
	escapes bool    // some field may hold a doubled quote
	masks   [windowSize / blockSize]masks
}

// scanBlocks indexes the window at data[start], which begins a field, 64 bytes
// at a time. It gives up if a quote is anywhere but tight around a field.
func (x *index) scanBlocks(d dialect, data []byte, start int) bool {
	size := min(len(data)-start, windowSize)
	blocks := x.masks[:(size+blockSize-1)/blockSize]
	classify(blocks, data[start:cap(data)], d.delimiter)
	if spare := uint(len(blocks)*blockSize - size); spare > 0 {
		last := &blocks[len(blocks)-1]
		last.separators, last.quotes = last.separators<<spare>>spare, last.quotes<<spare>>spare
	}
	room := x.ends[:cap(x.ends)]
	var inside, closed, stray, doubled uint64
	separated, n, base := uint64(1), 0, int32(start)
	for _, m := range blocks {
		if d.quotes {
			// A running XOR marks each opening quote and what follows, up to the closing one.
			in := m.quotes ^ m.quotes<<1
			in ^= in << 2
			in ^= in << 4
			in ^= in << 8
			in ^= in << 16
			in ^= in<<32 ^ inside
			m.separators &^= in
			opening, closing := m.quotes&in, m.quotes&^in
			afterClosing := closing<<1 | closed
			stray |= opening&^(m.separators<<1|separated|afterClosing) | afterClosing&^(m.separators|opening)
			doubled |= opening & afterClosing
			inside, closed, separated = uint64(int64(in)>>63), closing>>63, m.separators>>63
		}
		for ends := m.separators; ends != 0; ends &= ends - 1 {
			room[n] = base + int32(bits.TrailingZeros64(ends))
			n++
		}
		base += blockSize
	}
	x.ends, x.escapes = room[:n], doubled != 0
	return stray == 0 && n > 0
}

// scanFields is scanBlocks for any input. It stops before a field with a faulty quote.
func (x *index) scanFields(d dialect, data []byte, start int) {
	x.ends, x.escapes = x.ends[:0], true
	for at := start; at < min(len(data), start+windowSize); {
		end, err := d.fieldEnd(data, at)
		if err != nil {
			break
		}
		x.ends, at = append(x.ends, int32(end)), end+1
	}
}
