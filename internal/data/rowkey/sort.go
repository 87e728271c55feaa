package rowkey

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
)

// SortBytes is the memory that [Sort] takes for each row.
const SortBytes = 2*entryBytes + 8

const (
	// Up to this many rows, an insertion sort beats a radix pass.
	fewRows = 24
	// Keys that agree on this many bytes are likely to agree to their end.
	deepest = 64
	// A radix pass has up to 1<<digitBits buckets.
	digitBits = 12
)

// entry is a row with the eight bytes of its key that are being sorted on.
type entry struct {
	word uint64
	at   column.Place
}

const entryBytes = 16

// Sort returns the places of the keys of some chunks, in order. It is stable, and
// meant for about as many keys as a processor's cache holds.
func Sort(chunks []column.Strings) []column.Place {
	n := 0
	for _, keys := range chunks {
		n += len(keys.Offsets) - 1
	}
	buffer := memory.Buffer(2 * entryBytes * n)
	defer memory.Recycle(buffer)
	both := column.Reinterpret[entry](buffer)
	entries := both[:0]
	for chunk, keys := range chunks {
		for row := range len(keys.Offsets) - 1 {
			word := Word(keys.Data, int(keys.Offsets[row]), int(keys.Offsets[row+1]))
			entries = append(entries, entry{word, column.PlaceOf(chunk, row)})
		}
	}
	sorter(chunks).sort(entries, both[n:], 0)
	places := make([]column.Place, n)
	for i, e := range entries {
		places[i] = e.at
	}
	return places
}

// Word returns the first eight bytes of data[from:to], padded with zeros, as a number that compares as they do.
func Word(data []byte, from, to int) uint64 {
	if from+8 > len(data) {
		return lastWord(data, from, to)
	}
	return binary.BigEndian.Uint64(data[from:]) &^ (^uint64(0) >> uint(8*max(to-from, 0)))
}

func lastWord(data []byte, from, to int) uint64 {
	var padded [8]byte
	copy(padded[:], data[min(from, to):to])
	return binary.BigEndian.Uint64(padded[:])
}

// sorter has the keys of each chunk.
type sorter []column.Strings

func (s sorter) key(e entry) []byte { return s[e.at.Chunk()].At(e.at.Row()) }

// sort orders entries whose keys agree on their first depth bytes, and whose words are the next eight.
func (s sorter) sort(entries, scratch []entry, depth int) {
	sortWords(entries, scratch)
	depth += 8
	for end := 0; end < len(entries)-1; {
		start := end
		for end++; end < len(entries) && entries[end].word == entries[start].word; {
			end++
		}
		// No key is a prefix of another, so those of a tie all go on, or none does.
		if end-start > 1 && len(s.key(entries[start])) > depth {
			s.breakTie(entries[start:end], scratch, depth)
		}
	}
}

func (s sorter) breakTie(entries, scratch []entry, depth int) {
	if depth >= deepest {
		slices.SortFunc(entries, func(a, b entry) int {
			return cmp.Or(bytes.Compare(s.key(a)[depth:], s.key(b)[depth:]), cmp.Compare(a.at, b.at))
		})
		return
	}
	for i, e := range entries {
		keys, row := &s[e.at.Chunk()], e.at.Row()
		entries[i].word = Word(keys.Data, int(keys.Offsets[row])+depth, int(keys.Offsets[row+1]))
	}
	s.sort(entries, scratch, depth)
}

// sortWords is a stable radix sort from the top down. Its buckets divide the range that the words have,
// so one pass or two do for evenly spread values of any width.
func sortWords(entries, scratch []entry) {
	if len(entries) <= fewRows {
		insertionSort(entries)
		return
	}
	least, greatest, falls := entries[0].word, entries[0].word, uint64(0)
	for _, e := range entries {
		least, greatest = min(least, e.word), max(greatest, e.word)
		falls |= greatest ^ e.word
	}
	if falls == 0 {
		return
	}
	shift := max(bits.Len64(greatest-least)-min(bits.Len(uint(len(entries))), digitBits), 0)
	var few [256]int32 // most calls are for small buckets, and need no allocation
	ends := few[:]
	buckets := int((greatest-least)>>shift) + 1
	if buckets > len(few) {
		ends = make([]int32, buckets)
	}
	distribute(entries, scratch, ends[:buckets], least, uint(shift))
	if shift == 0 {
		return
	}
	start := int32(0)
	for _, end := range ends[:buckets] {
		if end-start > fewRows {
			sortWords(entries[start:end], scratch)
		}
		start = end
	}
	insertionSort(entries) // for all small buckets at once
}

// distribute groups entries by bucket, and notes where each ends.
func distribute(entries, scratch []entry, ends []int32, least uint64, shift uint) {
	scratch = scratch[:copy(scratch, entries)]
	for _, e := range scratch {
		ends[(e.word-least)>>(shift&63)]++
	}
	total := int32(0)
	for bucket, count := range ends {
		ends[bucket] = total
		total += count
	}
	for _, e := range scratch {
		end := &ends[(e.word-least)>>(shift&63)]
		entries[*end] = e
		*end++
	}
}

func insertionSort(entries []entry) {
	for i, e := range entries {
		for ; i > 0 && entries[i-1].word > e.word; i-- {
			entries[i] = entries[i-1]
		}
		entries[i] = e
	}
}
