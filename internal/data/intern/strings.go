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

// Reserve makes room for some more values with that many bytes, where Reset does so only for their index.
func (t *Strings) Reserve(values, bytes int) {
	t.prints = flat.Grow(t.prints, values)
	t.Values.Reserve(values, bytes)
}

// Add stores the id of each value of v in ids. It gives up, and reports false,
// when the table would hold more than limit values.
func (t *Strings) Add(v *flat.Vector, ids []int32, limit int) bool {
	var r run
	for next := 0; next < len(ids); {
		next = t.findRun(&r, v, ids, next)
		for _, k := range r.absent {
			row, key := r.first+int(k), &r.keys[k]
			value := v.At(row)
			if ids[row] = t.find(key, value); ids[row] != Absent { // it came earlier in the run
				continue
			}
			if len(t.prints) >= limit {
				return false
			}
			ids[row] = t.insert(key, value)
		}
	}
	return true
}

// AddOne returns the id of a value, which it adds if need be.
func (t *Strings) AddOne(value []byte) int32 {
	k := key{fingerprint: printOf(value, t.seed)}
	k.hash = k.fingerprint.hash(t.seed)
	if id := t.find(&k, value); id != Absent {
		return id
	}
	return t.insert(&k, value)
}

// Footprint is how many bytes of memory t keeps.
func (t *Strings) Footprint() int {
	const printBytes = 32
	return 4*cap(t.slots) + printBytes*cap(t.prints) + t.Values.Footprint()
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
