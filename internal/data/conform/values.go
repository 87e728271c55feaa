package conform

import (
	"errors"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// Values returns any array as a canonical one whose values a column of the type can hold.
// The result is arr itself or needs no Release. A value that is refused is a [*column.RowError].
func Values(arr arrow.Array, to types.Type, policy cast.Policy) (arrow.Array, error) {
	arr, err := column.Normalize(arr)
	if err != nil {
		return nil, err
	}
	from := column.TypeOfArray(arr)
	if arr, err = cast.To(arr, to, policy); err != nil {
		return nil, err
	}
	if to.IsNested() {
		// Hidden values are rarely at fault, and setting them apart takes time.
		if checkParts(arr, to, column.Peek) != nil {
			if err := checkParts(arr, to, column.Unpack); err != nil {
				return nil, err
			}
		}
		return arr, nil
	}
	// What a cast computes is valid. What it only passes on may not be.
	if from.Equal(to) || from.IsText() && to.IsText() {
		if err := column.Validate(arr); err != nil {
			return nil, err
		}
	}
	return arr, nil
}

// checkParts refuses, at any depth, an invalid value, a repeated map key and a NULL in a field that is NOT NULL.
func checkParts(arr arrow.Array, t types.Type, unpack func(arrow.Array) column.Nested) error {
	if !t.IsNested() {
		return column.Validate(arr)
	}
	parts := unpack(arr)
	for i, field := range t.Fields {
		err := checkParts(parts.Children[i], field.Type, unpack)
		if err == nil && !field.MayBeNull() {
			err = checkRequired(parts, parts.Children[i])
		}
		if err != nil {
			return parts.Locate(err, field.Name)
		}
	}
	if t.Kind == types.Map {
		return cast.CheckKeys(parts)
	}
	return nil
}

// checkRequired refuses a NULL in a child, unless it is the member of a struct that is NULL itself.
func checkRequired(parts column.Nested, child arrow.Array) error {
	if child.NullN() == 0 {
		return nil
	}
	for slot := range child.Len() {
		if column.IsNull(child, slot) && (parts.Offsets != nil || parts.IsValid(slot)) {
			return &column.RowError{Row: slot, Err: errors.New("it is NULL, and the field is NOT NULL")}
		}
	}
	return nil
}

// Fit is [Values] with the column's own rules, NOT NULL among them.
func (col Column) Fit(arr arrow.Array, policy cast.Policy) (_ arrow.Array, err error) {
	if col.IsKey && col.Type.IsText() && arr.DataType().ID() == arrow.BOOL {
		// Hive names such partitions true and false, though its CAST gives capitals.
		if arr, err = cast.Lossless(arr, types.Of(types.String)); err != nil {
			return nil, err
		}
	}
	if arr, err = Values(arr, col.Type, policy); err != nil {
		return nil, err
	}
	return arr, col.CheckNulls(arr)
}

// CheckNulls returns a [*column.RowError] for the first NULL of a NOT NULL column.
func (col Column) CheckNulls(arr arrow.Array) error {
	emptyIsNull := col.IsKey && col.Type.IsText()
	if col.Nullable || arr.NullN() == 0 && !emptyIsNull {
		return nil
	}
	for row := range arr.Len() {
		if column.IsNull(arr, row) {
			return &column.RowError{Row: row, Err: errors.New("it is NULL, and the column is NOT NULL")}
		}
		if emptyIsNull && arr.(*array.String).ValueLen(row) == 0 {
			return &column.RowError{Row: row, Err: errors.New("an empty key is stored as NULL, and the column is NOT NULL")}
		}
	}
	return nil
}
