package table

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/spill"
	"github.com/skeplake/skep/manifest"
)

// patch is new values for some rows of one file, which keep their places when it is rewritten.
// The chunks of the columns whose values stay the same can then be copied.
type patch struct {
	store       *patchStore
	batch       int   // in the store
	least, most int64 // of its positions
	bytes       int64
}

// patchStore holds the patches that have the same columns. Each is a batch of those, and then the positions, which rise.
type patchStore struct {
	columns []int // among the data columns
	schema  *arrow.Schema
	mu      sync.Mutex
	batches *spill.Buffer
}

// keepsPlaces reports whether updated rows may become patches. With a deletion vector they go into
// another file, and under row tracking they count as new.
func (tx *Tx) keepsPlaces() bool {
	return !tx.writesVectors() && (tx.base == nil || !tx.base.state.IsOn(manifest.RowTracking))
}

// patchStores are all those of an edit.
type patchStores struct {
	all  []*patchStore
	open func(*arrow.Schema) *spill.Buffer
}

func newPatchStores(ctx context.Context) *patchStores {
	return &patchStores{open: func(schema *arrow.Schema) *spill.Buffer { return spill.NewBuffer(ctx, schema) }}
}

func (p *patchStores) close() {
	if p == nil {
		return
	}
	for _, store := range p.all {
		store.batches.Close()
	}
}

// patchSpan is the most positions that one patch spans, so that each batch of stored rows needs few.
const patchSpan = 1 << 18

// add keeps arrays, which have the values of some columns for the rows of runs. It may retain them.
func (p *patchStores) add(runs []namedRows, columns []int, arrays []arrow.Array) error {
	store := p.storeFor(columns, arrays)
	runs, arrays, err := inOrder(runs, arrays)
	if err != nil {
		return err
	}
	var first int64 // in arrays
	for _, run := range runs {
		for rest := run.positions; len(rest) > 0; {
			n := sort.Search(len(rest), func(i int) bool { return rest[i]/patchSpan > rest[0]/patchSpan })
			one, err := store.append(arrays, first, rest[:n])
			if err != nil {
				return err
			}
			run.patches = append(run.patches, one)
			first, rest = first+int64(n), rest[n:]
		}
	}
	return nil
}

// inOrder returns some rows and their values with a run for each file, whose positions rise.
func inOrder(runs []namedRows, arrays []arrow.Array) (_ []namedRows, _ []arrow.Array, err error) {
	if len(runs) == 1 && slices.IsSorted(runs[0].positions) {
		return runs, arrays, nil
	}
	var positions []int64
	rowsOf := map[*fileMarks][]int32{}
	for _, run := range runs {
		for _, position := range run.positions {
			rowsOf[run.fileMarks] = append(rowsOf[run.fileMarks], int32(len(positions)))
			positions = append(positions, position)
		}
	}
	var ordered []namedRows
	var order []int32
	for file, rows := range rowsOf {
		slices.SortFunc(rows, func(a, b int32) int { return cmp.Compare(positions[a], positions[b]) })
		run := namedRows{file, make([]int64, len(rows))}
		for i, row := range rows {
			run.positions[i] = positions[row]
		}
		ordered, order = append(ordered, run), append(order, rows...)
	}
	arrays = slices.Clone(arrays)
	for i := 0; i < len(arrays) && err == nil; i++ {
		arrays[i], err = column.Take(arrays[i], order)
	}
	return ordered, arrays, err
}

func (p *patchStores) storeFor(columns []int, arrays []arrow.Array) *patchStore {
	for _, store := range p.all {
		if slices.Equal(store.columns, columns) {
			return store
		}
	}
	var fields []arrow.Field
	for _, arr := range arrays {
		fields = append(fields, arrow.Field{Type: arr.DataType(), Nullable: true})
	}
	schema := arrow.NewSchema(append(fields, positionsSchema.Field(0)), nil)
	store := &patchStore{columns: columns, schema: schema, batches: p.open(schema)}
	p.all = append(p.all, store)
	return store
}

// append stores a patch whose values begin at a row of arrays.
func (s *patchStore) append(arrays []arrow.Array, first int64, positions []int64) (patch, error) {
	var parts []arrow.Array
	for _, arr := range arrays {
		parts = append(parts, array.NewSlice(arr, first, first+int64(len(positions))))
	}
	parts = append(parts, column.FromValues(arrow.PrimitiveTypes.Int64, slices.Clone(positions), nil))
	defer column.ReleaseAll(parts)
	rec := array.NewRecord(s.schema, parts, int64(len(positions)))
	defer rec.Release()
	one := patch{store: s, batch: s.batches.Len(), least: positions[0], most: positions[len(positions)-1], bytes: column.Size(rec)}
	return one, s.batches.Append(rec)
}

func (p patch) load() (arrow.Record, error) {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	return p.store.batches.Batch(p.batch)
}
