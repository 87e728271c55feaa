package snappy

import (
	"encoding/binary"
	"math/bits"
)

// method is a way to compress a page.
type method struct {
	anchors placement
	// offset is where the anchor lies in a value of fixed width.
	offset int
	// keyBytes is how many bytes from an anchor on pick the earlier anchor that it is compared with.
	keyBytes int
}

// placement says where a page's anchors are.
type placement int

const (
	everywhere placement = iota // which is left to a general compressor
	nowhere
	atPrevious // each integer is compared with the one before it alone, which suits those that rise
	inNumbers
	atStrings // at each one's length, for identifiers that share only that and a prefix
	atWords   // and at the lengths of strings
)

var (
	general = method{anchors: everywhere}

	// The other methods for each kind of page, from the cheapest up.
	forNoise   = [][]method{{{anchors: nowhere}}}
	forNumbers = [][]method{forNoise[0], {
		// Floats and wide decimals repeat their first bytes, and integers their last.
		{inNumbers, 0, 4}, {inNumbers, 1, 7}, {inNumbers, 2, 6}, {inNumbers, 3, 5}, {inNumbers, 4, 4},
	}}
	forIntegers = [][]method{forNoise[0], {{anchors: atPrevious}}, forNumbers[1]}
	forStrings  = [][]method{forNoise[0], {{atStrings, 0, lengthBytes + 2}}, {{atWords, 0, 4}, {atWords, 0, 5}}}
)

func methodsFor(page Page) [][]method {
	switch {
	case page.Start == len(page.Data) || page.Width > 0 && page.Width < 8:
		return forNoise
	case page.Width == 8:
		return forIntegers
	case page.Width > 0:
		return forNumbers
	default:
		return forStrings
	}
}

const (
	// lengthBytes come before each plain string.
	lengthBytes = 4
	// anchorsAtOnce is few enough that they and their part of the page stay in the processor's nearest cache.
	anchorsAtOnce = 1024
	// mostAnchors leaves room for those that [wordAnchors] writes beyond that.
	mostAnchors = anchorsAtOnce + 2*wordStep
	// wordStep is how many bytes it looks at in one step.
	wordStep = 64
)

// find returns the next anchors of a page from the offset at, in the memory of room, and where to go on.
// They lie between [marginBefore] and end.
func (m method) find(room []int32, page Page, at, end int) (anchors []int32, next int) {
	count := 0
	switch m.anchors {
	case inNumbers:
		for at < marginBefore {
			at += page.Width
		}
		count = max(0, min(anchorsAtOnce, (end-at)/page.Width))
		countInSteps(room[:count], int32(at+m.offset), int32(page.Width))
		at += count * page.Width
	case atStrings:
		for ; at < end && count < anchorsAtOnce; at += lengthBytes + int(binary.LittleEndian.Uint32(page.Data[at:])) {
			if at >= marginBefore {
				room[count] = int32(at)
				count++
			}
		}
	default:
		count, at = wordAnchors(room, page.Data, max(at, marginBefore), end-wordStep)
	}
	if count < anchorsAtOnce {
		at = end
	}
	return room[:count], at
}

// countInSteps may write three more numbers than dst has.
func countInSteps(dst []int32, first, step int32) {
	for i := 0; i < len(dst); i += 4 {
		four := (*[4]int32)(dst[i : i+4])
		four[0], four[1], four[2], four[3] = first, first+step, first+2*step, first+3*step
		first += 4 * step
	}
}

// wordAnchorsPortable finds the starts of words, and the bytes before zeros, which are the lengths of short strings.
// A word is a run of bytes from '0' up. It looks at a step of bytes at a time, from the offset at, until it has
// [anchorsAtOnce] or a step would start after last. It returns how many it has, and where the next step starts.
func wordAnchorsPortable(room []int32, page []byte, at, last int) (count, next int) {
	// atLeast sets the top bit of each of eight bytes that is not below least.
	atLeast := func(from int, least uint64) uint64 {
		const ones = 0x0101010101010101
		eight := binary.LittleEndian.Uint64(page[from:])
		return (eight | (eight&(0x7f*ones) + (0x80-least)*ones)) & (0x80 * ones)
	}
	for at <= last && count < anchorsAtOnce {
		for end := at + wordStep; at < end; at += 8 {
			marks := atLeast(at, '0')&^atLeast(at-1, '0') | atLeast(at, 1)&^atLeast(at+1, 1)
			for ; marks != 0; marks &= marks - 1 {
				room[count] = int32(at + bits.TrailingZeros64(marks)/8)
				count++
			}
		}
	}
	return count, at
}
