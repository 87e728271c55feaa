package column

import (
	"context"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	arrowmemory "github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/memory"
)

// arrayOverhead is about what an array takes besides its values. It matters with thousands of columns.
const arrayOverhead = 400

const largestBatch = 4 << 20

// Size is about how many bytes the rows of a canonical batch take.
func Size(rec arrow.Record) int64 {
	var size int64
	for _, arr := range rec.Columns() {
		size += ArraySize(arr)
	}
	return size
}

// ArraySize is [Size] for one array.
func ArraySize(arr arrow.Array) int64 { return rangeSize(arr, 0, arr.Len()) }

func rangeSize(arr arrow.Array, from, to int) int64 {
	n := int64(to - from)
	size := n*int64(Width(arr.DataType())) + (n+7)/8
	switch arr.DataType().ID() {
	case arrow.STRING, arrow.BINARY:
		offsets := StringsOf(arr).Offsets
		return size + 4*n + int64(offsets[to]-offsets[from])
	case arrow.LIST, arrow.MAP:
		offsets := RawOffsets(arr)
		from, to = int(offsets[from]), int(offsets[to])
		size += 4 * n
	}
	for _, child := range RawChildren(arr) {
		size += rangeSize(child, from, to)
	}
	return size
}

// ValueBounds returns running totals whose differences are the [Chunks.ValueSize] of the rows of a canonical array.
// It is nil for a type of fixed width.
func ValueBounds(arr arrow.Array) []int32 {
	switch dt := arr.DataType(); {
	case dt.ID() == arrow.STRING || dt.ID() == arrow.BINARY:
		return StringsOf(arr).Offsets
	case !IsNested(dt):
		return nil
	}
	c := NewChunks(arr.DataType())
	c.Add(arr)
	bounds := make([]int32, arr.Len()+1)
	for row := range arr.Len() {
		bounds[row+1] = bounds[row] + int32(min(c.ValueSize(Place(row)), math.MaxInt32))
	}
	return bounds
}

// Footprint is about what it costs to keep a batch in memory. The batch itself counts as one more array.
func Footprint(rec arrow.Record) int64 {
	if encoded, ok := rec.(interface{ Footprint() int64 }); ok { // it holds more than its arrays
		return encoded.Footprint()
	}
	arrays := int64(1)
	for _, arr := range rec.Columns() {
		arrays += countArrays(arr.Data())
	}
	return Size(rec) + arrayOverhead*arrays
}

// Underlying is [Footprint] for whoever keeps a batch long. It counts all of each buffer that the batch has a part of.
func Underlying(rec arrow.Record) (bytes int64) {
	seen := map[*arrowmemory.Buffer]bool{nil: true}
	var visit func(arrow.ArrayData)
	visit = func(data arrow.ArrayData) {
		bytes += arrayOverhead
		for _, buffer := range data.Buffers() {
			for buffer != nil && buffer.Parent() != nil {
				buffer = buffer.Parent()
			}
			if !seen[buffer] {
				seen[buffer] = true
				bytes += int64(cap(buffer.Buf()))
			}
		}
		for _, child := range data.Children() {
			visit(child)
		}
	}
	for _, arr := range rec.Columns() {
		visit(arr.Data())
		if _, _, ok := PositionsOf(arr); ok { // their dictionary is left out, since many batches share it
			bytes += int64(cap(arr.Data().Dictionary().Buffers()[1].Buf()))
		}
	}
	return bytes
}

func countArrays(data arrow.ArrayData) int64 {
	count := int64(1)
	for _, child := range data.Children() {
		count += countArrays(child)
	}
	return count
}

// BatchBytes is the [Size] at which to end a batch. It is a small part of
// the budget, since several stages each hold a few batches.
func BatchBytes(budget *memory.Budget) int64 {
	return min(max(budget.Limit()/128, 16<<10), largestBatch)
}

// ReadBatchBytes is twice [BatchBytes], for the reader of a file with so many columns.
// A small budget or a wide file gets more, so that a batch is worth its arrays.
func ReadBatchBytes(ctx context.Context, columns int) int {
	const smallest = 128 << 10
	return 2 * int(min(max(BatchBytes(memory.From(ctx)), arrayOverhead*int64(columns), smallest), largestBatch))
}
