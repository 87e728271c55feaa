//go:build !purego

package decode

import (
	"encoding/binary"
	"unsafe"
)

// Pages of numbers and of short texts compress to elements of a few bytes, literals and copies in no order that a
// processor could predict. The library's decoder branches on each. The one here looks the element's tag up in a
// table and moves 16 bytes whatever it says, which the padding of both buffers allows.

// snappyTag describes the element that a tag starts. Its offset is the bytes after the tag, masked, plus high.
// A literal has its length for an offset, which passes the tests that are made of a copy.
type snappyTag struct{ mask, high, length, _ uint16 }

var snappyTags = func() (tags [256]snappyTag) {
	for i := range tags {
		switch kind, upper := i&3, uint16(i>>2); kind {
		case 0:
			tags[i] = snappyTag{high: upper + 1, length: upper + 1}
		case 1:
			tags[i] = snappyTag{mask: 0xff, high: upper >> 3 << 8, length: upper&7 + 4}
		case 2:
			tags[i] = snappyTag{mask: 0xffff, length: upper + 1}
		case 3: // its offset has four bytes; as 0, it is left to the slow path
			tags[i] = snappyTag{length: upper + 1}
		}
	}
	return tags
}()

// expandElements decodes from src[from:] into dst[to:], until src ends or dst is filled up to stop, and returns
// the new positions. After damage, one of them is past the end of its buffer. It may touch the padding of both.
//
//go:noescape
func expandElements(dst, src []byte, to, from, stop int, tags *[256]snappyTag) (nextTo, nextFrom int)

// expandSnappy reports whether src is a Snappy block that fills dst. It also declines buffers without padding.
func expandSnappy(dst, src []byte) bool {
	size, from := binary.Uvarint(src)
	if from <= 0 || from > binary.MaxVarintLen32 || size != uint64(len(dst)) ||
		min(cap(dst)-len(dst), cap(src)-len(src)) < padding {
		return false
	}
	// The stretch for which words are not looked for doubles each time that there were few.
	// It is 5 bytes past a multiple of 8, so that it does not always end between a literal and its copy.
	const fewWords, shortestStretch, longestStretch = 8, 5, 16<<10 + 5
	to := 0
	for stretch := shortestStretch; to < len(dst) && from < len(src); {
		to, from = expandElements(dst, src, to, from, min(to+stretch, len(dst)), &snappyTags)
		before := to
		if to, from = expandWords(dst, src, to, from); to-before >= 8*fewWords {
			stretch = shortestStretch
		} else {
			stretch = min(2*stretch+3, longestStretch)
		}
	}
	return to == len(dst) && from == len(src)
}

// expandWords goes on for as long as a literal and a short copy together make 8 bytes, as they do in a page of
// ids or times. Each such word is stored whole: a load that spans two recent stores would stall for both.
func expandWords(dst, src []byte, to, from int) (nextTo, nextFrom int) {
	const longestPair = 1 + 4 + 2
	out, in := unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src))
	for to+8 <= len(dst) && from+longestPair <= len(src) {
		pair := *(*uint64)(unsafe.Add(in, from))
		literalBits := (pair&0b1100)<<1 + 8
		copied := pair >> 8 >> literalBits
		offset := int(copied&0xe0<<3 | copied>>8&0xff)
		// The tags must be those of a literal of 1 to 4 bytes, and of a copy of 7 to 4.
		if pair&0xf3 != 0 || (copied^pair)&0x1f != 0b1101 || offset < 8 || offset > to {
			break
		}
		earlier := *(*uint64)(unsafe.Add(out, to-offset))
		*(*uint64)(unsafe.Add(out, to)) = earlier ^ (earlier^pair>>8)&(1<<literalBits-1)
		to += 8
		from += int(pair&0xff>>2) + 4
	}
	return to, from
}
