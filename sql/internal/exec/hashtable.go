package exec

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/skeplake/skep/internal/data/column"
)

// none stands for no row and no key.
const none = -1

// hashTable finds the numbers of row keys. A [keySet] fills one key by key, and a [rowIndex] all at once.
//
// A look-up in a large table waits for memory twice or thrice. So keys are looked up in blocks,
// one step at a time, which lets those waits overlap.
type hashTable struct {
	seeds [3]uint64
	slots []uint64              // open addressing: 32 bits of hash above the key's number plus one
	pages []*[pageEntries]entry // by the keys' numbers
	long  [][]byte              // chunks of the keys that no entry can hold
}

// entry is a key padded with zeros, and in the last byte its length. For a long key it is where that lies.
type entry [3]uint64

const (
	slotBytes   = 8
	entryBytes  = 24
	pageEntries = 128
	longMark    = 0xff << 56
	// cachedSlots is about how large a table may be and stay in a core's own cache.
	cachedSlots = 1 << 14
)

// newHashTable takes a power of two.
func newHashTable(slots int) hashTable {
	return hashTable{seeds: [3]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64()}, slots: zeros[uint64](slots)}
}

func (t *hashTable) addPages(n int) {
	pages := zeros[[pageEntries]entry](n)
	for i := range pages {
		t.pages = append(t.pages, &pages[i])
	}
}

func slotOf(hash uint32, id int32) uint64 { return uint64(hash)<<32 | uint64(id+1) }

func longEntry(chunk, start, size int) entry {
	return entry{uint64(chunk), uint64(start), longMark | uint64(size)}
}

func (e *entry) isLong() bool { return e[2] >= longMark }

func (t *hashTable) entry(id int32) *entry {
	return &t.pages[uint32(id)/pageEntries][uint32(id)%pageEntries]
}

func (t *hashTable) longKey(e *entry) []byte { return t.long[e[0]][e[1]:][:e[2]&^longMark] }

func (t *hashTable) key(id int32) []byte {
	e := t.entry(id)
	if e.isLong() {
		return t.longKey(e)
	}
	key, _ := binary.Append(nil, binary.LittleEndian, e[:])
	return key[:e[2]>>56]
}

// entryMasks has, for each length of a short key, the bits of an entry that it fills.
var entryMasks = func() (masks [entryBytes]entry) {
	for size := range masks {
		for i := range size {
			masks[size][i/8] |= 0xff << (i % 8 * 8)
		}
	}
	return masks
}()

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// prepare makes the entries and hashes of the keys from number first on. The entry of a long key says only that it is one.
func (t *hashTable) prepare(entries []entry, hashes []uint32, keys column.Strings, first int) {
	const golden = 0x9e3779b97f4a7c15
	var padded [entryBytes]byte
	start, le := int(keys.Offsets[first]), binary.LittleEndian
	for k, end := range keys.Offsets[first+1:][:len(hashes)] {
		rest, size := keys.Data[start:], uint(int(end)-start)
		start = int(end)
		if size >= entryBytes {
			entries[k][2], hashes[k] = longMark, uint32(xxh3.HashSeed(rest[:size], t.seeds[0]))
			continue
		}
		if len(rest) < entryBytes {
			copy(padded[:], rest)
			rest = padded[:]
		}
		key, mask := (*[entryBytes]byte)(rest), &entryMasks[size]
		a, b, c := le.Uint64(key[:])&mask[0], le.Uint64(key[8:])&mask[1], le.Uint64(key[16:])&mask[2]|uint64(size)<<56
		e := &entries[k]
		e[0], e[1], e[2] = a, b, c
		hashes[k] = uint32(mix(mix(a^t.seeds[0], b^t.seeds[1])^c^t.seeds[2], golden))
	}
}

// has reports whether number id is that of a key, whose entry is e.
func (t *hashTable) has(id int32, e *entry, key []byte) bool {
	known := t.entry(id)
	if e.isLong() {
		return known.isLong() && bytes.Equal(t.longKey(known), key)
	}
	return *known == *e
}

// probe returns the number of a key, or none and the slot where it belongs.
func (t *hashTable) probe(e *entry, key []byte, hash uint32) (id int32, at uint32) {
	mask := uint32(len(t.slots) - 1)
	for at = hash & mask; t.slots[at] != 0; at = (at + 1) & mask {
		if slot := t.slots[at]; uint32(slot>>32) == hash && t.has(int32(slot)-1, e, key) {
			return int32(slot) - 1, at
		}
	}
	return none, at
}

// find returns the number of each key, or none. Calls may run concurrently.
func (t *hashTable) find(keys column.Strings) []int32 {
	ids := make([]int32, len(keys.Offsets)-1)
	t.findFrom(keys, 0, ids)
	return ids
}

func (t *hashTable) findFrom(keys column.Strings, first int, ids []int32) {
	var b keyBlock
	for done := 0; done < len(ids); done += blockKeys {
		t.findBlock(&b, keys, first+done, ids[done:min(done+blockKeys, len(ids))])
	}
}

const blockKeys = 256

// keyBlock is some keys that are being looked up.
type keyBlock struct {
	entries [blockKeys]entry
	hashes  [blockKeys]uint32
	warmed  uint64 // keeps the compiler from dropping reads that only fill the cache
}

func (t *hashTable) findBlock(b *keyBlock, keys column.Strings, first int, ids []int32) {
	entries, hashes := b.entries[:len(ids)], b.hashes[:len(ids)]
	t.prepare(entries, hashes, keys, first)
	if len(t.slots) > cachedSlots {
		b.warmed += t.warmSlots(hashes)
	}
	slots, mask := t.slots, uint32(len(t.slots)-1)
	for k, hash := range hashes { // the first key with the same hash is nearly always the one
		at := hash & mask
		for slots[at] != 0 && uint32(slots[at]>>32) != hash {
			at = (at + 1) & mask
		}
		ids[k] = int32(slots[at]) - 1
	}
	if len(t.slots) > cachedSlots {
		b.warmed += t.warmKeys(ids)
	}
	for k, id := range ids {
		if id == none {
			continue
		}
		if known, e := t.entry(id), &entries[k]; e.isLong() || (known[0]^e[0])|(known[1]^e[1])|(known[2]^e[2]) != 0 {
			ids[k], _ = t.probe(e, keys.At(first+k), hashes[k])
		}
	}
}

func (t *hashTable) warmSlots(hashes []uint32) (sum uint64) {
	slots, mask := t.slots, uint32(len(t.slots)-1)
	for _, hash := range hashes {
		sum += slots[hash&mask]
	}
	return sum
}

func (t *hashTable) warmKeys(ids []int32) (sum uint64) {
	for _, id := range ids {
		e := t.entry(max(id, 0))
		sum += e[0] + e[2]
	}
	for k := 0; k < len(ids) && len(t.long) > 0; k++ {
		if e := t.entry(max(ids[k], 0)); e.isLong() {
			key := t.longKey(e)
			sum += uint64(key[0] + key[len(key)-1])
		}
	}
	return sum
}
