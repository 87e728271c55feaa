package intern

import (
	"bytes"
	"encoding/binary"

	"github.com/skeplake/skep/internal/data/flat"
)

// Absent is the id that [Strings.Find] gives a value which the table does not have.
const Absent = -1

// Find is [Strings.Add] without adding, and may run beside other calls of Find. It reports whether no value is absent.
func (t *Strings) Find(v *flat.Vector, ids []int32) (all bool) {
	var r run
	all = true
	for next := 0; next < len(ids); {
		next = t.findRun(&r, v, ids, next)
		all = all && len(r.absent) == 0
	}
	return all
}

// run is some consecutive values, which are looked up together. Each step goes over all of them or over a list
// of some, so that cache misses overlap and no branch depends on whether a value is short.
type run struct {
	first        int // in the vector
	keys         [runValues]key
	long, absent []uint8 // positions in keys
	lists        [2][runValues]uint8
}

const runValues = 64

// key is a value that is about to be looked up.
type key struct {
	fingerprint
	hash uint64
}

// findRun stores the ids of some values from number first on, and returns where it ends. Any that are absent are in r.
func (t *Strings) findRun(r *run, v *flat.Vector, ids []int32, first int) (end int) {
	if v.Width == 0 && len(t.prints) <= cachedValues {
		first += t.findWords(v, first, ids[first:])
	}
	r.first, end = first, min(first+runValues, len(ids))
	keys, found := r.keys[:end-first], ids[first:end]
	r.long = r.lists[0][:t.prepareKeys(keys, &r.lists[0], v, first)]
	for _, k := range r.long {
		keys[k].fingerprint = printOf(v.At(first+int(k)), t.seed)
		keys[k].hash = keys[k].fingerprint.hash(t.seed)
	}
	if len(t.prints) > cachedValues {
		t.warm(keys)
	}
	t.findPrints(keys, found)
	for _, k := range r.long {
		if value := v.At(first + int(k)); found[k] != Absent && !bytes.Equal(t.Values.At(int(found[k])), value) {
			found[k] = t.find(&keys[k], value)
		}
	}
	absent := 0
	for k, id := range found {
		r.lists[1][absent%runValues] = uint8(k)
		absent += int(uint32(id) >> 31)
	}
	r.absent = r.lists[1][:absent]
	return end
}

// prepareKeys makes those of the values of v from number first on. It lists the ones that it leaves
// undone, which are long or near the end of the data, and returns their number.
func (t *Strings) prepareKeys(keys []key, undone *[runValues]uint8, v *flat.Vector, first int) (count int) {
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
		undone[count%runValues] = uint8(k)
		if start+shortString > len(data) {
			count++
		} else {
			isLong := (shortString - size) >> 31 // all ones or zero
			p, to := shortPrint((*[shortString]byte)(data[start:start+shortString]), size&^isLong), &keys[k]
			to.a, to.b, to.c, to.size, to.hash = p.a, p.b, p.c, p.size, p.hash(seed)
			count -= isLong
		}
		start += size
	}
	return count
}

// findPrints gives each key the id of the first value that has its fingerprint.
func (t *Strings) findPrints(keys []key, ids []int32) {
	slots, prints, factor, shift := t.slots, t.prints, t.factor, t.shift&63
	ids, mask := ids[:len(keys)], uint64(len(slots)-1)
	for k := range keys {
		p := &keys[k]
		for slot := p.hash * factor >> shift; ; slot++ {
			id := slots[slot&mask] - 1
			if id >= 0 {
				if known := &prints[id]; (known.a^p.a)|(known.b^p.b)|(known.c^p.c)|(known.size^p.size) != 0 {
					continue
				}
			}
			ids[k] = id
			break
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

// cachedValues is about how many values a table may have and stay in the processor's nearest cache.
const cachedValues = 1024

// warm reads what the look-up of some keys will. With no branch between them, the cache misses overlap.
// Its result, and that it is not inlined, keep the compiler from dropping the reads.
//
//go:noinline
func (t *Strings) warm(keys []key) (sum uint64) {
	slots, prints, factor, shift := t.slots, t.prints, t.factor, t.shift&63
	for k := range keys {
		id := slots[keys[k].hash*factor>>shift] - 1
		sum += prints[id&^(id>>31)].size
	}
	return sum
}
