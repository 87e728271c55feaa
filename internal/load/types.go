package load

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/table"
)

// keepFilledStrings plans again if a column that waits for its type is about to get one, though
// INSERT or another engine has put text into it meanwhile. Such a column stays a string.
func (l *loader) keepFilledStrings(ctx context.Context, target dataset.Target) error {
	filled := map[string]bool{}
	for _, col := range l.plan.Changed() {
		i := slices.IndexFunc(target.Fields, func(f types.Field) bool { return f.Name == col.Name })
		if target.Fields[i].Guess != types.Waiting || col.Type.IsText() {
			continue
		}
		hasValues, err := l.hasValues(ctx, col.Name)
		if err != nil {
			return err
		}
		if hasValues {
			filled[col.Name] = true
		}
	}
	if len(filled) == 0 {
		return nil
	}
	target.Fields = stopWaiting(target.Fields, func(name string) bool { return filled[name] })
	return l.replan(ctx, target)
}

func (l *loader) hasValues(ctx context.Context, name string) (bool, error) {
	rows, err := l.snapshot.Scan(ctx, table.ScanOptions{Columns: []string{}, Where: table.Not(table.IsNull(name))})
	if err != nil {
		return false, err
	}
	defer rows.Release()
	for rows.Next() {
		if rows.Record().NumRows() > 0 {
			return true, nil
		}
	}
	return false, rows.Err()
}

// stopWaiting returns the columns with those that pick accepts taken for the strings that they are stored as.
func stopWaiting(columns []types.Field, pick func(name string) bool) []types.Field {
	columns = slices.Clone(columns)
	for i, col := range columns {
		if col.Guess == types.Waiting && pick(col.Name) {
			columns[i].Guess = ""
		}
	}
	return columns
}

// changeTypes gives the table's columns the types that the plan has for them.
func (l *loader) changeTypes(ctx context.Context, tx *table.Tx) error {
	err := tx.ChangeTypes(ctx, column.ArrowFields(l.plan.Changed())...)
	if _, ok := errors.AsType[*scalar.Refusal](err); ok {
		return fmt.Errorf("%w; with --widen, --type COLUMN=TYPE chooses another type", err)
	}
	return err
}
