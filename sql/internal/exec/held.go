package exec

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
)

// heldValues are values of any type that the states of an aggregate refer to by their places.
// They lie in chunks, each of which is freed with the last use of its values.
type heldValues struct {
	mem    *account
	dt     arrow.DataType
	chunks []heldChunk
	err    error // the first failure, which gather reports
}

type heldChunk struct {
	values arrow.Array
	bounds []int32 // of column.ValueBounds
	size   int64
	uses   int
}

// hold copies some rows of arr into a chunk, with one use of each, and returns the place of the first.
func (h *heldValues) hold(arr arrow.Array, rows []int32) column.Place {
	values, err := column.Take(arr, rows)
	if err != nil {
		h.err, values = err, column.Nulls(h.dt, len(rows))
	}
	rec := recordOf(values)
	defer rec.Release()
	chunk := heldChunk{values: values, bounds: column.ValueBounds(values), size: column.Footprint(rec), uses: len(rows)}
	h.mem.Add(chunk.size)
	h.chunks = append(h.chunks, chunk)
	return column.PlaceOf(len(h.chunks)-1, 0)
}

// size is about how many bytes a value takes in a result.
func (h *heldValues) size(at column.Place) int {
	const slotBytes = 8
	if bounds := h.chunks[at.Chunk()].bounds; bounds != nil {
		return slotBytes + int(bounds[at.Row()+1]-bounds[at.Row()])
	}
	return slotBytes
}

func (h *heldValues) use(at column.Place) { h.chunks[at.Chunk()].uses++ }

func (h *heldValues) drop(at column.Place) {
	chunk := &h.chunks[at.Chunk()]
	if chunk.uses--; chunk.uses == 0 {
		h.mem.Add(-chunk.size)
		*chunk = heldChunk{}
	}
}

// gather copies the values at some places, which it overwrites.
func (h *heldValues) gather(places []column.Place) (arrow.Array, error) {
	if h.err != nil {
		return nil, h.err
	}
	sources, numbers := column.NewChunks(h.dt), make([]int32, len(h.chunks)) // from 1, of the chunks among the sources
	var count int32
	for i, at := range places {
		if at == column.Nowhere {
			continue
		}
		if numbers[at.Chunk()] == 0 {
			sources.Add(h.chunks[at.Chunk()].values)
			count++
			numbers[at.Chunk()] = count
		}
		places[i] = column.PlaceOf(int(numbers[at.Chunk()]-1), at.Row())
	}
	return sources.Gather(places)
}
