package table

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/manifest"
)

// sampledRows is how many changes in a row must differ in one column for the rest to be compared by that column first.
const sampledRows = 1000

// replace updates the rows that the queued changes replace, unless they would stay as they are.
//
// Comparing whole rows costs one more read of their files. In most feeds some column, such as a time of change, differs
// in every row. So if the first rows show such a column, only the rows that are equal in it are compared whole.
func (u *upserter) replace(ctx context.Context) error {
	all := column.Names(u.layout.schema)
	if u.isWhole() {
		col, found, err := u.replaceSample(ctx, all)
		if err != nil || !found {
			return err
		}
		if err := u.replaceByColumn(ctx, col); err != nil {
			return err
		}
	}
	return u.eachBesideStored(ctx, all, u.replaceDiffering)
}

// replaceSample compares whole rows until it has found a column in which the first ones all differ, or else to the end.
func (u *upserter) replaceSample(ctx context.Context, all []string) (col int, found bool, err error) {
	candidates, compared := slices.Clone(u.given), int64(0)
	errFound := errors.New("found")
	err = u.eachBesideStored(ctx, all, func(old, changes arrow.Record, places []extsort.Rank) error {
		candidates = slices.DeleteFunc(candidates, func(col int) bool {
			differing, _ := rowkey.Differing(old.Columns()[col:col+1], u.columnsOf(changes, []int{col})) // an error rules it out
			return len(differing) < len(places)
		})
		compared += old.NumRows()
		if err := u.replaceDiffering(old, changes, places); err != nil || compared < sampledRows || len(candidates) == 0 {
			return err
		}
		return errFound
	})
	if errors.Is(err, errFound) {
		return candidates[0], true, nil
	}
	return 0, false, err
}

// replaceByColumn updates the rows whose changes differ in one column, and leaves only the others in the queue.
func (u *upserter) replaceByColumn(ctx context.Context, col int) error {
	undecided := newReplacements(ctx, u.schema)
	defer func() {
		u.replacing.close()
		u.replacing = undecided
	}()
	return u.eachBesideStored(ctx, u.namesOf([]int{col}), func(old, changes arrow.Record, places []extsort.Rank) error {
		differing, err := rowkey.Differing(old.Columns(), u.columnsOf(changes, []int{col}))
		if err != nil {
			return err
		}
		equal := otherRows(differing, len(places))
		if err := undecided.add(changes, equal, placesAt(places, equal)); err != nil {
			return err
		}
		given := array.NewRecord(u.givenSchema, changes.Columns()[:len(u.given)], changes.NumRows())
		defer given.Release()
		return u.renumber(u.update(given, differing, places, u.edit.update), changes)
	})
}

// eachBesideStored takes the changes from the queue, and lends them to f beside some columns of the rows that they replace.
func (u *upserter) eachBesideStored(
	ctx context.Context, columns []string, f func(old, changes arrow.Record, places []extsort.Rank) error,
) error {
	sc, err := u.edit.view.newScan(ScanOptions{Columns: append(slices.Clip(columns), PositionColumn)})
	if err != nil {
		return err
	}
	var files []*manifest.File
	for _, number := range slices.Sorted(maps.Keys(u.replacing.files)) {
		files = append(files, u.files[number])
	}
	width := len(columns)
	oldSchema := arrow.NewSchema(sc.schema.Fields()[:width], nil)
	schema := arrow.NewSchema(append(oldSchema.Fields(), outcomeSchema.Fields()...), nil)
	rows := u.scanFiles(ctx, sc, files, schema, func(rec arrow.Record) ([]arrow.Array, error) { return rec.Columns(), nil })
	return column.EachBatch(rows, func(stored arrow.Record) error {
		file, positions := column.Values[int32](stored.Column(width))[0], column.Values[int64](stored.Column(width+1))
		through := extsort.Rank{Major: uint32(file), Minor: uint64(positions[len(positions)-1])}
		return u.replacing.queue.Each(through, func(changes arrow.Record, places []extsort.Rank) error {
			replaced := make([]int32, len(places))
			for i, place := range places {
				replaced[i] = rowAt(positions, int64(place.Minor))
			}
			old, err := column.PickRows(oldSchema, stored, replaced)
			if err != nil {
				return err
			}
			defer old.Release()
			return f(old, changes, places)
		})
	})
}

