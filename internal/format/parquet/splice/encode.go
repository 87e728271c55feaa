package splice

import (
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/parquet/encode"
)

// worker is the memory that encoding a column takes.
type worker struct {
	format   *encode.Schema // of encoder
	encoder  encode.Encoder
	shredder flat.Shredder
	vectors  []flat.Vector // of all the column's leaves
}

var idleWorkers = sync.Pool{New: func() any { return new(worker) }}

// scratchBytes is the most that a shredder keeps between batches.
const scratchBytes = 16 << 20

// encode replaces the chunks of a column by those of its values in some arrays.
func (s *Splicer) encode(g *Group, col int, arrays []arrow.Array) error {
	w := idleWorkers.Get().(*worker)
	defer idleWorkers.Put(w)
	if w.format != s.format {
		w.format = s.format
		w.encoder.Reset(s.format)
	}
	first := slices.IndexFunc(s.leaves, func(leaf types.Leaf) bool { return leaf.Column == col })
	var widths, counts []int // of the vectors, and how many each leaf has
	for i := first; i < len(s.leaves) && s.leaves[i].Column == col; i++ {
		ofLeaf := flat.Widths(&s.leaves[i])
		widths, counts = append(widths, ofLeaf...), append(counts, len(ofLeaf))
	}
	if err := w.join(&s.columns[col], widths, arrays); err != nil {
		return fmt.Errorf("column %w", err)
	}
	vectors := w.vectors
	for i, count := range counts {
		leaf := first + i
		g.Chunks[leaf] = encode.Chunk{} // or its stored bytes would be written over
		if err := w.encoder.Encode(&g.Chunks[leaf], leaf, nil, flat.Assemble(&s.leaves[leaf], vectors[:count])); err != nil {
			return err
		}
		vectors = vectors[count:]
	}
	return nil
}

// join fills w.vectors, which have some widths, from the arrays of a column.
func (w *worker) join(field *types.Field, widths []int, arrays []arrow.Array) error {
	w.vectors = flat.Resize(w.vectors, len(widths))
	for i, width := range widths {
		w.vectors[i].Reset(width)
	}
	for _, arr := range arrays {
		w.shredder.Vectors = w.shredder.Vectors[:0]
		w.shredder.Scratch.Reset(scratchBytes)
		if err := w.shredder.Shred(field, arr, 0, arr.Len()); err != nil {
			return err
		}
		for i := range w.vectors {
			w.vectors[i].Append(&w.shredder.Vectors[i], 0, arr.Len())
		}
		clear(w.shredder.Vectors)
	}
	return nil
}
