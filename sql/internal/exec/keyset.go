package exec

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowstore"
)

// keySet numbers row keys from 0, in the order in which they first appear.
type keySet struct {
	hashTable
	mem     *account
	count   int
	size    int64    // of the pages and the long keys
	idle    [][]byte // empty chunks for long keys
	repeats bool     // so many keys of the last batch were known that looking first, on all cores, pays
}

const firstSlots = 16

func newKeySet(mem *account) *keySet { return &keySet{hashTable: newHashTable(firstSlots), mem: mem} }

func (s *keySet) len() int { return s.count }

// add returns the number of each key, and the rows whose keys were new.
func (s *keySet) add(keys column.Strings) (ids, fresh []int32) {
	if s.repeats {
		ids = s.findAll(keys)
	} else {
		ids = make([]int32, len(keys.Offsets)-1)
	}
	sizeBefore := s.size
	var b keyBlock
	for first := 0; first < len(ids); first += blockKeys {
		some := ids[first:min(first+blockKeys, len(ids))]
		if !s.repeats {
			s.findBlock(&b, keys, first, some)
		} else if !s.prepareMissing(&b, keys, first, some) {
			continue
		}
		for k, id := range some {
			if id != none {
				continue
			}
			key, at := keys.At(first+k), uint32(0)
			if some[k], at = s.probe(&b.entries[k], key, b.hashes[k]); some[k] == none {
				some[k], fresh = int32(s.count), append(fresh, int32(first+k))
				s.insert(b.entries[k], key, b.hashes[k], at)
			}
		}
	}
	s.repeats = len(fresh) < len(ids)/3*2
	s.mem.Add(s.size - sizeBefore)
	return ids, fresh
}

// prepareMissing readies the keys of a block that were not found, and reports whether it has any.
func (s *keySet) prepareMissing(b *keyBlock, keys column.Strings, first int, ids []int32) bool {
	if !slices.Contains(ids, none) {
		return false
	}
	s.prepare(b.entries[:], b.hashes[:len(ids)], keys, first)
	var missing [blockKeys]uint32
	n := 0
	for k, id := range ids {
		missing[n%blockKeys] = b.hashes[k]
		n -= int(id >> 31)
	}
	b.warmed += s.warmSlots(missing[:n])
	return true
}

// findAll is find on all cores.
func (s *keySet) findAll(keys column.Strings) []int32 {
	const share = 16 * blockKeys
	ids := make([]int32, len(keys.Offsets)-1)
	spread((len(ids)+share-1)/share, func(i int) { s.findFrom(keys, i*share, ids[i*share:min((i+1)*share, len(ids))]) })
	return ids
}

// hasRoom reports whether the set may take the keys of rec, were they all new.
func (s *keySet) hasRoom(rec arrow.Record) bool {
	return s.len() < rowstore.MaxRows/2 && s.mem.hasRoom(column.Footprint(rec)+entryBytes*rec.NumRows())
}

func (s *keySet) insert(e entry, key []byte, hash, at uint32) {
	if s.count == len(s.pages)*pageEntries {
		s.addPages(s.count/pageEntries/4 + 1)
		s.size += int64(s.count/pageEntries/4+1) * pageEntries * entryBytes
	}
	if e.isLong() {
		e = s.keepLong(key)
	}
	*s.entry(int32(s.count)), s.slots[at] = e, slotOf(hash, int32(s.count))
	if s.count++; s.count > len(s.slots)/2 {
		s.double()
	}
}

// keepLong copies a key to the last chunk, or to the next.
func (s *keySet) keepLong(key []byte) entry {
	last := len(s.long) - 1
	if last < 0 || len(key) > cap(s.long[last])-len(s.long[last]) {
		s.long, last = append(s.long, s.emptyChunk(len(key))), last+1
	}
	start := len(s.long[last])
	s.long[last] = append(s.long[last], key...)
	return longEntry(last, start, len(key))
}

// emptyChunk returns an idle chunk of at least size bytes, or makes one that is a little larger than the last.
func (s *keySet) emptyChunk(size int) []byte {
	const smallest, largest = 1 << 10, 1 << 20
	if last := len(s.idle) - 1; last >= 0 && cap(s.idle[last]) >= size {
		chunk := s.idle[last]
		s.idle = s.idle[:last]
		return chunk
	}
	size = max(min(int(s.size/8), largest), smallest, size)
	s.size += int64(size)
	return make([]byte, 0, size)
}

func (s *keySet) double() {
	s.mem.Add(slotBytes * int64(len(s.slots)))
	s.mem.growing.Add(2 * slotBytes * int64(len(s.slots))) // twice, since the slots double where other slices grow by half
	slots := zeros[uint64](2 * len(s.slots))
	mask := uint32(len(slots) - 1)
	for _, slot := range s.slots {
		if slot == 0 {
			continue
		}
		at := uint32(slot>>32) & mask
		for slots[at] != 0 {
			at = (at + 1) & mask
		}
		slots[at] = slot
	}
	s.slots = slots
}

// forget empties the set, but keeps its memory for other keys.
func (s *keySet) forget() {
	clear(s.slots)
	for _, chunk := range s.long {
		s.idle = append(s.idle, chunk[:0])
	}
	s.count, s.long, s.repeats = 0, nil, false
}

// clear forgets all keys, and gives back their memory.
func (s *keySet) clear() {
	s.mem.Add(-s.size - slotBytes*int64(len(s.slots)-firstSlots))
	*s = *newKeySet(s.mem)
}
