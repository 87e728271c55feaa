package dataset

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/jsonrows"
)

// A struct takes room for all its fields, so a few bytes of sparse objects can make a large batch.
// These bound the fields of all the structs in one.
const (
	usualFields = 2 << 20
	mostFields  = 64 << 20 // for a single row
)

// errTooManyRows asks for the same rows in smaller batches.
var errTooManyRows = errors.New("the rows are too many for one batch")

// assembler makes the columns of one batch of text.
type assembler struct {
	*filler
	fields int // of its structs so far
}

// column converts a column of a file, which may be flat.
func (a *assembler) column(f *feed, g *cells.Grid, col int, dt arrow.DataType) (arrow.Array, error) {
	if f.holdsJSONText() {
		values, err := jsonrows.FromText(g, col, func(fault *cells.Error) error { return fault })
		if err != nil {
			return nil, err
		}
		defer values.Release()
		g, col = values, 0
	}
	arr, err := a.assemble(f, g, col, dt)
	if err != nil || !f.output.hasRequiredParts {
		return arr, err
	}
	if _, err := conform.Values(arr, f.output.Type, cast.Exact); err != nil {
		arr.Release()
		return nil, g.Locate(col, err)
	}
	return arr, nil
}

// hasRequiredParts reports a field below a type that is NOT NULL, other than the key of a map.
func hasRequiredParts(t types.Type) bool {
	parts := t.Fields
	if t.Kind == types.Map {
		parts = parts[1:]
	}
	return slices.ContainsFunc(parts, func(part types.Field) bool { return !part.MayBeNull() || hasRequiredParts(part.Type) })
}

func (a *assembler) assemble(f *feed, g *cells.Grid, col int, dt arrow.DataType) (arrow.Array, error) {
	o := f.output
	if !o.Type.IsNested() {
		return a.parse(f, g, col)
	}
	if o.Type.Kind == types.Struct {
		a.fields += g.Rows * len(o.parts.outputs)
	}
	switch {
	case a.fields > usualFields && a.rows > 1:
		return nil, errTooManyRows
	case a.fields > mostFields:
		err := fmt.Errorf("the row's structs would take more than 1 GiB; --type %s=string keeps them as JSON text", o.path())
		return nil, &cells.Error{Place: g.Place(0, col), Err: err}
	}
	return jsonrows.Assembly{
		Type: dt,
		Member: func(key string) (int, bool, error) {
			if part := f.byKey[key]; part != nil {
				return part.output.index, true, nil
			}
			return 0, false, ErrRevise
		},
		Part: func(field int, values *cells.Grid) (arrow.Array, error) {
			if o.awaitsKeys && values.Rows > 0 {
				return nil, ErrRevise
			}
			if o.Type.Kind != types.Map || field > 0 {
				a.file.clearNulls(values)
			}
			return a.assemble(f.byField[field], values, 0, childType(dt, field))
		},
		Nulls:  a.nullsOf,
		Refuse: f.explainShape,
	}.Assemble(g, col)
}

func childType(dt arrow.DataType, field int) arrow.DataType {
	if members, ok := dt.(*arrow.StructType); ok {
		return members.Field(field).Type
	}
	return column.ChildFields(dt)[field].Type
}

// explainShape returns the error for a value that does not suit a nested output, or asks for a new plan.
func (f *feed) explainShape(fault *cells.Error) error {
	isShape := errors.Is(fault, jsonrows.ErrShape)
	if !f.file.surveyed && (isShape && f.output.isInferred() || errors.Is(fault, jsonrows.ErrSameField)) {
		return ErrRevise
	}
	if isShape && f.output.before != nil {
		fault.Err = fmt.Errorf("%w; --widen with --type %s=string makes it JSON text", fault.Err, f.output.path())
	}
	return fault
}

// fitNested converts a nested column of Parquet or Arrow, part by part unless it is right as it is.
// The result is arr itself or needs no Release.
func (c *converter) fitNested(f *feed, arr arrow.Array, dt arrow.DataType) (arrow.Array, error) {
	o := f.output
	if o.Type.IsNested() && f.isInOrder() && arrow.TypeEqual(arr.DataType(), dt) {
		if fitted, err := conform.Values(arr, o.Type, cast.Exact); err == nil {
			return fitted, nil
		}
	}
	arr, err := column.Normalize(arr)
	if err != nil {
		return nil, err
	}
	if !o.Type.IsNested() {
		if arr, err = column.JSONText(arr); err != nil {
			return nil, err
		}
		return conform.Values(arr, o.Type, cast.Exact)
	}
	parts := column.Unpack(arr)
	children := make([]arrow.Array, len(o.parts.outputs))
	for i, part := range f.parts {
		field := part.output.index
		if children[field], err = c.fitStored(part, parts.Children[i], childType(dt, field)); err != nil {
			return nil, parts.Locate(err, part.output.Name)
		}
	}
	for field := range children {
		if children[field] == nil {
			children[field] = column.Nulls(childType(dt, field), parts.Len)
		}
	}
	if arr, err = parts.Replace(dt, children); err != nil || o.Type.Kind != types.Map && !o.hasRequiredParts {
		return arr, err
	}
	return conform.Values(arr, o.Type, cast.Exact) // for repeated keys, and NULLs where there may be none
}

// isInOrder reports whether each part of a feed, at any depth, goes to the field in its own position.
func (f *feed) isInOrder() bool {
	for i, part := range f.parts {
		if part.output.index != i || !part.isInOrder() {
			return false
		}
	}
	return true
}

// readAs returns the type of a feed's output, with the parts that the file has and under its names.
func (f *feed) readAs() types.Type {
	t := f.output.Type
	if len(f.parts) == 0 {
		return t
	}
	t.Fields = make([]types.Field, len(f.parts))
	for i, part := range f.parts {
		t.Fields[i] = types.Field{Name: part.header, Type: part.readAs(), Nullable: true}
	}
	return t
}
