package intern

import (
	"bytes"

	"github.com/skeplake/skep/internal/data/flat"
)

// Absent is the id that [Strings.Find] gives a value which the table does not have.
const Absent = -1

// Find is [Strings.Add] without adding.
func (t *Strings) Find(v *flat.Vector, ids []int32) {
	var keys [64]key
	for first := 0; first < len(ids); first += len(keys) {
		some := keys[:min(len(keys), len(ids)-first)]
		t.prepareKeys(some, v, first)
		for k := range some {
			ids[first+k] = t.find(&some[k], v.At(first+k))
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
