package encode

import (
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/intern"
)

const (
	// dictionaryBytes is about the largest dictionary, which a reader must hold whole.
	dictionaryBytes = 2 << 20
	// compressible is the share of their size that plain values are taken to keep when compressed.
	compressible = 0.7

	plainDictionary = format.PlainDictionary //nolint:staticcheck // Old readers know no other name.
)

// tryDictionary returns the distinct values of v and fills e.ids, unless a dictionary does not pay.
func (e *Encoder) tryDictionary(v *flat.Vector) (dictionary flat.Vector, ok bool) {
	if v.Rows == 0 || e.physical == format.Boolean {
		return dictionary, false
	}
	_, otherBits := e.valueEncoding(v)
	limit := dictionaryLimit(v.Rows, plainBytes(v), otherBits)
	distinct, ok := e.guessDistinct(v, limit)
	if !ok {
		return dictionary, false
	}
	if v.Width == 0 { // frequent strings hide a long tail of rare ones
		distinct = max(distinct, min(limit, v.Rows/16))
	}
	return e.intern(v, distinct, limit)
}

// intern returns the distinct values of v and fills e.ids, unless there are more than limit.
func (e *Encoder) intern(v *flat.Vector, expected, limit int) (dictionary flat.Vector, ok bool) {
	e.ids = flat.Resize(e.ids, v.Rows)
	e.table.Reset(v.Width, expected)
	if !e.table.Add(v, e.ids, limit) {
		return dictionary, false
	}
	return e.table.TakeValues(), true
}

// dictionaryLimit returns the most distinct values with which a dictionary stores n
// values in fewer bits than another encoding that takes otherBits for each.
func dictionaryLimit(n int, valueBytes, otherBits float64) int {
	limit := 0
	for width := 1; float64(width) < otherBits && 1<<(width-1) < n; width++ {
		affordable := float64(n) * (otherBits - float64(width)) / (8 * valueBytes * compressible)
		limit = max(limit, min(1<<width, int(affordable)))
	}
	return min(limit, n/2, int(dictionaryBytes/valueBytes))
}

// limitFor is [dictionaryLimit] for n values that are like those of v, and would otherwise be plain.
func limitFor(n int, v *flat.Vector) int {
	return dictionaryLimit(n, plainBytes(v), 8*compressible*plainBytes(v))
}

// guessDistinct estimates how many values of v are distinct, unless that looks to be over limit, so that
// a hopeless dictionary is never built. It counts repeats in a sample about the size of limit's square root.
func (e *Encoder) guessDistinct(v *flat.Vector, limit int) (distinct int, ok bool) {
	if limit == 0 {
		return 0, false
	}
	expected := 2 * bits.Len(uint(v.Rows)) // the more is at stake, the surer the guess
	size := int(math.Sqrt(2 * float64(expected) / chanceOfEqual(v.Rows, limit)))
	if size >= limit {
		if v.Width > 0 {
			return limit, true // trying is no dearer
		}
		// The limit may be low because the strings are long, and trying would copy them.
		e.sample = appendSample(e.sample[:0], v, 2*limit)
		return limit, len(e.sample)-e.countRepeats(e.sample) <= limit+limit/4
	}
	e.sample = appendSample(e.sample[:0], v, size)
	repeats := e.countRepeats(e.sample)
	if repeats < expected*3/4 {
		return 0, false
	}
	return min(limit, size*size/repeats), true
}

// chanceOfEqual is about how likely two of n values are to be equal, if that many are distinct.
func chanceOfEqual(n, distinct int) float64 { return 1/float64(distinct) - 1/float64(2*n) }

// appendSample divides v into size ranges, and adds the hash of a value from each.
func appendSample(hashes []uint32, v *flat.Vector, size int) []uint32 {
	hashes = flat.Grow(hashes, size)[:len(hashes)+size]
	sample := hashes[len(hashes)-size:]
	// It holds rows first. They are scattered, so that no cycle in the data keeps step with them.
	step, random := uint64(v.Rows/max(size, 1)), uint64(0)
	for i := range sample {
		random = random*6364136223846793005 + 1442695040888963407 // Knuth's linear congruential generator
		sample[i] = uint32(uint64(i)*step + random>>32*step>>32)
	}
	switch v.Width {
	case 4:
		hashNumbers(sample, column.Reinterpret[uint32](v.Data))
	case 8:
		hashNumbers(sample, column.Reinterpret[uint64](v.Data))
	default:
		for i, row := range sample {
			sample[i] = uint32(xxh3.Hash(v.At(int(row))) >> 32)
		}
	}
	return hashes
}

// hashNumbers replaces each row with the hash of its value.
func hashNumbers[T uint32 | uint64](rows []uint32, values []T) {
	for i, row := range rows {
		rows[i] = uint32(intern.Hash(uint64(values[row])) >> 32)
	}
}

// countRepeats counts the hashes that equal an earlier one, and may miss a few.
func (e *Encoder) countRepeats(hashes []uint32) (repeats int) {
	slotBits := bits.Len(uint(len(hashes))) + 2
	e.seen = flat.Resize(e.seen, 1<<slotBits)
	seen, shift := e.seen, uint(32-slotBits)&31
	clear(seen)
	for _, hash := range hashes {
		slot, tag := &seen[hash>>shift], uint16(hash)|1
		if *slot == tag {
			repeats++
		}
		*slot = tag
	}
	return repeats
}

// dictionaryPages makes the chunk from the levels of c, a dictionary, and each value's id in it.
func (e *Encoder) dictionaryPages(c *flat.Column, dictionary *flat.Vector, ids []int32) {
	ofValues, ofIDs := format.Plain, format.RLEDictionary
	if !e.schema.v2 {
		ofValues, ofIDs = plainDictionary, plainDictionary
	}
	e.out.stats = e.statsOf(dictionary, max(len(c.Definition)-len(ids), 0))
	e.page = e.appendPlain(e.page[:0], dictionary, 0, dictionary.Rows)
	count := int32(dictionary.Rows)
	e.writePage(format.DictionaryPage, 0, pageInfo{encoding: ofValues, entries: count, values: count})
	e.out.dictionarySize = len(e.out.data)
	runs := runsUpTo(dictionary.Rows - 1)
	e.dataPages(c, ofIDs, len(ids), func(page []byte, from, to int) []byte {
		e.runs, _ = runs.EncodeInt32(e.runs, ids[from:to]) // fails only for a width above 32
		return append(append(page, byte(runs.BitWidth)), e.runs...)
	})
}
