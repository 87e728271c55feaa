package exec

import (
	"math/bits"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
)

// rowIndex finds the rows of a store by their keys. The number of a key is that of a row that has it.
type rowIndex struct {
	hashTable
	// Both are nil if no two rows have one key.
	starts []int32 // of each key's rows in rows, and then their number
	rows   []int32
}

// indexBytes is the most that an index takes for a row: an entry, three slots, and three numbers.
const indexBytes = entryBytes + 3*slotBytes + 3*4

// indexed is the keys of one batch of a store. Only the rows for which wanted is true can be found.
type indexed struct {
	keys   arrow.Array
	wanted func(row int) bool // nil for those whose keys are not NULL
}

// newRowIndex works on all cores. It refers to the memory of the keys.
func newRowIndex(batches []indexed) *rowIndex {
	firsts, long := make([]int, len(batches)+1), make([][]byte, len(batches))
	for i, batch := range batches {
		firsts[i+1], long[i] = firsts[i]+batch.keys.Len(), column.StringsOf(batch.keys).Data
	}
	n := firsts[len(batches)]
	x := &rowIndex{hashTable: newHashTable(1 << bits.Len(uint(n+n/2)))}
	x.long = long
	x.addPages(n/pageEntries + 1)
	ids := make([]int32, n)
	var repeats atomic.Bool
	spread(len(batches), func(i int) {
		if x.insertBatch(batches[i], i, int32(firsts[i]), ids[firsts[i]:firsts[i+1]]) {
			repeats.Store(true)
		}
	})
	if repeats.Load() {
		x.group(ids)
	}
	return x
}

// insertBatch gives ids the number of each row's key, or none, and reports whether another row had one of them.
func (x *rowIndex) insertBatch(batch indexed, chunk int, firstRow int32, ids []int32) (repeats bool) {
	keys, wanted := column.StringsOf(batch.keys), batch.wanted
	if wanted == nil && batch.keys.NullN() > 0 {
		wanted = batch.keys.IsValid
	}
	var b keyBlock
	for first := 0; first < len(ids); first += blockKeys {
		hashes := b.hashes[:min(blockKeys, len(ids)-first)]
		x.prepare(b.entries[:], hashes, keys, first)
		// All entries are written first, since each atomic write would wait for the one before it.
		for k := range hashes {
			e := x.entry(firstRow + int32(first+k))
			if *e = b.entries[k]; e.isLong() {
				*e = longEntry(chunk, int(keys.Offsets[first+k]), len(keys.At(first+k)))
			}
		}
		for _, hash := range hashes { // fills the cache
			atomic.LoadUint64(&x.slots[hash&uint32(len(x.slots)-1)])
		}
		for k, hash := range hashes {
			row, own := first+k, firstRow+int32(first+k)
			if ids[row] = none; wanted == nil || wanted(row) {
				ids[row] = x.claim(own, &b.entries[k], keys.At(row), hash)
				repeats = repeats || ids[row] != own
			}
		}
	}
	return repeats
}

// claim gives a key the number id, unless it has one, and returns its number. Calls may run concurrently.
func (x *rowIndex) claim(id int32, e *entry, key []byte, hash uint32) int32 {
	mask := uint32(len(x.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := &x.slots[at]
		if atomic.LoadUint64(slot) == 0 && atomic.CompareAndSwapUint64(slot, 0, slotOf(hash, id)) {
			return id
		}
		if taken := atomic.LoadUint64(slot); uint32(taken>>32) == hash && x.has(int32(taken)-1, e, key) {
			return int32(taken) - 1
		}
	}
}

// group lists the rows by key with a counting sort.
func (x *rowIndex) group(ids []int32) {
	x.starts, x.rows = make([]int32, len(ids)+1), make([]int32, len(ids))
	for _, id := range ids {
		if id != none {
			x.starts[id]++
		}
	}
	for id := range ids {
		x.starts[id+1] += x.starts[id]
	}
	for row := len(ids) - 1; row >= 0; row-- {
		if id := ids[row]; id != none {
			x.starts[id]--
			x.rows[x.starts[id]] = int32(row)
		}
	}
}

// span is a stretch of a rowIndex's rows.
type span struct{ from, to int32 }

// row returns the row at a place in a span.
func (x *rowIndex) row(at int32) int32 {
	if x.rows == nil {
		return at
	}
	return x.rows[at]
}

// spans returns where the rows with each key are.
func (x *rowIndex) spans(keys arrow.Array) []span {
	spans := make([]span, keys.Len())
	for row, id := range x.find(column.StringsOf(keys)) {
		switch {
		case id == none:
		case x.rows == nil:
			spans[row] = span{id, id + 1}
		default:
			spans[row] = span{x.starts[id], x.starts[id+1]}
		}
	}
	return spans
}
