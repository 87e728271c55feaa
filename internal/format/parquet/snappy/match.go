package snappy

import (
	"encoding/binary"
	"math/bits"

	"github.com/skeplake/skep/internal/data/flat"
)

const (
	// A match reaches at most so far before its anchor and after it, which one copy can say.
	marginBefore, mostAfter = 8, 56
	// moveBytes is how much of a literal the assembly moves at once, whatever its size.
	moveBytes = 32
	// marginAfter is how much of the page must follow an anchor.
	marginAfter = mostAfter + moveBytes

	mostSlotBits = 14
)

// The tags of Snappy's format.
const (
	shortCopy   = 1       // of 4 to 11 bytes from less than 2 KiB back
	longCopy    = 2       // of up to 64 bytes, whose distance follows in two bytes
	longLiteral = 60 << 2 // whose size follows in one byte
	hugeLiteral = 63 << 2 // whose size follows in four bytes

	shortestCopy, longestShortCopy, shortReach, longestShortLiteral = 4, 11, 1 << 11, 60
)

// matcher compresses a page, given its anchors in rising order. The assembly knows its fields.
//
//nolint:unused // only the assembly uses its notes of each anchor
type matcher struct {
	page []byte
	out  []byte // has room for the whole result
	// done is how much of the page out has, and reached the furthest end of a match, even if out lacks that one.
	done, reached int32

	// An anchor's slot is its eight bytes * factor >> shift. The factor drops those that are not in the key.
	factor, shift uint64
	// latest has the low bits of the latest anchor in each slot, less marginBefore.
	latest [1 << mostSlotBits]uint16

	// What the steps of the assembly note of each anchor.
	distances     [mostAnchors]uint16
	differBefore  [mostAnchors]byte   // a bit for each byte
	equalAfter    [mostAnchors]byte   // how many bytes
	starts, ends  [mostAnchors]uint32 // of its match; without one, the end is 0
	literalStarts [mostAnchors]uint32
	literalSizes  [mostAnchors]uint32 // with a byte for the tag, or 0
	copies        [mostAnchors]uint32 // their bytes, and in the top one how many
}

func (m *matcher) begin(dst, page []byte, keyBytes int) {
	const golden = 0x9e3779b97f4a7c15
	m.page, m.done, m.reached = page, 0, 0
	m.out = binary.AppendUvarint(flat.Grow(dst[:0], roomFor(page)), uint64(len(page)))
	slotBits := min(bits.Len(uint(len(page))), mostSlotBits)
	m.factor, m.shift = uint64(golden)<<(64-8*keyBytes), uint64(64-slotBits)
	clear(m.latest[:1<<slotBits])
}

// roomFor is how much memory it can take to compress a page. At worst, each eight bytes get a tag.
func roomFor(page []byte) int { return len(page) + len(page)/8 + 4*moveBytes }

func (m *matcher) end() []byte {
	out := appendLiteral(m.out, m.page[m.done:])
	m.page, m.out = nil, nil
	return out
}

// matchPortable compares the bytes around each anchor with those around the latest one in its slot.
// If enough of them are equal, it adds a copy of those that out lacks, after a literal of what comes before.
func (m *matcher) matchPortable(anchors []int32) {
	page, out, done, reached := m.page, m.out, int(m.done), int(m.reached)
	eightAt := func(at int) uint64 { return binary.LittleEndian.Uint64(page[at : at+8]) }
	for _, anchor := range anchors {
		at := int(anchor)
		slot, place := &m.latest[eightAt(at)*m.factor>>(m.shift&63)], uint16(at-marginBefore)
		distance := int(place - *slot)
		*slot = place
		if distance == 0 {
			continue
		}
		start := at - bits.LeadingZeros64(eightAt(at-8)^eightAt(at-8-distance))/8
		end := at
		for equal := 8; equal == 8 && end < at+mostAfter; end += equal {
			equal = bits.TrailingZeros64(eightAt(end)^eightAt(end-distance)) / 8
		}
		if end-start < shortestCopy {
			continue
		}
		// Going by done would be exact, but the assembly could not then decide on eight anchors at once.
		isNew := end-reached >= shortestCopy
		reached = max(reached, end)
		if isNew {
			start = max(start, done)
			out, done = appendCopy(appendLiteral(out, page[done:start]), end-start, distance), end
		}
	}
	m.out, m.done, m.reached = out, int32(done), int32(reached)
}

func appendLiteral(dst, literal []byte) []byte {
	switch n := len(literal); {
	case n == 0:
		return dst
	case n <= longestShortLiteral:
		dst = append(dst, byte(n-1)<<2)
	case n <= 1<<8:
		dst = append(dst, longLiteral, byte(n-1))
	default:
		dst = binary.LittleEndian.AppendUint32(append(dst, hugeLiteral), uint32(n-1))
	}
	return append(dst, literal...)
}

func appendCopy(dst []byte, size, distance int) []byte {
	if size <= longestShortCopy && distance < shortReach {
		return append(dst, byte(distance>>8<<5|(size-shortestCopy)<<2|shortCopy), byte(distance))
	}
	return append(dst, byte((size-1)<<2|longCopy), byte(distance), byte(distance>>8))
}
