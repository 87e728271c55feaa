package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/keymatch"
	"github.com/skeplake/skep/manifest"
)

// Upsert makes a write replace the stored rows that have the key of one of its rows, in whatever partition, and add
// the rest. Columns that the rows lack keep their stored values. A row that would stay as it is, is left alone.
type Upsert struct {
	// Key names the columns that identify a row. NULL matches NULL. Two rows with one key are
	// a [*RepeatedKeyError], unless LatestBy orders them.
	Key []string
	// LatestBy names the columns by which the greatest row of a key wins, the stored one included.
	// NULL is the least, and of equals the later row wins.
	LatestBy []string
	// DeleteFlag names a BOOLEAN column of the rows, which the table need not have. If it is true in
	// the row that wins, the key is deleted. Such a row needs only Key and LatestBy.
	DeleteFlag string
	// Unchanged names a STRING column of the rows, which the table does not have. It lists, with commas between
	// them, the columns that each row lacks, as one of a change feed may. A name that has a comma goes in backticks.
	Unchanged string

	lastWins bool // of rows with one key, even without LatestBy, as in a stream
}

// RepeatedKeyError reports two rows of an upsert that have one key. They count from 0.
type RepeatedKeyError struct {
	Key           string // as in id=7, shop="north"
	First, Second int64
}

func (e *RepeatedKeyError) Error() string {
	return fmt.Sprintf("rows %d and %d have the same key, %s; LatestBy can say which wins", e.First+1, e.Second+1, e.Key)
}

// upserter does an upsert in four steps, each within the budget:
//
//  1. It reads the rows, here called changes, into an [upsertSource].
//  2. It reads the keys of the files that may have one of theirs, and package keymatch gives each change its outcome.
//  3. It walks the changes beside their outcomes, inserts the new ones, and sorts the others by the row that they replace.
//  4. It walks those beside the stored rows, to fill in what they lack and to leave out those that change nothing.
type upserter struct {
	*upsertSource
	edit    *RowEdit
	files   []*manifest.File // that may have one of the keys; outcomes count them
	stale   int64
	changed []int // the columns in which a whole row has been seen to differ

	lastWins bool
	// outcomes has an outcomeSchema row for each change that inserts or replaces, by the change's number.
	outcomes  *extsort.Queue
	replacing replacements
}

var outcomeSchema = arrow.NewSchema([]arrow.Field{{Type: arrow.PrimitiveTypes.Int32}, {Type: arrow.PrimitiveTypes.Int64}}, nil)

// noFile is the file of an outcome that inserts.
const noFile = -1

// upsert is [Tx.Write] with a key. The caller has put its budget into ctx.
func (tx *Tx) upsert(ctx context.Context, rows array.RecordReader, opts WriteOptions) error {
	stored := slices.DeleteFunc(rows.Schema().Fields(), func(field arrow.Field) bool { return opts.Upsert.isSignal(field.Name) })
	quiet := opts
	quiet.Progress = nil // it counts the rows that are read, and not those that turn out to change something
	return tx.editRows(ctx, manifest.OperationMerge, stored, quiet, func(e *RowEdit) error {
		source, err := newUpsertSource(ctx, e, rows, opts)
		if err != nil {
			return err
		}
		u := &upserter{upsertSource: source, edit: e, lastWins: opts.Upsert.lastWins}
		u.outcomes, u.replacing = extsort.NewQueue(ctx, outcomeSchema), newReplacements(ctx, source.schema)
		defer u.close()
		if err := source.read(ctx, rows, opts.Progress); err != nil || source.rows == 0 {
			return asValueError(err)
		}
		if err := tx.DependOn(source.keyRange()); err != nil {
			return err
		}
		for _, step := range []func(context.Context) error{u.match, u.route, u.replace} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return tx.noteStale(u.stale)
	})
}

func (u *upserter) close() {
	u.buffer.Close()
	u.outcomes.Close()
	u.replacing.close()
}

func (tx *Tx) noteStale(rows int64) error {
	return tx.edit(func() error {
		if rows > 0 {
			tx.notes = append(tx.notes, fmt.Sprintf("changes left out because the stored row is later: %d", rows))
		}
		return nil
	})
}

// match finds the outcome of each change, and marks the rows that are deleted.
func (u *upserter) match(ctx context.Context) error {
	view := u.edit.view
	files, bound, err := view.layout.selectFiles(u.edit.marks.partitions, u.keyRange())
	if err != nil {
		return err
	}
	u.files = files
	sc, err := view.newScan(ScanOptions{Columns: append(u.namesOf(slices.Concat(u.key, u.latestBy)), PositionColumn)})
	if err != nil {
		return err
	}
	sc.pruneBy(bound)
	storedKeys := func() array.RecordReader { return u.scanFiles(ctx, sc, files, keymatch.StoredSchema, u.keysOfStored) }
	matcher := keymatch.Matcher{Versioned: len(u.latestBy) > 0 || u.lastWins, Report: u.record, Changes: u.rows}
	err = matcher.Match(ctx, func() array.RecordReader { return u.keys(ctx) }, storedKeys)
	if repeat, ok := errors.AsType[*keymatch.RepeatError](err); ok {
		return &RepeatedKeyError{Key: u.showKey(ctx, repeat.Second), First: repeat.First, Second: repeat.Second}
	}
	if partial, ok := errors.AsType[*keymatch.PartialError](err); ok {
		return &ValueError{Column: view.layout.columns[partial.Column].Name, Row: partial.Change, Err: fmt.Errorf(
			"the latest row of the key %s lacks this column, and an earlier one has it; write them one after the other",
			u.showKey(ctx, partial.Change))}
	}
	return err
}

