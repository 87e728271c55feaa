package intern

import (
	"bytes"
	"math/bits"

	"github.com/skeplake/skep/internal/data/flat"
)

// Absent is the id that a [Finder] gives a value which its table does not have.
const Absent = -1

// Finder looks values up in a table that gets no more. It is fastest when most are absent.
type Finder struct {
	table *Strings
	// present has a bit set for the hash of each value. Unlike the table, it fits the processor's cache.
	present []uint64
	shift   uint
}

// Finder returns one for the values so far. It does not outlast an Add or a Reset.
func (t *Strings) Finder() Finder {
	const bitsPerValue = 32
	size := bits.Len(uint(len(t.prints)*bitsPerValue) | 63)
	f := Finder{table: t, present: make([]uint64, 1<<size/64), shift: uint(64 - size)}
	for _, p := range t.prints {
		word, bit := f.bitOf(p.hash(t.seed))
		*word |= bit
	}
	return f
}

func (f Finder) bitOf(hash uint64) (word *uint64, bit uint64) {
	at := hash * golden >> (f.shift & 63)
	return &f.present[at/64], 1 << (at % 64)
}

// Find stores the id of each value of v in ids.
func (f Finder) Find(v *flat.Vector, ids []int32) {
	var keys [64]key
	for first := 0; first < len(ids); first += len(keys) {
		some := keys[:min(len(keys), len(ids)-first)]
		f.table.fillKeys(some, v, first)
		for k := range some {
			ids[first+k] = Absent
			if word, bit := f.bitOf(some[k].hash); *word&bit != 0 {
				ids[first+k] = f.table.find(&some[k], v.At(first+k))
			}
		}
	}
}

func (t *Strings) find(k *key, value []byte) int32 {
	for slot := k.hash * t.factor >> (t.shift & 63); ; slot++ {
		id := t.slots[slot&uint64(len(t.slots)-1)] - 1
		if id == Absent || t.prints[id] == k.fingerprint && (k.size <= shortString || bytes.Equal(t.Values.At(int(id)), value)) {
			return id
		}
	}
}
