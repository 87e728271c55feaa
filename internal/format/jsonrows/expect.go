package jsonrows

import (
	"bytes"
	"encoding/binary"

	"github.com/skeplake/skep/internal/format/cells"
)

// Objects mostly repeat the keys of those before them, so the parser compares the text that it expects in place of
// reading a key.

// expectation is some text of the chunk that is likely to come again.
type expectation struct {
	words, masks [2]uint64 // of its head
	start, size  int32     // no text is expected if size is 0
}

// headSize is how much of an expectation is compared as words.
const headSize = 16

// headMasks cover the first so many bytes of a head.
var headMasks = func() (masks [headSize + 1][2]uint64) {
	for size := range uint(len(masks)) {
		masks[size] = [2]uint64{1<<(8*size) - 1, 1<<(8*(max(size, 8)-8)) - 1}
	}
	return masks
}()

// expect makes data[start:end] the expected text. None is expected near the end of data.
func (e *expectation) expect(data []byte, start, end int) {
	if start+headSize > len(data) {
		*e = expectation{}
		return
	}
	masks := &headMasks[min(end-start, headSize)]
	e.masks[0], e.masks[1] = masks[0], masks[1]
	e.words[0], e.words[1] = wordAt(data, start)&masks[0], wordAt(data, start+8)&masks[1]
	e.start, e.size = int32(start), int32(end-start)
}

func wordAt(data []byte, at int) uint64 { return binary.LittleEndian.Uint64(data[at : at+8]) }

// headIs reports whether the expected text starts as head does.
func (e *expectation) headIs(head *[headSize]byte) bool {
	le := binary.LittleEndian
	return le.Uint64(head[:])&e.masks[0] == e.words[0] && le.Uint64(head[8:])&e.masks[1] == e.words[1]
}

// isAt reports whether the expected text is at data[at]. The loops that call it try headIs first, which is inlined.
func (e *expectation) isAt(data []byte, at int) bool {
	return e.size > 0 && bytes.HasPrefix(data[at:], data[e.start:e.start+e.size])
}

// isShort reports whether there is an expected text, and headIs compares all of it.
func (e *expectation) isShort() bool { return uint32(e.size-1) < headSize }

// knownKey is a key of nested objects, up to its colon.
type knownKey struct {
	expectation
	// token stands for the key wherever it comes again, so that equal spans show equal keys.
	token  cells.Token
	parent keyID // whose value has the object
	// next came after it when it was last seen, and first was the first key within its value.
	next, first keyID
}

type keyID uint8

// knownKeys is a hash table of some keys of a chunk. Any entry may be replaced, since each is only a guess.
type knownKeys struct {
	byID  [256]knownKey
	added [256]uint16 // for each parent
}

// areMany reports whether the keys below a parent are too many to guess, as those of a map are.
func (keys *knownKeys) areMany(parent keyID) bool { return int(keys.added[parent]) >= len(keys.byID) }

// find returns the entry for the key at data[start:end], which has given a token.
func (keys *knownKeys) find(data []byte, start, end int, parent keyID, token cells.Token) keyID {
	const multiplier, probes = 0x9e3779b97f4a7c15, 4
	var e expectation
	e.expect(data, start, end)
	id := keyID(((e.words[0]+uint64(parent))*multiplier + e.words[1] + uint64(e.size)) * multiplier >> 56)
	for range probes {
		id++
		k := &keys.byID[id]
		if k.size == 0 {
			break
		}
		if k.parent == parent && k.size == e.size && k.words[0] == e.words[0] && k.words[1] == e.words[1] &&
			(k.isShort() || k.isAt(data, start)) {
			return id
		}
	}
	keys.added[parent]++
	keys.byID[id] = knownKey{expectation: e, token: token, parent: parent}
	return id
}
