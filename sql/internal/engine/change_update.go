package engine

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/sql/internal/exec"
	"github.com/skeplake/skep/sql/internal/plan"
	"github.com/skeplake/skep/table"
)

// update runs the step of an update. It tells the edit only of the rows that change and, if
// the table allows, only of the columns that do, since the others can then be copied unread.
func (c *rowChange) update(ctx context.Context, step *plan.Step, edit *table.RowEdit) error {
	rows, err := exec.Run(ctx, step.Plan)
	if err != nil {
		return err
	}
	fields := rows.Schema().Fields()
	width := len(fields) - len(step.Assigned)
	changed := map[int]bool{} // by index in a batch; once among them, a column stays, so that batches are alike
	return column.EachBatch(rows, func(rec arrow.Record) error {
		differs := make([]bool, rec.NumRows())
		for i, col := range step.Assigned {
			found, err := rowkey.MarkDiffering(differs, rec.Column(col), rec.Column(width+i))
			if err != nil {
				return err
			}
			changed[col] = changed[col] || found
		}
		var names []string
		for col := range width {
			if changed[col] {
				names = append(names, fields[col].Name)
			}
		}
		isWanted, tell := func(col int) bool { return col < width }, edit.Update
		if step.IsPartial || c.target.snapshot.CanSet(names...) {
			isWanted, tell = func(col int) bool { return col == plan.FoundRowID || changed[col] }, edit.Set
		}
		picked, err := pick(rec, differs, isWanted)
		if picked == nil || err != nil {
			return err
		}
		defer picked.Release()
		return c.target.withPlaces(picked, tell)
	})
}

// pick returns some rows and columns of a batch, or nil if that leaves no row.
func pick(rec arrow.Record, keepsRow []bool, keepsColumn func(int) bool) (arrow.Record, error) {
	var fields []arrow.Field
	var arrays []arrow.Array
	for col, arr := range rec.Columns() {
		if keepsColumn(col) {
			fields, arrays = append(fields, rec.Schema().Field(col)), append(arrays, arr)
		}
	}
	narrow := array.NewRecord(arrow.NewSchema(fields, nil), arrays, rec.NumRows())
	switch {
	case !slices.Contains(keepsRow, true):
		narrow.Release()
		return nil, nil
	case !slices.Contains(keepsRow, false):
		return narrow, nil
	}
	defer narrow.Release()
	return column.PickRows(narrow.Schema(), narrow, rowkey.Marked(keepsRow))
}
