package writer

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/flat"
)

// batch is up to a block's worth of input rows, in their order, as the vectors of the data columns.
type batch struct {
	amount
	vectors []flat.Vector
	ids     []int32 // each row's partition
	// Unless it is joined, its rows are those of these data columns from a row on.
	arrays []arrow.Array
	from   int
	// source is the caller's batch, if a block may point into it. The vectors lie there or in the sorter's scratch.
	source *given
}

func (b *batch) append(more *batch) {
	for i := range b.vectors {
		b.vectors[i].Append(&more.vectors[i], 0, more.rows)
	}
	b.ids = append(b.ids, more.ids...)
	b.add(more.amount)
}

// reset empties b for vectors of some widths. It keeps their memory, unless that is more than keep bytes.
func (b *batch) reset(widths []int, keep int) {
	vectors := b.vectors
	if vectors == nil || footprint(vectors) > keep {
		vectors = make([]flat.Vector, len(widths))
	}
	for i, width := range widths {
		vectors[i].Reset(width)
	}
	*b = batch{vectors: vectors, ids: b.ids[:0]}
}

func footprint(vectors []flat.Vector) (bytes int) {
	for i := range vectors {
		bytes += vectors[i].Footprint()
	}
	return bytes
}
