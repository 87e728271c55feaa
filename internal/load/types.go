package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/table"
)

// keepFilledStrings plans again if a column or a field that waits for its type is about to get one, though
// INSERT or another engine has put values into it meanwhile. It then keeps the type that it is stored as.
func (l *loader) keepFilledStrings(ctx context.Context, target dataset.Target) error {
	filled := map[string]bool{}
	for _, col := range l.plan.Changed() {
		i := slices.IndexFunc(target.Fields, func(f types.Field) bool { return f.Name == col.Name })
		for _, path := range newlyTyped(target.Fields[i], col.Type, nil) {
			hasValues, err := l.hasValues(ctx, path)
			if err != nil {
				return err
			}
			if hasValues {
				filled[pathText(path)] = true
			}
		}
	}
	if len(filled) == 0 {
		return nil
	}
	target.Fields = stopWaiting(target.Fields, "", func(path string) bool { return filled[path] })
	return l.replan(ctx, target)
}

// newlyTyped returns the fields along each path to a waiting one that is to have another type than text.
func newlyTyped(field types.Field, to types.Type, above []types.Field) (paths [][]types.Field) {
	path := append(slices.Clip(above), field)
	if field.IsWaiting() {
		if field.Type.IsText() && to.IsText() || to.Kind == types.Null {
			return nil
		}
		return [][]types.Field{path}
	}
	for i, part := range field.Parts() {
		if to.Kind == field.Type.Kind && i < len(to.Fields) && to.Fields[i].Name == part.Name {
			paths = append(paths, newlyTyped(part, to.Fields[i].Type, path)...)
		}
	}
	return paths
}

func pathText(path []types.Field) string {
	names := make([]string, len(path))
	for i, field := range path {
		names[i] = field.Name
	}
	return strings.Join(names, ".")
}

// hasValues reports whether the field at the end of a path has more than NULLs and empty maps.
func (l *loader) hasValues(ctx context.Context, path []types.Field) (bool, error) {
	opts := table.ScanOptions{Columns: []string{pathText(path)}}
	if len(path) == 1 && !path[0].Type.IsNested() {
		opts.Where = table.Not(table.IsNull(path[0].Name)) // which statistics mostly answer
	}
	rows, err := l.snapshot.Scan(ctx, opts)
	if err != nil {
		return false, err
	}
	defer rows.Release()
	for rows.Next() {
		values := rows.Record().Column(0)
		for range path[1:] { // the scan gives one field of each struct
			parts := column.Unpack(values).Children
			values = parts[len(parts)-1]
		}
		if column.IsNested(values.DataType()) {
			values = column.Unpack(values).Children[0] // the keys of maps
		}
		if values.NullN() < values.Len() {
			return true, nil
		}
	}
	return false, rows.Err()
}

// stopWaiting returns the fields with those whose paths pick accepts taken for the types that they are stored as.
func stopWaiting(fields []types.Field, prefix string, pick func(path string) bool) []types.Field {
	fields = slices.Clone(fields)
	for i, field := range fields {
		switch path := prefix + field.Name; {
		case field.IsWaiting() && pick(path):
			fields[i].Guess = ""
		case !field.IsWaiting() && field.Type.IsNested():
			fields[i] = field.WithParts(stopWaiting(field.Parts(), path+".", pick))
		}
	}
	return fields
}

// changeTypes gives the table's columns the types that the plan has for them.
func (l *loader) changeTypes(ctx context.Context, tx *table.Tx) error {
	err := tx.ChangeTypes(ctx, column.ArrowFields(l.plan.Changed())...)
	if _, ok := errors.AsType[*scalar.Refusal](err); ok {
		return fmt.Errorf("%w; with --widen, --type COLUMN=TYPE chooses another type", err)
	}
	return err
}
