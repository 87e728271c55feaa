package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/spill"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/sql/internal/plan"
	"github.com/skeplake/skep/table"
)

// foundRows takes the rows of a change's Find. It deletes at once, and keeps the others for their steps.
type foundRows struct {
	*rowChange
	edit  *table.RowEdit
	steps []stepRows
	// matches has a row without columns for each pair that a MERGE has joined, by the id of the target's row.
	matches *extsort.Queue
}

// stepRows are the carried columns of the rows that wait for one step.
type stepRows struct {
	schema *arrow.Schema
	count  int
	// Those of an update are sorted by id, to meet the stored rows in one reading of their files.
	updates *extsort.Queue
	files   map[int64]bool
	inserts *spill.Buffer
}

var noColumns = arrow.NewSchema(nil, nil)

func newFoundRows(ctx context.Context, c *rowChange, edit *table.RowEdit) *foundRows {
	f := &foundRows{rowChange: c, edit: edit, steps: make([]stepRows, len(c.Steps))}
	for i, step := range c.Steps {
		var fields []arrow.Field
		for _, col := range step.Carried {
			fields = append(fields, c.Find.Schema().Field(col))
		}
		rows := &f.steps[i]
		switch rows.schema = arrow.NewSchema(fields, nil); step.Verb {
		case syntax.UpdateRows:
			rows.updates, rows.files = extsort.NewQueue(ctx, rows.schema), map[int64]bool{}
		case syntax.InsertRows:
			rows.inserts = spill.NewBuffer(ctx, rows.schema)
		}
		if c.Source != nil && step.Match == syntax.Matched && f.matches == nil {
			f.matches = extsort.NewQueue(ctx, noColumns)
		}
	}
	return f
}

func (f *foundRows) close() {
	for _, rows := range f.steps {
		if rows.updates != nil {
			rows.updates.Close()
		} else if rows.inserts != nil {
			rows.inserts.Close()
		}
	}
	if f.matches != nil {
		f.matches.Close()
	}
}

func (f *foundRows) has(step int) bool { return f.steps[step].count > 0 }

// add borrows a batch.
func (f *foundRows) add(rec arrow.Record) error {
	ids, byStep := column.Values[int64](rec.Column(plan.FoundRowID)), make([][]int32, len(f.Steps))
	var matches []extsort.Rank
	if f.Source == nil {
		byStep[0] = make([]int32, len(ids))
		for row := range ids {
			byStep[0][row] = int32(row)
		}
	} else {
		steps := rec.Column(plan.FoundStep).(*array.Int32)
		for row, id := range ids {
			if steps.IsNull(row) {
				continue
			}
			step := int(steps.Value(row))
			if step < len(byStep) {
				byStep[step] = append(byStep[step], int32(row))
			}
			if f.matches != nil && (step == len(byStep) || f.Steps[step].Match == syntax.Matched) {
				matches = append(matches, rankOf(id))
			}
		}
	}
	for step, rows := range byStep {
		if len(rows) == 0 {
			continue
		}
		if err := f.addToStep(step, rec, rows); err != nil {
			return err
		}
	}
	if matches == nil {
		return nil
	}
	return f.matches.Add(array.NewRecord(noColumns, nil, int64(len(matches))), matches)
}

func (f *foundRows) addToStep(i int, rec arrow.Record, rows []int32) error {
	step, waiting := f.Steps[i], &f.steps[i]
	waiting.count += len(rows)
	schema, columns := waiting.schema, step.Carried
	if step.Verb == syntax.DeleteRows {
		schema, columns = arrow.NewSchema([]arrow.Field{rowIDField}, nil), []int{plan.FoundRowID}
	}
	arrays := make([]arrow.Array, len(columns))
	for i, col := range columns {
		arrays[i] = rec.Column(col)
	}
	all := array.NewRecord(schema, arrays, rec.NumRows())
	defer all.Release()
	picked, err := column.PickRows(schema, all, rows)
	if err != nil {
		return err
	}
	defer picked.Release()
	switch step.Verb {
	case syntax.DeleteRows:
		return f.target.withPlaces(picked, f.edit.Delete)
	case syntax.InsertRows:
		return waiting.inserts.Append(picked)
	}
	ids, ranks := column.Values[int64](rec.Column(plan.FoundRowID)), make([]extsort.Rank, len(rows))
	for i, row := range rows {
		if ranks[i] = rankOf(ids[row]); i == 0 || ids[row]>>positionBits != ids[rows[i-1]]>>positionBits {
			waiting.files[ids[row]>>positionBits] = true
		}
	}
	return waiting.updates.Add(picked, ranks)
}

// checkMatchedOnce refuses two rows of the source for one of the target, whichever clauses accept them.
func (f *foundRows) checkMatchedOnce(ctx context.Context) error {
	if f.matches == nil {
		return nil
	}
	defer f.matches.Close()
	end := rankOf(math.MaxInt64)
	last := end
	return f.matches.Each(end, func(_ arrow.Record, ranks []extsort.Rank) error {
		for _, rank := range ranks {
			if rank == last {
				return f.target.matchedTwice(ctx, idOf(rank), f.Source.Matched, f.stmt.Source.Position())
			}
			last = rank
		}
		return nil
	})
}

// open gives the rows of a step as its plan reads them.
func (f *foundRows) open(ctx context.Context, i int) (array.RecordReader, error) {
	waiting := f.steps[i]
	if waiting.inserts != nil {
		return waiting.inserts.Drain(), nil
	}
	stored, err := f.target.scanFiles(ctx, f.Steps[i].Stored[1:], waiting.files)
	if err != nil {
		return nil, err
	}
	schema := arrow.NewSchema(append(stored.Schema().Fields(), waiting.schema.Fields()...), nil)
	return column.NewReader(schema, func() (arrow.Record, error) { return nextUpdates(schema, stored, waiting.updates) }, func() {
		stored.Release()
		waiting.updates.Close()
	}), nil
}

// nextUpdates puts the next of some queued rows beside the stored ones that have their ids.
func nextUpdates(schema *arrow.Schema, stored array.RecordReader, updates *extsort.Queue) (arrow.Record, error) {
	for {
		if rec := stored.Record(); rec != nil && rec.NumRows() > 0 {
			ids := column.Values[int64](rec.Column(0))
			carried, ranks, err := updates.Next(rankOf(ids[len(ids)-1]))
			if err == nil {
				rows, row := make([]int32, len(ranks)), 0
				for i, rank := range ranks {
					for ids[row] < idOf(rank) {
						row++
					}
					rows[i] = int32(row)
				}
				old, err := column.PickRows(stored.Schema(), rec, rows)
				if err != nil {
					return nil, err
				}
				defer old.Release()
				return array.NewRecord(schema, slices.Concat(old.Columns(), carried.Columns()), old.NumRows()), nil
			}
			if !errors.Is(err, io.EOF) {
				return nil, err
			}
		}
		if !stored.Next() {
			return nil, cmp.Or(stored.Err(), io.EOF)
		}
	}
}
