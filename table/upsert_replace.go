package table

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/manifest"
)

// comparedRows is how many changes in a row must differ from the rows that they replace for the rest to be taken
// as differing too. Comparing costs a read of the files, which a feed of real changes should not pay for.
const comparedRows = 1000

// replace updates the rows that the queued changes replace, unless they would stay as they are.
func (u *upserter) replace(ctx context.Context) error {
	defer u.replacing.Close()
	if err := u.replaceCompared(ctx); err != nil {
		return err
	}
	return u.replacing.Each(extsort.Rank{Major: math.MaxUint32}, func(changes arrow.Record, places []extsort.Rank) error {
		given := array.NewRecord(u.givenSchema, changes.Columns()[:len(u.given)], changes.NumRows())
		defer given.Release()
		return u.renumber(u.update(given, places), changes)
	})
}

// replaceCompared holds the changes against the stored rows, for as long as that pays or they lack a column.
func (u *upserter) replaceCompared(ctx context.Context) error {
	view := u.edit.view
	var files []*manifest.File
	for i, file := range u.files {
		if u.replaces[i] {
			files = append(files, file)
		}
	}
	sc, err := view.newScan(ScanOptions{Columns: append(column.Names(view.Schema()), PositionColumn)})
	if err != nil {
		return err
	}
	width := view.Schema().NumFields()
	schema := arrow.NewSchema(append(view.Schema().Fields(), outcomeSchema.Fields()...), nil)
	rows := u.scanFiles(ctx, sc, files, schema, func(rec arrow.Record) ([]arrow.Array, error) { return rec.Columns(), nil })
	defer rows.Release()
	var compared int64
	for rows.Next() {
		stored := rows.Record()
		file, positions := column.Values[int32](stored.Column(width))[0], column.Values[int64](stored.Column(width+1))
		through := extsort.Rank{Major: uint32(file), Minor: uint64(positions[len(positions)-1])}
		err := u.replacing.Each(through, func(changes arrow.Record, places []extsort.Rank) error {
			replaced := make([]int32, len(places))
			for i, place := range places {
				row, _ := slices.BinarySearch(positions, int64(place.Minor))
				replaced[i] = int32(row)
			}
			old, err := column.PickRows(view.Schema(), stored, replaced)
			if err != nil {
				return err
			}
			defer old.Release()
			compared += old.NumRows()
			return u.replaceDiffering(old, changes, places)
		})
		if err != nil || compared >= comparedRows && compared == u.edit.counts.RowsUpdated && u.isWhole() {
			return err
		}
	}
	return rows.Err()
}

// replaceDiffering updates those of some stored rows that their changes make different.
func (u *upserter) replaceDiffering(old, changes arrow.Record, places []extsort.Rank) (err error) {
	merged, before, after := slices.Clone(old.Columns()), make([]arrow.Array, len(u.given)), make([]arrow.Array, len(u.given))
	for i, col := range u.given {
		if merged[col], err = u.valuesAfter(old.Column(col), changes, i); err != nil {
			return err
		}
		before[i], after[i] = old.Column(col), merged[col]
	}
	differing, err := rowkey.Differing(before, after)
	if err != nil || len(differing) == 0 {
		return err
	}
	var fields []arrow.Field
	var columns []arrow.Array
	for col, target := range u.edit.columns {
		if target.Derivation == nil || slices.Contains(u.given, col) {
			fields, columns = append(fields, old.Schema().Field(col)), append(columns, merged[col])
		}
	}
	all := array.NewRecord(arrow.NewSchema(fields, nil), columns, old.NumRows())
	defer all.Release()
	updated, err := column.PickRows(all.Schema(), all, differing)
	if err != nil {
		return err
	}
	defer updated.Release()
	for i, row := range differing {
		places[i] = places[row]
	}
	err = u.update(updated, places[:len(differing)])
	if refused, ok := errors.AsType[*ValueError](err); ok {
		refused.Row = int64(differing[refused.Row])
	}
	return u.renumber(err, changes)
}

// valuesAfter returns the given column i of some changes, with the stored value wherever a change lacks it.
func (u *upserter) valuesAfter(stored arrow.Array, changes arrow.Record, i int) (arrow.Array, error) {
	if !u.someLack {
		return changes.Column(i), nil
	}
	both, lacks := column.NewChunks(stored.DataType()), u.lacksOf(changes)
	both.Add(changes.Column(i))
	both.Add(stored)
	places := make([]column.Place, stored.Len())
	for row := range places {
		places[row] = column.PlaceOf(0, row)
		if bitutil.BitIsSet(lacks.At(row), u.given[i]) {
			places[row] = column.PlaceOf(1, row)
		}
	}
	return both.Gather(places)
}

// update is [RowEdit.Update] for the stored rows at some places among u.files.
func (u *upserter) update(rows arrow.Record, places []extsort.Rank) error {
	e := u.edit
	var marked *fileMarks
	for i, place := range places {
		if i == 0 || place.Major != places[i-1].Major {
			marked = e.marks.of(u.files[place.Major])
		}
		e.marks.add(marked, int64(place.Minor))
	}
	e.counts.RowsUpdated += rows.NumRows()
	if err := e.marks.makeRoom(len(places)); err != nil {
		return err
	}
	return e.add(rows)
}
