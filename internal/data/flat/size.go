package flat

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
)

// SlotBytes is what a slot of a vector counts for in the size of rows: at least 4 bytes,
// which is a string's offset, and the least that Parquet and a dictionary widen a value to.
func SlotBytes(width int) int { return max(width, 4) }

// Size estimates the bytes of the vectors for a range of a canonical array's rows, without reading the rows.
func Size(arr arrow.Array, from, to int) int { return size(arr, from, to, 0) }

// size is told how many lists enclose the range, each of which may be an entry of its own.
func size(arr arrow.Array, from, to, lists int) (total int) {
	switch arr := arr.(type) {
	case array.ListLike:
		offsets := column.RawOffsets(arr)
		return size(arr.ListValues(), int(offsets[from]), int(offsets[to]), lists+to-from)
	case *array.Struct:
		for i := range arr.NumField() {
			total += size(arr.Field(i), from, to, lists)
		}
		return total
	}
	width := Width(arr.DataType())
	total = (to - from) * SlotBytes(width)
	if width == 0 {
		offsets := column.StringsOf(arr).Offsets
		total += int(offsets[to] - offsets[from])
	}
	if lists > 0 {
		const levelBytes, offsetBytes = 2, 4 * MaxVectors
		total += levelBytes*(lists+to-from) + offsetBytes*lists
	}
	return total
}
