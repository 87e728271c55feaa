package table

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/types"
)

// This file has the changes of type that no cast makes. A nested value becomes JSON text, a struct becomes a map,
// and a field that waits for its type takes a nested one, since it holds only NULLs or empty objects.

// checkChange refuses a type that a field cannot be given, whatever its values.
func checkChange(from types.Field, to types.Type) error {
	switch {
	case from.IsWaiting(), from.Type.IsNested() && to.IsText():
		return nil
	case becomesMap(from.Type, to):
		for _, member := range from.Type.Fields {
			if err := checkChange(member, to.Fields[1].Type); err != nil {
				return column.InField(err, member.Name)
			}
		}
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

func becomesMap(from, to types.Type) bool {
	return from.Kind == types.Struct && to.Kind == types.Map && to.Fields[0].Type.Kind == types.String
}

// indexOfField tries a likely position first, so that matching two lists in one order takes linear time.
func indexOfField(fields []types.Field, name string, likely int) int {
	if likely < len(fields) && fields[likely].Name == name {
		return likely
	}
	return types.Index(fields, name)
}

// reshaped borrows rows of an older layout, and converts the columns that no cast takes to this one's types.
func (l *layout) reshaped(ctx context.Context, rows array.RecordReader, old *layout) array.RecordReader {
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
			at, _ := old.lookUp(to.Name)
			if arrays[i], err = reshape(arrays[i], old.columns[at].Type, to.Type); err == nil {
				arrays[i], err = conform.Values(arrays[i], to.Type, cast.Exact)
			}
			if err != nil {
				return nil, conform.Locate(err, to.Name, 0)
			}
		}
		return array.NewRecord(schema, arrays, rec.NumRows()), nil
	})
}

func reshape(arr arrow.Array, from, to types.Type) (_ arrow.Array, err error) {
	dt := column.ArrowType(to)
	switch {
	case arr.NullN() == arr.Len():
		return column.Nulls(dt, arr.Len()), nil
	case !from.IsNested():
		return conform.Values(arr, to, cast.Exact)
	case to.IsText():
		if arr, err = withSourceNames(arr, from); err != nil {
			return nil, err
		}
		return column.JSONText(arr)
	case becomesMap(from, to):
		return mapOfMembers(column.Unpack(arr), from, to)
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
		} else if children[i], err = reshape(parts.Children[source], from.Fields[source].Type, field.Type); err != nil {
			return nil, parts.Locate(err, field.Name)
		}
	}
	return parts.Replace(dt, children)
}

// keyOf is the key that a field of a struct was loaded from. Text and maps use it, as the rows of later loads will.
func keyOf(member types.Field) string { return cmp.Or(member.SourceName, member.Name) }

// withSourceNames returns the same values with the fields of their structs named by keyOf.
func withSourceNames(arr arrow.Array, t types.Type) (_ arrow.Array, err error) {
	if !t.IsNested() {
		return arr, nil
	}
	parts, fields := column.Unpack(arr), slices.Clone(t.Fields)
	for i, field := range fields {
		if parts.Children[i], err = withSourceNames(parts.Children[i], field.Type); err != nil {
			return nil, err
		}
		fields[i].Name, fields[i].Type = keyOf(field), column.TypeOfArray(parts.Children[i])
	}
	return parts.Pack(column.ArrowType(types.Type{Kind: t.Kind, Fields: fields}))
}

// mapOfMembers makes a map of each struct, with an entry for each field that is not NULL.
func mapOfMembers(structs column.Nested, from, to types.Type) (_ arrow.Array, err error) {
	members := make([]arrow.Array, len(from.Fields))
	all := column.NewChunks(column.ArrowType(to.Fields[1].Type))
	for i, field := range from.Fields {
		if members[i], err = reshape(structs.Children[i], field.Type, to.Fields[1].Type); err != nil {
			return nil, structs.Locate(err, field.Name)
		}
		all.Add(members[i])
	}
	maps := column.Nested{Len: structs.Len, Valid: structs.Valid, Offsets: make([]int32, structs.Len+1)}
	keys := column.Strings{Offsets: []int32{0}}
	var places []column.Place
	for row := range structs.Len {
		for i, member := range members {
			if !column.IsNull(member, row) {
				keys.Data = append(keys.Data, keyOf(from.Fields[i])...)
				keys.Offsets = append(keys.Offsets, int32(len(keys.Data)))
				places = append(places, column.PlaceOf(i, row))
			}
		}
		maps.Offsets[row+1] = int32(len(places))
	}
	values, err := all.Gather(places)
	if err != nil {
		return nil, err
	}
	names, err := column.FromStrings(arrow.BinaryTypes.String, keys, nil)
	if err != nil {
		return nil, err
	}
	maps.Children = []arrow.Array{names, values}
	return maps.Pack(column.ArrowType(to))
}
