package decode

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/parquet-go/bitpack"
)

var errValuesShort = corruptf("a page has fewer values than it declares")

// hybrid reads Parquet's mix of repeated and bit-packed runs.
type hybrid struct {
	data  []byte
	width int

	left   int    // values in the current run
	value  int32  // of a repeated run
	packed []byte // nil in a repeated run
	used   int    // values taken from packed
}

func (h *hybrid) nextRun() error {
	header, n := binary.Uvarint(h.data)
	if n <= 0 || header > math.MaxUint32 {
		return errValuesShort
	}
	h.data, h.left, h.packed, h.used, h.value = h.data[n:], int(header>>1), nil, 0, 0
	size := (h.width + 7) / 8
	switch {
	case header&1 == 0 && size > len(h.data):
		return errValuesShort
	case header&1 == 0:
		for i, b := range h.data[:size] {
			h.value |= int32(b) << (8 * i)
		}
	case h.width == 0:
		h.left *= 8
	default:
		// Some writers leave out the padding of the last group.
		size = min(h.left*h.width, len(h.data))
		h.packed, h.left = h.data[:size], size*8/h.width
	}
	h.data = h.data[size:]
	return nil
}

// take returns how many of n values the current run gives, moving to the next if it is spent.
func (h *hybrid) take(n int) (int, error) {
	for h.left == 0 {
		if err := h.nextRun(); err != nil {
			return 0, err
		}
	}
	n = min(n, h.left)
	h.left -= n
	return n, nil
}

// read fills dst.
func (h *hybrid) read(dst []int32) error {
	for len(dst) > 0 {
		n, err := h.take(len(dst))
		if err != nil {
			return err
		}
		if h.packed == nil {
			fill(dst[:n], h.value)
		} else {
			unpack(dst[:n], h.packed, h.used, h.width)
			h.used += n
		}
		dst = dst[n:]
	}
	return nil
}

// readBits copies n values of width 1 into a bitmap, from bit at on.
func (h *hybrid) readBits(bitmap []byte, at, n int) error {
	for end := at + n; at < end; {
		n, err := h.take(end - at)
		switch {
		case err != nil:
			return err
		case h.packed != nil:
			copyBits(bitmap, at, h.packed, h.used, n)
			h.used += n
		case h.value > 1:
			return corruptf("a page has %d where only 0 and 1 can be", h.value)
		default:
			bitutil.SetBitsTo(bitmap, int64(at), int64(n), h.value == 1)
		}
		at += n
	}
	return nil
}

// readLevels fills dst, which has padding, with values from 0 to highest. The width is at most 8.
func (h *hybrid) readLevels(dst []byte, highest byte) error {
	if h.width == 0 {
		clear(dst)
		return nil
	}
	for rest := dst; len(rest) > 0; {
		n, err := h.take(len(rest))
		if err != nil {
			return err
		}
		switch {
		case h.packed != nil:
			unpackBytes(rest[:n], h.packed, h.used, h.width)
			h.used += n
		case h.value > int32(highest):
			return errLevels
		default:
			for i, word := 0, uint64(h.value)*0x0101010101010101; i < n; i += 8 {
				binary.LittleEndian.PutUint64(rest[i:i+8], word)
			}
		}
		rest = rest[n:]
	}
	for level := int(highest) + 1; level < 1<<h.width; level++ {
		if bytes.IndexByte(dst, byte(level)) >= 0 {
			return errLevels
		}
	}
	return nil
}

// unpackBytes is unpack for a width of at most 8. It may spoil the padding of dst.
func unpackBytes(dst, src []byte, skip, width int) {
	// Eight values lie in one word. Each step moves the upper half of every group of them into its own lane.
	w := uint(width)
	fours, twos, ones := uint64(1)<<(4*w)-1, (uint64(1)<<(2*w)-1)*(1<<32+1), (uint64(1)<<w-1)*0x0001000100010001
	from, shift := skip*width/8, uint(skip*width)&7
	for i := 0; i < len(dst); i, from = i+8, from+width {
		x := binary.LittleEndian.Uint64(src[from:from+8]) >> shift
		x = x&fours | x>>(4*w&63)&fours<<32
		x = x&twos | x>>(2*w&63)&twos<<16
		x = x&ones | x>>(w&63)&ones<<8
		binary.LittleEndian.PutUint64(dst[i:i+8], x)
	}
}

// copyBits appends n bits to dst at bit at, and may spoil those after them. Both
// slices must have padding. It beats Arrow's copy on the short runs that levels have.
func copyBits(dst []byte, at int, src []byte, from, n int) {
	const step = 56
	for end := at + n; at < end; at, from = at+step, from+step {
		word := binary.LittleEndian.Uint64(src[from>>3:from>>3+8]) >> (from & 7)
		out := dst[at>>3 : at>>3+8]
		binary.LittleEndian.PutUint64(out, uint64(out[0])&(1<<(at&7)-1)|word<<(at&7))
	}
}

// unpack fills dst with the bit-packed values of src that follow the first skip.
func unpack[T int32 | int64](dst []T, src []byte, skip, width int) {
	if width == 0 {
		clear(dst)
		return
	}
	// Only every eighth value is sure to start on a byte. The portable unpacker reads whole
	// words, so the padding has to lie within the slice's length, not just its capacity.
	src = src[skip/8*width : cap(src)]
	if skip%8 != 0 {
		var group [8]T
		bitpack.Unpack(group[:], src, uint(width))
		if dst = dst[copy(dst, group[skip%8:]):]; len(dst) == 0 {
			return
		}
		src = src[width:]
	}
	bitpack.Unpack(dst, src, uint(width))
}

func fill[T any](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}
