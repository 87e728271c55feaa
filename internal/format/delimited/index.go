package delimited

import (
	"bytes"
	"math/bits"
	"slices"
	"sync"

	"github.com/skeplake/skep/internal/format/cells"
)

// windowSize is how much is indexed at once: little enough to be still in the cache when it is split,
// but several rows of so many fields.
func windowSize(width int) int { return max(16<<10, width*cells.BlockSize) }

// index is where the fields of a window end.
type index struct {
	window  int
	ends    []int32 // with room for one at each byte
	escapes bool    // any field may need unescaping, since scanFields has made the index
	// lineBreaks are those within quotes, and doubled the second quotes of pairs, if scanBlocks has made the index.
	lineBreaks, doubled []int32
	masks               []cells.Masks
}

var indexPool = sync.Pool{New: func() any { return new(index) }}

// newIndex returns an index for rows of a width. The caller puts it into the pool afterwards.
func newIndex(width int) *index {
	x := indexPool.Get().(*index)
	x.window = windowSize(width)
	x.ends, x.masks = slices.Grow(x.ends[:0], x.window+cells.BlockSize), slices.Grow(x.masks[:0], x.window/cells.BlockSize)
	return x
}

// scanBlocks indexes the window at data[start], which begins a field, 64 bytes
// at a time. It gives up if a quote is anywhere but tight around a field, and at an escape character.
func (x *index) scanBlocks(d dialect, data []byte, start int) bool {
	size := min(len(data)-start, x.window)
	if d.escape != 0 && bytes.IndexByte(data[start:start+size], d.escape) >= 0 {
		return false
	}
	x.lineBreaks, x.doubled = x.lineBreaks[:0], x.doubled[:0]
	blocks := x.masks[:(size+cells.BlockSize-1)/cells.BlockSize]
	cells.Classify(blocks, data[start:cap(data)], d.delimiter)
	if spare := uint(len(blocks)*cells.BlockSize - size); spare > 0 {
		last := &blocks[len(blocks)-1]
		last.Separators, last.Quotes = last.Separators<<spare>>spare, last.Quotes<<spare>>spare
	}
	room := x.ends[:cap(x.ends)]
	var inside, closed, stray uint64
	separated, n, base := uint64(1), 0, int32(start)
	for _, m := range blocks {
		if d.quotes {
			// A running XOR marks each opening quote and what follows, up to the closing one.
			in := m.Quotes ^ m.Quotes<<1
			in ^= in << 2
			in ^= in << 4
			in ^= in << 8
			in ^= in << 16
			in ^= in<<32 ^ inside
			for quoted := m.Separators & in; quoted != 0; quoted &= quoted - 1 {
				if at := base + int32(bits.TrailingZeros64(quoted)); data[at] != d.delimiter {
					x.lineBreaks = append(x.lineBreaks, at)
				}
			}
			m.Separators &^= in
			opening, closing := m.Quotes&in, m.Quotes&^in
			afterClosing := closing<<1 | closed
			stray |= opening&^(m.Separators<<1|separated|afterClosing) | afterClosing&^(m.Separators|opening)
			for doubled := opening & afterClosing; doubled != 0; doubled &= doubled - 1 {
				x.doubled = append(x.doubled, base+int32(bits.TrailingZeros64(doubled)))
			}
			inside, closed, separated = uint64(int64(in)>>63), closing>>63, m.Separators>>63
		}
		// Eight at a time, with a surplus that is overwritten, since their number is hard to predict.
		for ends, at := m.Separators, n; ends != 0; at += 8 {
			next := func() int32 {
				end := base + int32(bits.TrailingZeros64(ends))
				ends &= ends - 1
				return end
			}
			to := (*[8]int32)(room[at:])
			to[0], to[1], to[2], to[3] = next(), next(), next(), next()
			to[4], to[5], to[6], to[7] = next(), next(), next(), next()
		}
		n += bits.OnesCount64(m.Separators)
		base += cells.BlockSize
	}
	x.ends, x.escapes = room[:n], false
	return stray == 0 && n > 0
}

// scanFields is scanBlocks for any input. It stops before a field with a faulty quote or escape.
func (x *index) scanFields(d dialect, data []byte, start int) {
	x.ends, x.doubled, x.escapes = x.ends[:0], x.doubled[:0], true
	for at := start; at < min(len(data), start+x.window); {
		end, err := d.fieldEnd(data, at)
		if err != nil || end == len(data) {
			break
		}
		x.ends, at = append(x.ends, int32(end)), end+1
	}
}
