package table

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/types"
)

// This file has the changes of type that no cast makes. A nested value becomes JSON text, and
// a field that waits for its type takes a nested one, since it holds only NULLs or empty objects.

// checkChange refuses a type that a field cannot be given, whatever its values.
func checkChange(from types.Field, to types.Type) error {
	switch {
	case from.IsWaiting(), from.Type.IsNested() && to.IsText():
		return nil
	case !from.Type.IsNested() || from.Type.Kind != to.Kind:
		return cast.Check(from.Type, to, cast.Exact)
	}
	for at, part := range from.Parts() {
		err := errors.New("the new type lacks it")
		if i := indexOfField(to.Fields, part.Name, at); i >= 0 {
			err = checkChange(part, to.Fields[i].Type)
		}
		if err != nil {
			return column.InField(err, part.Name)
		}
	}
	return nil
}

// indexOfField tries a likely position first, so that matching two lists in one order takes linear time.
func indexOfField(fields []types.Field, name string, likely int) int {
	if likely < len(fields) && fields[likely].Name == name {
		return likely
	}
	return slices.IndexFunc(fields, func(f types.Field) bool { return strings.EqualFold(f.Name, name) })
}

// reshaped borrows rows that the table has, and converts the columns that no cast takes to the layout's types.
func (l *layout) reshaped(ctx context.Context, rows array.RecordReader) array.RecordReader {
	rows.Retain()
	fields, targets := rows.Schema().Fields(), map[int]types.Field{}
	for i, field := range fields {
		if at, ok := l.lookUp(field.Name); ok && !cast.CanLossless(column.TypeOf(field), l.columns[at].Type) {
			fields[i], targets[i] = column.ArrowField(l.columns[at]), l.columns[at]
		}
	}
	if len(targets) == 0 {
		return rows
	}
	schema := arrow.NewSchema(fields, nil)
	return column.Map(ctx, rows, schema, func(rec arrow.Record) (_ arrow.Record, err error) {
		arrays := slices.Clone(rec.Columns())
		for i, to := range targets {
			if arrays[i], err = reshape(arrays[i], to.Type); err == nil {
				arrays[i], err = conform.Values(arrays[i], to.Type, cast.Exact)
			}
			if err != nil {
				return nil, conform.Locate(err, to.Name, 0)
			}
		}
		return array.NewRecord(schema, arrays, rec.NumRows()), nil
	})
}

func reshape(arr arrow.Array, to types.Type) (_ arrow.Array, err error) {
	from, dt := column.TypeOfArray(arr), column.ArrowType(to)
	switch {
	case arr.NullN() == arr.Len():
		return column.Nulls(dt, arr.Len()), nil
	case !from.IsNested():
		return conform.Values(arr, to, cast.Exact)
	case to.IsText():
		return column.JSONText(arr)
	}
	parts := column.Unpack(arr)
	if from.Kind == types.Map && to.Kind == types.Struct && parts.Slots() == 0 {
		parts.Offsets, parts.Children, from = nil, nil, types.StructOf()
	} else if from.Kind != to.Kind {
		return conform.Values(arr, to, cast.Exact)
	}
	children := make([]arrow.Array, len(to.Fields))
	for i, field := range to.Fields {
		source := indexOfField(from.Fields, field.Name, i)
		if source < 0 {
			children[i] = column.Nulls(column.ArrowType(field.Type), parts.Len)
		} else if children[i], err = reshape(parts.Children[source], field.Type); err != nil {
			return nil, parts.Locate(err, field.Name)
		}
	}
	return parts.Replace(dt, children)
}