// rowAt finds a position among those of a batch, which rise by one but for deleted rows.
func rowAt(positions []int64, position int64) int32 {
	n := int64(len(positions))
	from, to := max(n-1-(positions[n-1]-position), 0), min(position-positions[0], n-1)
	row, _ := slices.BinarySearch(positions[from:to], position)
	return int32(from) + int32(row)
}

// replaceDiffering updates those of some stored rows that their changes make different.
func (u *upserter) replaceDiffering(old, changes arrow.Record, places []extsort.Rank) (err error) {
	merged, differs := slices.Clone(old.Columns()), make([]bool, old.NumRows())
	for i, col := range u.given {
		if merged[col], err = u.valuesAfter(old.Column(col), changes, i); err != nil {
			return err
		}
		found, err := rowkey.MarkDiffering(differs, old.Column(col), merged[col])
		if err != nil {
			return err
		}
		if found && !slices.Contains(u.changed, col) {
			u.changed = append(u.changed, col)
		}
	}
	differing := rowkey.Marked(differs)
	if len(differing) == 0 {
		return nil
	}
	isPartial, tell := u.edit.canSet(u.namesOf(u.changed)), u.edit.update
	if isPartial {
		tell = u.edit.set
	}
	var fields []arrow.Field
	var columns []arrow.Array
	for col, target := range u.edit.columns {
		if slices.Contains(u.changed, col) || !isPartial && (target.Derivation == nil || slices.Contains(u.given, col)) {
			fields, columns = append(fields, old.Schema().Field(col)), append(columns, merged[col])
		}
	}
	all := array.NewRecord(arrow.NewSchema(fields, nil), columns, old.NumRows())
	defer all.Release()
	return u.renumber(u.update(all, differing, places, tell), changes)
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

// update passes some rows of a batch to [RowEdit.update] or [RowEdit.set]. places has the stored row of each in the batch.
func (u *upserter) update(rec arrow.Record, rows []int32, places []extsort.Rank, tell func([]namedRows, arrow.Record) error) error {
	if len(rows) == 0 {
		return nil
	}
	file, positions := u.files[places[0].Major], make([]int64, len(rows)) // they are of one file
	for i, row := range rows {
		positions[i] = int64(places[row].Minor)
	}
	updated, err := column.PickRows(rec.Schema(), rec, rows)
	if err != nil {
		return err
	}
	defer updated.Release()
	err = tell([]namedRows{{u.edit.marks.of(file), positions}}, updated)
	if refused, ok := errors.AsType[*ValueError](err); ok {
		refused.Row = int64(rows[refused.Row])
	}
	return err
}

// replacements are changes that wait in the order of the stored rows that they replace.
// Such a row's place is the number of its file in [upserter.files], and its position.
type replacements struct {
	queue *extsort.Queue
	files map[uint32]bool // that have such a row
}

func newReplacements(ctx context.Context, schema *arrow.Schema) replacements {
	return replacements{queue: extsort.NewQueue(ctx, schema), files: map[uint32]bool{}}
}

func (r replacements) close() { r.queue.Close() }

// add takes some rows of a batch of changes, with a place for each of those.
func (r replacements) add(changes arrow.Record, rows []int32, places []extsort.Rank) error {
	if len(rows) == 0 {
		return nil
	}
	for i, place := range places {
		if i == 0 || place.Major != places[i-1].Major {
			r.files[place.Major] = true
		}
	}
	picked, err := column.PickRows(changes.Schema(), changes, rows)
	if err != nil {
		return err
	}
	defer picked.Release()
	return r.queue.Add(picked, places)
}

func placesAt(places []extsort.Rank, rows []int32) (picked []extsort.Rank) {
	for _, row := range rows {
		picked = append(picked, places[row])
	}
	return picked
}

// otherRows returns those of n rows that are not in a rising list.
func otherRows(listed []int32, n int) (others []int32) {
	for row := range int32(n) {
		if len(listed) > 0 && listed[0] == row {
			listed = listed[1:]
		} else {
			others = append(others, row)
		}
	}
	return others
}
