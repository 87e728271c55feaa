package table

import (
	"fmt"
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

// overlap is the part of a patch that lies in a batch of stored rows.
type overlap struct {
	columns  []int
	values   arrow.Record
	first    int     // its row in values
	replaced []int32 // the rows of the batch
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
		positions := column.Values[int64](values.Column(len(one.store.columns)))
		from, _ := slices.BinarySearch(positions, first)
		to, _ := slices.BinarySearch(positions, first+int64(rows))
		o := overlap{one.store.columns, values, from, make([]int32, to-from)}
		for i, position := range positions[from:to] {
			switch {
			case p.deleted.Has(position):
				return noRowError(p.path, position)
			case p.leaving.Has(position) || taken.Has(position-first):
				return changedTwiceError(p.path, position)
			}
			taken.Add(position - first)
			o.replaced[i] = int32(position - first)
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
		if same, err := areSame(stored, o.replaced, o.values.Column(i), o.first); err != nil {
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
			places[row] = column.PlaceOf(added, o.first+k)
		}
	}
	if places == nil {
		return stored, nil
	}
	return sources.Gather(places)
}

// areSame compares some rows of stored with values from a row on. A difference mostly shows early, so it starts with few.
func areSame(stored arrow.Array, rows []int32, values arrow.Array, first int) (bool, error) {
	for from, step := 0, 256; from < len(rows); from, step = from+step, 8*step {
		to := min(from+step, len(rows))
		before, err := column.Take(stored, rows[from:to])
		if err != nil {
			return false, err
		}
		after := array.NewSlice(values, int64(first+from), int64(first+to))
		differing, err := rowkey.Differing([]arrow.Array{before}, []arrow.Array{after})
		after.Release()
		if err != nil || len(differing) > 0 {
			return false, err
		}
	}
	return true, nil
}
