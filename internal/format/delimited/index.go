package delimited

import (
	"bytes"
	"math/bits"
)

// windowSize is how much is indexed at once, so that it is still in the cache when it is split.
const windowSize = 16 << 10

// index is where the fields of a window end.
type index struct {
	ends       []int32 // with room for one at each byte
	escapes    bool    // some field may hold a doubled quote
	lineBreaks []int32 // those within quotes, if scanBlocks has made the index
	masks      [windowSize / blockSize]masks
}

// scanBlocks indexes the window at data[start], which begins a field, 64 bytes
// at a time. It gives up if a quote is anywhere but tight around a field, and at an escape character.
func (x *index) scanBlocks(d dialect, data []byte, start int) bool {
	size := min(len(data)-start, windowSize)
	if d.escape != 0 && bytes.IndexByte(data[start:start+size], d.escape) >= 0 {
		return false
	}
	x.lineBreaks = x.lineBreaks[:0]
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
			for quoted := m.separators & in; quoted != 0; quoted &= quoted - 1 {
				if at := base + int32(bits.TrailingZeros64(quoted)); data[at] != d.delimiter {
					x.lineBreaks = append(x.lineBreaks, at)
				}
			}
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

// scanFields is scanBlocks for any input. It stops before a field with a faulty quote or escape.
func (x *index) scanFields(d dialect, data []byte, start int) {
	x.ends, x.escapes = x.ends[:0], true
	for at := start; at < min(len(data), start+windowSize); {
		end, err := d.fieldEnd(data, at)
		if err != nil || end == len(data) {
			break
		}
		x.ends, at = append(x.ends, int32(end)), end+1
	}
}
