package column

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/types"
)

// Nested is an array of lists, maps or structs, taken apart.
type Nested struct {
	Len int
	// Valid is a bitmap of the rows that are not NULL, or nil if none is.
	Valid []byte
	// Offsets bounds each list or map among the slots of the children. A struct has none: row i is slot i.
	Offsets []int32
	// Children has an array for each field of the type: the elements, the keys and the values, or the members.
	Children []arrow.Array

	whole arrow.Array // what was unpacked
}

// Unpack takes a canonical nested array apart. Nothing is left hidden: the offsets start at 0, every slot is in
// a row, a NULL list is empty, and the members of a NULL struct are NULL. The result shares memory with arr
// and does not retain it, so [Clone] a child that is to outlive arr.
func Unpack(arr arrow.Array) Nested {
	// Neither call can fail, since a canonical array has no more to copy than it holds.
	n, slots, _ := split(arr)
	if slots != nil {
		for i, child := range n.Children {
			n.Children[i], _ = Take(child, slots)
		}
	}
	return n
}

// Peek is [Unpack] for a quick look: the children keep whatever is hidden below a NULL, and nothing is copied for it.
func Peek(arr arrow.Array) Nested {
	n := Nested{Len: arr.Len(), Valid: Validity(arr), Children: RawChildren(arr), whole: arr}
	if arr.DataType().ID() != arrow.STRUCT {
		offsets := RawOffsets(arr)
		n.Offsets = FromZero(offsets)
		n.narrow(int(offsets[0]), int(offsets[n.Len]))
	}
	return n
}

// narrow leaves the children a range of their slots.
func (n Nested) narrow(from, to int) {
	for i, child := range n.Children {
		if from > 0 || to < child.Len() {
			n.Children[i] = array.MakeFromData(borrow(child.Data(), from, to, nil))
		}
	}
}

// Slots is the length of the children.
func (n Nested) Slots() int {
	if n.Offsets == nil {
		return n.Len
	}
	return int(n.Offsets[n.Len])
}

// IsValid reports whether a row is not NULL.
func (n Nested) IsValid(row int) bool { return n.Valid == nil || bitutil.BitIsSet(n.Valid, row) }

// Pack makes the array of a canonical type. It copies nothing, and retains the children.
// The only error is a [*RowError] for a NULL map key. It does not look for repeated keys.
func (n Nested) Pack(dt arrow.DataType) (arrow.Array, error) {
	children := make([]arrow.ArrayData, len(n.Children))
	for i, child := range n.Children {
		children[i] = child.Data()
	}
	if mapType, isMap := dt.(*arrow.MapType); isMap {
		keys := n.Children[0]
		if keys.NullN() > 0 {
			return nil, rowErrorf(n.RowOf(FirstNull(keys)), "a map has a NULL key")
		}
		entries := array.NewData(mapType.Elem(), keys.Len(), []*memory.Buffer{nil}, children, 0, 0)
		defer entries.Release()
		children = []arrow.ArrayData{entries}
	}
	var values [][]byte
	if dt.ID() != arrow.STRUCT {
		values = append(values, Reinterpret[byte](n.Offsets))
	}
	data := newData(dt, n.Len, n.Valid, values, children)
	defer data.Release()
	return array.MakeFromData(data), nil
}

// Replace returns the unpacked array with another type and other children, for the same slots.
// The result is that array itself, if nothing differs, or else has a copy of all that it takes from it.
func (n Nested) Replace(dt arrow.DataType, children []arrow.Array) (arrow.Array, error) {
	if slices.Equal(children, n.Children) && arrow.TypeEqual(dt, n.whole.DataType()) {
		return n.whole, nil
	}
	return n.copyWith(children).Pack(dt)
}

func (n Nested) copyWith(children []arrow.Array) Nested {
	isShared := make(map[arrow.Array]bool, len(n.Children))
	for _, child := range n.Children {
		isShared[child] = true
	}
	n.Offsets, n.Children = slices.Clone(n.Offsets), slices.Clone(children)
	for i, child := range children {
		if isShared[child] {
			n.Children[i] = Clone(child)
		}
	}
	return n
}

// Clone copies a canonical array.
func Clone(arr arrow.Array) arrow.Array {
	// Neither call can fail on what one array already holds.
	switch dt := arr.DataType(); {
	case arr.Len() == 0 || dt.ID() == arrow.NULL:
		return Nulls(dt, arr.Len())
	case IsNested(dt):
		n := Unpack(arr)
		arr, _ = n.copyWith(n.Children).Pack(dt)
	default:
		arr, _ = array.Concatenate([]arrow.Array{arr}, memory.NewGoAllocator())
	}
	return arr
}

// RowOf returns the row that has a slot of the children.
func (n Nested) RowOf(slot int) int {
	if n.Offsets == nil {
		return slot
	}
	return sort.Search(n.Len, func(row int) bool { return int(n.Offsets[row+1]) > slot })
}

// Locate turns the error of the child with that name into the error of the nested array.
func (n Nested) Locate(err error, name string) error {
	if rowErr, ok := errors.AsType[*RowError](err); ok {
		return &RowError{Row: n.RowOf(rowErr.Row), Err: InField(rowErr.Err, name)}
	}
	return InField(err, name)
}

// FieldError is a fault in a part of a nested value or type.
type FieldError struct {
	// Path leads from the column down to the part, as in element.price.
	Path string
	Err  error
}

func (e *FieldError) Error() string { return fmt.Sprintf("field %s: %v", e.Path, e.Err) }
func (e *FieldError) Unwrap() error { return e.Err }

// InField returns the [*FieldError] for a fault in, or below, the part with that name.
func InField(err error, name string) error {
	if below, ok := err.(*FieldError); ok { //nolint:errorlint // What wraps one has words of its own, which must stay.
		return &FieldError{Path: name + "." + below.Path, Err: below.Err}
	}
	return &FieldError{Path: name, Err: err}
}

// IsNested reports a list of any form, a map or a struct.
func IsNested(dt arrow.DataType) bool {
	_, isList := dt.(arrow.ListLikeType)
	return isList || dt.ID() == arrow.STRUCT
}

// ChildFields returns a field for each of the [Nested.Children] of a type, under skep's name for it.
func ChildFields(dt arrow.DataType) []arrow.Field {
	switch dt := dt.(type) {
	case *arrow.MapType:
		key, value := dt.KeyField(), dt.ItemField()
		key.Name, value.Name = types.KeyName, types.ValueName
		key.Nullable = false
		return []arrow.Field{key, value}
	case arrow.ListLikeType:
		element := dt.ElemField()
		element.Name = types.ElementName
		return []arrow.Field{element}
	case *arrow.StructType:
		return dt.Fields()
	}
	return nil
}

// RawChildren returns the children of a nested array as they are, with the slots that no row has.
func RawChildren(arr arrow.Array) []arrow.Array {
	switch arr := arr.(type) {
	case *array.Map:
		return RawChildren(arr.ListValues())
	case array.ListLike:
		return []arrow.Array{arr.ListValues()}
	case *array.Struct:
		children := make([]arrow.Array, arr.NumField())
		for i := range children {
			children[i] = arr.Field(i)
		}
		return children
	}
	return nil
}

// RawOffsets returns the bounds of the rows of a canonical list or map array among its [RawChildren].
func RawOffsets(arr arrow.Array) []int32 {
	if arr.Len() == 0 { // an empty array need not have offsets
		return []int32{0}
	}
	data := arr.Data()
	return Reinterpret[int32](data.Buffers()[1].Bytes())[data.Offset():][:data.Len()+1]
}
