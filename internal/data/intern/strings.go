package intern

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/skeplake/skep/internal/data/flat"
)

// Strings interns byte strings. Call Reset first.
type Strings struct {
	// Values holds the distinct values by id.
	Values flat.Vector
	prints []fingerprint
	seed   uint64
	index
}

// fingerprint is a string's length and, if it is short, all its bytes, so that
// most comparisons are of four words. For a long one it has a hash instead.
type fingerprint struct{ a, b, c, size uint64 }

const shortString = 24

// prefixMask[shortString-n:] starts with n set bytes, and then has clear ones.
var prefixMask = [2 * shortString]byte(append(bytes.Repeat([]byte{0xff}, shortString), make([]byte, shortString)...))

// shortPrint reads past the string's end and masks the surplus, to spare a branch on its size.
func shortPrint(s *[shortString]byte, size int) fingerprint {
	le, mask := binary.LittleEndian, (*[shortString]byte)(prefixMask[shortString-size:])
	return fingerprint{
		le.Uint64(s[:]) & le.Uint64(mask[:]),
		le.Uint64(s[8:]) & le.Uint64(mask[8:]),
		le.Uint64(s[16:]) & le.Uint64(mask[16:]),
		uint64(size),
	}
}

func printOf(s []byte, seed uint64) fingerprint {
	if len(s) > shortString {
		return fingerprint{a: xxh3.HashSeed(s, seed), size: uint64(len(s))}
	}
	var padded [shortString]byte
	return shortPrint(&padded, copy(padded[:], s))
}

// hash is cheap for a string of one word, since the other two then add nothing.
func (p fingerprint) hash(seed uint64) uint64 {
	return mix(p.a+p.size, seed) ^ mix(p.b, seed*golden) ^ mix(p.c, ^seed*golden)
}

// Reset forgets all values, and makes room for the expected number of them.
func (t *Strings) Reset(expected int) {
	t.Values.Reset(0)
	t.prints, t.seed = t.prints[:0], rand.Uint64()|1<<63
	t.reset(expected)
}

// Reserve makes room for the values themselves, where Reset does so only for their index.
func (t *Strings) Reserve(values int) {
	t.prints = flat.Grow(t.prints, values)
	t.Values.Reserve(values, 0)
}

// Add stores the id of each value of v in ids. It gives up, and reports false,
// when the table would hold more than limit values.
func (t *Strings) Add(v *flat.Vector, ids []int32, limit int) bool {
	var keys [64]key
	for first := 0; first < len(ids); first += len(keys) {
		if v.Width == 0 && len(t.prints) <= cachedValues {
			first += t.findWords(v, first, ids[first:])
		}
		some := keys[:min(len(keys), len(ids)-first)]
		t.prepareKeys(some, v, first)
		for k := 0; ; k++ {
			if k += t.findShort(some[k:], ids[first+k:]); k == len(some) {
				break
			}
			value := v.At(first + k)
			id := t.find(&some[k], value)
			if id == Absent {
				if len(t.prints) >= limit {
					return false
				}
				id = t.insert(&some[k], value)
			}
			ids[first+k] = id
		}
	}
	return true
}

// findWords looks the strings of v up from number first on, as far as one that is new or is longer than a word.
// It returns how many are done. Codes and flags are such strings.
func (t *Strings) findWords(v *flat.Vector, first int, ids []int32) int {
	const word = 8
	slots, prints, seed, factor, shift := t.slots, t.prints, t.seed, t.factor, t.shift&63
	data, start := v.Data, int(v.Offsets[first])
	for i, end := range v.Offsets[first+1:][:len(ids)] {
		size := uint64(int(end) - start)
		if size > word || start+word > len(data) {
			return i
		}
		a := binary.LittleEndian.Uint64(data[start:start+word]) & wordMasks[size]
		for slot := mix(a+size, seed) * factor >> shift; ; slot++ {
			id := slots[slot&uint64(len(slots)-1)] - 1
			if id < 0 {
				return i
			}
			if known := &prints[id]; known.a == a && known.size == size {
				ids[i] = id
				break
			}
		}
		start = int(end)
	}
	return len(ids)
}

// wordMasks[n] keeps the first n bytes of a word.
var wordMasks = [...]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// findShort looks keys up as far as the first that is new or long, and returns its position.
func (t *Strings) findShort(keys []key, ids []int32) int {
	slots, prints, factor, shift := t.slots, t.prints, t.factor, t.shift&63
	ids, mask := ids[:len(keys)], uint64(len(slots)-1)
	for k := range keys {
		p := &keys[k]
		if p.size > shortString {
			return k
		}
		for slot := p.hash * factor >> shift; ; slot++ {
			id := slots[slot&mask] - 1
			if id < 0 {
				return k
			}
			if known := &prints[id]; (known.a^p.a)|(known.b^p.b)|(known.c^p.c)|(known.size^p.size) == 0 {
				ids[k] = id
				break
			}
		}
	}
	return len(keys)
}

// key is a value that is about to be looked up.
type key struct {
	fingerprint
	hash uint64
}

// prepareKeys makes those of the values of v from number first on, and readies the table for looking them up.
func (t *Strings) prepareKeys(keys []key, v *flat.Vector, first int) {
	data, seed := v.Data, t.seed
	start, size := first*v.Width, v.Width
	var ends []int32
	if v.Width == 0 {
		start, ends = int(v.Offsets[first]), v.Offsets[first+1:][:len(keys)]
	}
	for k := range keys {
		if k < len(ends) {
			size = int(ends[k]) - start
		}
		to := &keys[k]
		if rest := data[start:]; uint(size) <= shortString && len(rest) >= shortString {
			p := shortPrint((*[shortString]byte)(rest), size)
			to.a, to.b, to.c, to.size, to.hash = p.a, p.b, p.c, p.size, p.hash(seed)
		} else {
			to.fingerprint = printOf(rest[:size], seed)
			to.hash = to.fingerprint.hash(seed)
		}
		start += size
	}
	if len(t.prints) > cachedValues {
		t.warm(keys)
	}
}

// cachedValues is about how many values a table may have and stay in the processor's nearest cache.
const cachedValues = 1024

// warm reads what the look-up of some keys will. With no branch between them, the cache misses overlap.
func (t *Strings) warm(keys []key) {
	slots, prints, factor, shift := t.slots, t.prints, t.factor, t.shift&63
	var sum uint64
	for k := range keys {
		id := slots[keys[k].hash*factor>>shift] - 1
		sum += prints[id&^(id>>31)].size
	}
	t.warmed = sum
}

func (t *Strings) insert(k *key, s []byte) int32 {
	id := len(t.prints)
	t.prints = append(t.prints, k.fingerprint)
	t.maintain(id+1, t.place(k.hash, id), func(id int) uint64 { return t.prints[id].hash(t.seed) })
	t.Values.Data = append(flat.Grow(t.Values.Data, len(s)), s...)
	t.Values.Offsets = append(t.Values.Offsets, int32(len(t.Values.Data)))
	t.Values.Rows++
	return int32(id)
}
