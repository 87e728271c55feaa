package table

import (
	"cmp"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/format/deletionvector"
)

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

// bytes is the size of all the patches.
func (p patcher) bytes() (size int64) {
	for _, one := range p.patches {
		size += one.bytes
	}
	return size
}

// cut returns where to end a batch of the positions in [from, to), so that it takes about limit bytes of patches.
// New values may be far longer than the stored ones. It cuts only between patches, since each is loaded whole.
func (p patcher) cut(from, to, limit int64) int64 {
	patches := p.within(from, to).patches
	slices.SortFunc(patches, func(a, b patch) int { return cmp.Compare(a.least, b.least) })
	reach := from
	for _, one := range patches {
		if limit < 0 && one.least > reach {
			return one.least
		}
		limit, reach = limit-one.bytes, max(reach, one.most)
	}
	return to
}

// overlap is the part of a patch that lies in a batch of stored rows.
type overlap struct {
	columns  []int
	values   arrow.Record
	first    int     // its row in values
	replaced []int32 // the rows of the batch
}

// apply borrows a batch of some columns of the stored rows from a position on, and returns it as it is to be.
// A column whose values stay the same keeps its array.
func (p patcher) apply(first int64, columns []int, stored arrow.Record) (_ arrow.Record, err error) {
	rows := stored.NumRows()
	var overlaps []overlap
	var taken deletionvector.Vector
	for _, one := range p.within(first, first+rows).patches {
		values, err := one.load()
		if err != nil {
			return nil, err
		}
		defer values.Release()
		positions := column.Values[int64](values.Column(len(one.store.columns)))
		from, _ := slices.BinarySearch(positions, first)
		to, _ := slices.BinarySearch(positions, first+rows)
		o := overlap{one.store.columns, values, from, make([]int32, to-from)}
		for i, position := range positions[from:to] {
			switch {
			case p.deleted.Has(position):
				return nil, noRowError(p.path, position)
			case p.leaving.Has(position) || taken.Has(position-first):
				return nil, changedTwiceError(p.path, position)
			}
			taken.Add(position - first)
			o.replaced[i] = int32(position - first)
		}
		overlaps = append(overlaps, o)
	}
	arrays := make([]arrow.Array, len(columns))
	defer column.ReleaseAll(arrays)
	for i, col := range columns {
		if arrays[i], err = patched(stored.Column(i), col, overlaps); err != nil {
			return nil, err
		}
	}
	return array.NewRecord(stored.Schema(), arrays, rows), nil
}

// swap says that a stored row takes the value in another row of the same array.
type swap struct{ row, source int32 }

// patched returns, retained, the stored values of a column with those of some overlaps, or stored itself if none differs.
func patched(stored arrow.Array, col int, overlaps []overlap) (arrow.Array, error) {
	var swaps []swap
	parts := []arrow.Array{stored}
	for _, o := range overlaps {
		i := slices.Index(o.columns, col)
		if i < 0 {
			continue
		}
		values := array.NewSlice(o.values.Column(i), int64(o.first), int64(o.first+len(o.replaced)))
		defer values.Release()
		same, err := areSame(stored, o.replaced, values)
		if err != nil {
			return nil, err
		}
		if same {
			continue
		}
		parts, swaps = append(parts, values), slices.Grow(swaps, len(o.replaced))
		for _, row := range o.replaced {
			swaps = append(swaps, swap{row, int32(stored.Len() + len(swaps))})
		}
	}
	if len(parts) == 1 {
		stored.Retain()
		return stored, nil
	}
	all, err := array.Concatenate(parts, &survivorPool)
	if err != nil {
		return nil, err
	}
	defer all.Release()
	return column.TakeRuns(all, runsWith(swaps, stored.Len()), &survivorPool)
}

// runsWith lists where each of so many rows takes its value from. It sorts the swaps.
func runsWith(swaps []swap, rows int) (runs []column.Run) {
	add := func(from, to int32) {
		if last := len(runs) - 1; last >= 0 && runs[last].To == from {
			runs[last].To = to
		} else if from < to {
			runs = append(runs, column.Run{From: from, To: to})
		}
	}
	slices.SortFunc(swaps, func(a, b swap) int { return int(a.row - b.row) })
	var next int32
	for _, r := range swaps {
		add(next, r.row)
		add(r.source, r.source+1)
		next = r.row + 1
	}
	add(next, int32(rows))
	return runs
}

// areSame compares some rows of stored with as many values. A difference mostly shows early, so it starts with few.
func areSame(stored arrow.Array, rows []int32, values arrow.Array) (bool, error) {
	for from, step := 0, 256; from < len(rows); from, step = from+step, 8*step {
		to := min(from+step, len(rows))
		before, err := column.Take(stored, rows[from:to])
		if err != nil {
			return false, err
		}
		after := array.NewSlice(values, int64(from), int64(to))
		differing, err := rowkey.Differing([]arrow.Array{before}, []arrow.Array{after})
		after.Release()
		if err != nil || len(differing) > 0 {
			return false, err
		}
	}
	return true, nil
}
