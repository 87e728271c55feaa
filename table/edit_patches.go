package table

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/spill"
	"github.com/skeplake/skep/internal/format/deletionvector"
	"github.com/skeplake/skep/manifest"
)

// patch is new values for some rows of one file, which keep their places when it is rewritten.
// The chunks of the columns whose values stay the same can then be copied.
type patch struct {
	store       *patchStore
	batch       int   // in the store
	least, most int64 // of its positions
}

// patchStore holds the patches that have the same columns. Each is a batch of those, and then the positions.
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

// add retains arrays, which have the values of some columns for the named rows.
func (p *patchStores) add(rows namedRows, columns []int, arrays []arrow.Array) error {
	positions := column.FromValues(arrow.PrimitiveTypes.Int64, slices.Clone(rows.positions), nil)
	arrays = append(slices.Clip(arrays), positions)
	i := slices.IndexFunc(p.all, func(store *patchStore) bool { return slices.Equal(store.columns, columns) })
	if i < 0 {
		fields := make([]arrow.Field, len(arrays))
		for i, arr := range arrays {
			fields[i] = arrow.Field{Type: arr.DataType(), Nullable: true}
		}
		schema := arrow.NewSchema(fields, nil)
		i, p.all = len(p.all), append(p.all, &patchStore{columns: columns, schema: schema, batches: p.open(schema)})
	}
	store := p.all[i]
	rec := array.NewRecord(store.schema, arrays, int64(positions.Len()))
	defer rec.Release()
	rows.patches = append(rows.patches, patch{store, store.batches.Len(), slices.Min(rows.positions), slices.Max(rows.positions)})
	return store.batches.Append(rec)
}

func (p patch) load() (arrow.Record, error) {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	return p.store.batches.Batch(p.batch)
}

// patcher applies the patches of one file.
type patcher struct {
	path             string
	patches          []patch
	deleted, leaving *deletionvector.Vector // before the edit, and by it
}

// within returns the patcher of the positions in [from, to).
func (p patcher) within(from, to int64) patcher {
	all := p.patches
	p.patches = nil
	for _, one := range all {
		if one.least < to && one.most >= from {
			p.patches = append(p.patches, one)
		}
	}
	return p
}

// checkInside refuses a position outside a file that stores so many rows.
func (p patcher) checkInside(storedRows int64) error {
	for _, one := range p.patches {
		for _, position := range []int64{one.least, one.most} {
			if position < 0 || position >= storedRows {
				return noRowError(p.path, position)
			}
		}
	}
	return nil
}

// columns lists those for which some patch has values.
func (p patcher) columns() (columns []int) {
	for i, one := range p.patches {
		if i == 0 || one.store != p.patches[i-1].store {
			columns = append(columns, one.store.columns...)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// overlap is the part of a patch that lies in a batch of stored rows.
type overlap struct {
	columns        []int
	values         arrow.Record
	rows, replaced []int32 // in values, and in the batch
}

// apply takes the arrays of some columns, for the stored rows from a position on.
// It replaces those whose values change, by others that need no release.
func (p patcher) apply(first int64, columns []int, arrays []arrow.Array) error {
	rows := arrays[0].Len()
	var overlaps []overlap
	var taken deletionvector.Vector
	for _, one := range p.within(first, first+int64(rows)).patches {
		values, err := one.load()
		if err != nil {
			return err
		}
		defer values.Release()
		most := min(rows, int(values.NumRows()))
		o := overlap{one.store.columns, values, make([]int32, 0, most), make([]int32, 0, most)}
		for row, position := range column.Values[int64](values.Column(len(o.columns))) {
			switch at := position - first; {
			case at < 0 || at >= int64(rows):
			case p.deleted.Has(position):
				return noRowError(p.path, position)
			case p.leaving.Has(position) || taken.Has(at):
				return changedTwiceError(p.path, position)
			default:
				taken.Add(at)
				o.rows, o.replaced = append(o.rows, int32(row)), append(o.replaced, int32(at))
			}
		}
		overlaps = append(overlaps, o)
	}
	for i, col := range columns {
		var err error
		if arrays[i], err = patched(arrays[i], col, overlaps); err != nil {
			return fmt.Errorf("update rows of %s: %w", p.path, err)
		}
	}
	return nil
}

// patched returns the stored values of a column with those of some overlaps, or stored itself if none differs.
func patched(stored arrow.Array, col int, overlaps []overlap) (arrow.Array, error) {
	var places []column.Place
	sources := column.NewChunks(stored.DataType())
	sources.Add(stored)
	added := 0
	for _, o := range overlaps {
		i := slices.Index(o.columns, col)
		if i < 0 {
			continue
		}
		if same, err := areSame(stored, o.replaced, o.values.Column(i), o.rows); err != nil {
			return nil, err
		} else if same {
			continue
		}
		if places == nil {
			places = make([]column.Place, stored.Len())
			for row := range places {
				places[row] = column.PlaceOf(0, row)
			}
		}
		sources.Add(o.values.Column(i))
		added++
		for k, row := range o.replaced {
			places[row] = column.PlaceOf(added, int(o.rows[k]))
		}
	}
	if places == nil {
		return stored, nil
	}
	return sources.Gather(places)
}

// areSame compares some rows of one array with as many of another. A difference mostly shows early, so it starts with few.
func areSame(a arrow.Array, rowsOfA []int32, b arrow.Array, rowsOfB []int32) (bool, error) {
	for from, step := 0, 256; from < len(rowsOfA); from, step = from+step, 8*step {
		to := min(from+step, len(rowsOfA))
		ofA, err := column.Take(a, rowsOfA[from:to])
		if err != nil {
			return false, err
		}
		ofB, err := column.Take(b, rowsOfB[from:to])
		if err != nil {
			return false, err
		}
		if differing, err := rowkey.Differing([]arrow.Array{ofA}, []arrow.Array{ofB}); err != nil || len(differing) > 0 {
			return false, err
		}
	}
	return true, nil
}
