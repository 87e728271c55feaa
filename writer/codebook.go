package writer

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/intern"
	"github.com/skeplake/skep/internal/memory"
)

// codebook numbers the distinct text of one leaf for the whole write. Blocks and fragments then have a code
// in place of each value, which is less to sort and to keep, and a chunk's dictionary takes no hashing.
//
// If the text hardly repeats or outgrows the codebook, that closes, and later blocks have text.
type codebook struct {
	maxBytes int
	closed   atomic.Bool

	mu      sync.RWMutex
	table   intern.Strings // which only grows while it is open, so a copy of its Values stays true
	settled flat.Vector    // the Values as of the last change that left it open. No code refers to a later one.
	counted meter
	// Of the first values that were not in the table at the start of their piece: how many, and how many were distinct.
	tried, distinct int
	translated      []translation // the latest few
}

// translation has the code of each value of a reader's dictionary.
type translation struct {
	dictionary arrow.ArrayData
	codes      []int32
}

// codeWidth is the [flat.Vector.Width] of codes.
const codeWidth = 4

// newCodebooks returns one for each vector, or nil unless it has text with a slot for each row.
func newCodebooks(s *schema, l *limits, account *memory.Account) []*codebook {
	books := make([]*codebook, len(s.widths))
	var texts []int
	for i, width := range s.widths {
		if width == 0 && !s.repeated[i] {
			texts = append(texts, i)
		}
	}
	const smallest, largest = 16 << 10, 8 << 20
	maxBytes := min(l.codebookBytes/max(len(texts), 1), largest)
	for _, i := range texts {
		if maxBytes >= smallest {
			books[i] = &codebook{maxBytes: maxBytes, counted: meter{account: account}}
			books[i].table.Reset(0)
			books[i].table.AddOne(nil) // code 0, for NULLs, which then do not count as repeats
			books[i].settle()
		}
	}
	return books
}

// text returns the values so far, by code.
func (b *codebook) text() *flat.Vector {
	b.mu.RLock()
	defer b.mu.RUnlock()
	text := b.settled
	return &text
}

// code stores the code of each value of v, and reports whether it could.
func (b *codebook) code(v *flat.Vector, codes []int32) bool {
	b.mu.RLock()
	known := !b.closed.Load() && b.table.Find(v, codes)
	b.mu.RUnlock()
	if known {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for row := 0; row < len(codes) && !b.closed.Load(); row++ {
		if codes[row] == intern.Absent {
			before := b.table.Values.Rows
			codes[row] = b.add(v.At(row))
			b.judge(b.table.Values.Rows > before)
		}
	}
	return b.settle()
}

// add closes the codebook once it has reached its limit, which the last step of growth may have passed.
func (b *codebook) add(value []byte) int32 {
	if len(value)+b.table.Footprint() > b.maxBytes {
		b.closed.Store(true)
		return intern.Absent
	}
	return b.table.AddOne(value)
}

// judge closes the codebook early if its first values are nearly all distinct.
func (b *codebook) judge(isNew bool) {
	const trial, fewestRepeats = 2048, 16 // as with 130,000 distinct values
	if b.tried++; isNew {
		b.distinct++
	}
	if b.tried == trial && b.tried-b.distinct < fewestRepeats {
		b.closed.Store(true)
	}
}

// settle ends a change, and reports whether the codebook is still open.
func (b *codebook) settle() bool {
	if b.closed.Load() {
		b.table, b.translated = intern.Strings{Values: b.settled}, nil
	}
	b.settled = b.table.Values
	b.counted.set(b.table.Footprint())
	return !b.closed.Load()
}

// translate is [codebook.code] for values whose positions in a dictionary are known. valid is their [flat.Vector.Valid].
func (b *codebook) translate(dictionary arrow.ArrayData, positions []int32, valid []byte, codes []int32) bool {
	codeAt := b.codesOf(dictionary)
	if codeAt == nil {
		return false
	}
	positions = positions[:len(codes)]
	if len(valid) == 0 {
		for row, position := range positions {
			codes[row] = codeAt[position]
		}
		return true
	}
	// The position of a NULL may be that of a long text, as which it would be measured and expanded.
	valid = valid[:len(codes)]
	for row, position := range positions {
		codes[row] = codeAt[position] & -int32(valid[row])
	}
	return true
}

func (b *codebook) codesOf(dictionary arrow.ArrayData) []int32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.translated, func(t translation) bool { return t.dictionary == dictionary }); i >= 0 {
		return b.translated[i].codes
	}
	if b.closed.Load() {
		return nil
	}
	values := array.MakeFromData(dictionary)
	defer values.Release()
	text := column.StringsOf(values)
	codes := make([]int32, values.Len())
	b.table.Find(&flat.Vector{Rows: len(codes), Offsets: text.Offsets, Data: text.Data}, codes)
	// The first dictionary is all new. Growing to its size in steps would take a tenth of a small write.
	const bytesPerValue = 64
	if len(b.translated) == 0 && b.table.Footprint()+len(text.Data)+bytesPerValue*len(codes) < b.maxBytes/2 {
		b.table.Reserve(len(codes), len(text.Data))
	}
	for i := 0; i < len(codes) && !b.closed.Load(); i++ {
		if codes[i] == intern.Absent {
			codes[i] = b.add(text.At(i))
		}
	}
	if !b.settle() {
		return nil
	}
	const kept = 2 // since pieces are not sorted quite in order
	b.translated = append(b.translated[max(0, len(b.translated)+1-kept):], translation{dictionary, codes})
	return codes
}
