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
	warmed uint64 // keeps the compiler from dropping the reads of warm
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

func (p fingerprint) hash(seed uint64) uint64 {
	return mix(mix(p.a^seed, p.b^seed^golden)^p.size, p.c^seed)
}

// Reset forgets all values, and makes room for the expected number of them.
func (t *Strings) Reset(expected int) {
	t.Values.Reset(0)
	t.prints, t.seed = t.prints[:0], rand.Uint64()
	t.reset(expected)
}

// Add stores the id of each value of v in ids. It gives up, and reports false,
// when the table would hold more than limit values.
func (t *Strings) Add(v *flat.Vector, ids []int32, limit int) bool {
	var keys [64]key
	for first := 0; first < len(ids); first += len(keys) {
		some := keys[:min(len(keys), len(ids)-first)]
		t.prepareKeys(some, v, first)
		for k := range some {
			p, i := &some[k].fingerprint, first+k
			for slot := some[k].hash * t.factor >> (t.shift & 63); ; slot++ {
				id := t.slots[slot&uint64(len(t.slots)-1)] - 1
				if id < 0 {
					if len(t.prints) >= limit {
						return false
					}
					ids[i] = t.insert(*p, v.At(i))
					break
				}
				known := &t.prints[id]
				if (known.a^p.a)|(known.b^p.b)|(known.c^p.c)|(known.size^p.size) == 0 &&
					(p.size <= shortString || bytes.Equal(t.Values.At(int(id)), v.At(i))) {
					ids[i] = id
					break
				}
			}
		}
	}
	return true
}

// key is a value that is about to be looked up.
type key struct {
	fingerprint
	hash uint64
}

// prepareKeys makes those of the values of v from number first on, and readies the table for looking them up.
func (t *Strings) prepareKeys(keys []key, v *flat.Vector, first int) {
	data := v.Data
	for k := range keys {
		start, size := (first+k)*v.Width, v.Width
		if size == 0 {
			start = int(v.Offsets[first+k])
			size = int(v.Offsets[first+k+1]) - start
		}
		var p fingerprint
		if size <= shortString && start+shortString <= len(data) {
			p = shortPrint((*[shortString]byte)(data[start:start+shortString]), size)
		} else {
			p = printOf(data[start:start+size], t.seed)
		}
		keys[k].fingerprint, keys[k].hash = p, p.hash(t.seed)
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

func (t *Strings) insert(p fingerprint, s []byte) int32 {
	id := len(t.prints)
	t.prints = append(t.prints, p)
	t.add(id, func(id int) uint64 { return t.prints[id].hash(t.seed) })
	t.Values.Data = append(flat.Grow(t.Values.Data, len(s)), s...)
	t.Values.Offsets = append(t.Values.Offsets, int32(len(t.Values.Data)))
	t.Values.Rows++
	return int32(id)
}