// keysOfStored encodes the keys of the rows that pass the sieve, from their Key, LatestBy and position.
func (u *upserter) keysOfStored(rec arrow.Record) ([]arrow.Array, error) {
	passed, err := column.PickRows(rec.Schema(), rec, u.sieve.Pass(rec.Columns()[:len(u.key)]))
	if err != nil {
		return nil, err
	}
	defer passed.Release()
	columns, last := passed.Columns(), passed.NumCols()-1
	encoded, err := encodeKeys(columns[:len(u.key)], columns[len(u.key):last])
	return append(encoded, column.Clone(columns[last])), err
}

// scanFiles streams some of u.files. Each batch has the columns that f makes of the scan's,
// with the number of its file before the last, which is the position.
func (u *upserter) scanFiles(
	ctx context.Context, sc *scan, files []*manifest.File, schema *arrow.Schema, f func(arrow.Record) ([]arrow.Array, error),
) array.RecordReader {
	var next int32
	return sc.transform(ctx, files, schema, func(file *manifest.File) (batchFunc, error) {
		for u.files[next] != file {
			next++
		}
		number := []int32{next}
		return func(rec arrow.Record) (arrow.Record, error) {
			columns, err := f(rec)
			if err != nil || columns[0].Len() == 0 {
				return nil, err
			}
			numbers := column.FromValues(arrow.PrimitiveTypes.Int32, slices.Repeat(number, columns[0].Len()), nil)
			return array.NewRecord(schema, slices.Insert(slices.Clone(columns), len(columns)-1, numbers), int64(numbers.Len())), nil
		}, nil
	})
}

// record takes some outcomes of the match.
func (u *upserter) record(outcomes []keymatch.Outcome) error {
	files, positions := make([]int32, 0, len(outcomes)), make([]int64, 0, len(outcomes))
	ranks, deleted := make([]extsort.Rank, 0, len(outcomes)), 0
	for _, o := range outcomes {
		switch o.Action {
		case keymatch.Stale:
			u.stale++
			continue
		case keymatch.Delete:
			u.edit.marks.add(u.edit.marks.of(u.files[o.File]), o.Position)
			deleted++
			continue
		case keymatch.Insert:
			o.File = noFile
		}
		files, positions, ranks = append(files, o.File), append(positions, o.Position), append(ranks, extsort.Rank{Minor: uint64(o.Change)})
	}
	u.edit.counts.RowsDeleted += int64(deleted)
	if err := u.edit.marks.makeRoom(deleted); err != nil {
		return err
	}
	return u.outcomes.Add(array.NewRecord(outcomeSchema, []arrow.Array{
		column.FromValues(arrow.PrimitiveTypes.Int32, files, nil), column.FromValues(arrow.PrimitiveTypes.Int64, positions, nil),
	}, int64(len(ranks))), ranks)
}

// route inserts the changes whose keys are new, and queues those that replace a row.
func (u *upserter) route(ctx context.Context) error {
	defer u.outcomes.Close()
	defer u.buffer.Close()
	return column.EachBatch(u.batches(ctx), func(changes arrow.Record) error {
		last := extsort.Rank{Minor: uint64(u.numbersOf(changes)[changes.NumRows()-1])}
		return u.outcomes.Each(last, func(outcomes arrow.Record, numbers []extsort.Rank) error {
			return u.routeBatch(changes, outcomes, numbers)
		})
	})
}

// routeBatch is route for some outcomes of the changes in one batch.
func (u *upserter) routeBatch(changes, outcomes arrow.Record, numbers []extsort.Rank) error {
	var inserting, replacing []int32
	var places []extsort.Rank
	first, positions := u.numbersOf(changes)[0], column.Values[int64](outcomes.Column(1))
	for i, file := range column.Values[int32](outcomes.Column(0)) {
		row := int32(int64(numbers[i].Minor) - first)
		if file == noFile {
			inserting = append(inserting, row)
			continue
		}
		replacing = append(replacing, row)
		places = append(places, extsort.Rank{Major: uint32(file), Minor: uint64(positions[i])})
	}
	if err := u.insert(changes, inserting); err != nil {
		return err
	}
	return u.replacing.add(changes, replacing, places)
}

// insert adds some rows of a batch of changes to the table.
func (u *upserter) insert(changes arrow.Record, rows []int32) error {
	if len(rows) == 0 {
		return nil
	}
	picked, err := column.PickRows(u.schema, changes, rows)
	if err != nil {
		return err
	}
	defer picked.Release()
	if err := u.checkComplete(picked); err != nil {
		return err
	}
	given := array.NewRecord(u.givenSchema, picked.Columns()[:len(u.given)], picked.NumRows())
	defer given.Release()
	return u.renumber(u.edit.Insert(given), picked)
}

// renumber makes an error in a batch of changes count among all the rows of the write.
func (u *upserter) renumber(err error, changes arrow.Record) error {
	if refused, ok := errors.AsType[*ValueError](err); ok {
		refused.Row = u.numbersOf(changes)[refused.Row]
	}
	return err
}
