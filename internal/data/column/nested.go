package column

import (
	"errors"
	"fmt"
	"math"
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

// split is [Unpack] for any form of nested array, except that it does not copy children. If slots is not nil,
// the offsets count its items, and those are the slots of the children.
func split(arr arrow.Array) (n Nested, slots []int32, err error) {
	n = Nested{Len: arr.Len(), Valid: Validity(arr), Children: RawChildren(arr), whole: arr}
	for i, child := range n.Children {
		n.Children[i] = storageOf(child)
	}
	list, isList := arr.(array.ListLike)
	if !isList {
		for i, child := range n.Children {
			n.Children[i] = mask(child, n.Valid)
		}
		return n, nil, nil
	}
	var from, to int64
	if id := arr.DataType().ID(); (id == arrow.LIST || id == arrow.MAP) && !n.hidesSlots(RawOffsets(arr)) {
		offsets := RawOffsets(arr)
		from, to = int64(offsets[0]), int64(offsets[n.Len])
		n.Offsets = FromZero(offsets)
	} else if from, to, slots, err = n.findSlots(list); err != nil {
		return n, nil, err
	}
	for i, child := range n.Children {
		if from > 0 || int(to) < child.Len() {
			n.Children[i] = array.MakeFromData(borrow(child.Data(), int(from), int(to), nil))
		}
	}
	return n, slots, nil
}

// hidesSlots reports whether some NULL list is not empty.
func (n Nested) hidesSlots(offsets []int32) bool {
	if n.Valid == nil {
		return false
	}
	for row := range n.Len {
		if !n.IsValid(row) && offsets[row] != offsets[row+1] {
			return true
		}
	}
	return false
}

// findSlots sets the offsets, and returns the range of slots that the lists have.
// Unless they have all of it in order, it also lists their slots, counted from the range's start.
func (n *Nested) findSlots(list array.ListLike) (from, to int64, slots []int32, err error) {
	n.Offsets = make([]int32, n.Len+1)
	var total int64
	inOrder := true
	for row := range n.Len {
		if start, end := list.ValueOffsets(row); start < end && n.IsValid(row) {
			if total == 0 {
				from, to = start, start
			}
			inOrder = inOrder && start == to
			from, to = min(from, start), max(to, end)
			total += end - start
		}
		n.Offsets[row+1] = int32(total)
	}
	if max(total, to-from) > math.MaxInt32 {
		return 0, 0, nil, ErrTooLarge
	}
	if inOrder {
		return from, to, nil, nil
	}
	slots = make([]int32, 0, total)
	for row := range n.Len {
		start, _ := list.ValueOffsets(row)
		for i := range n.Offsets[row+1] - n.Offsets[row] {
			slots = append(slots, int32(start-from)+i)
		}
	}
	return from, to, slots, nil
}

// mask returns a view of any array in which only the rows of a bitmap have values. A nil bitmap has all rows.
func mask(arr arrow.Array, keep []byte) arrow.Array {
	if keep == nil || arr.NullN() == arr.Len() {
		return arr
	}
	valid := slices.Clone(keep)
	for i, bits := range Validity(arr) {
		valid[i] &= bits
	}
	if bitutil.CountSetBits(valid, 0, arr.Len()) == arr.Len()-arr.NullN() {
		return arr
	}
	offset := arr.Data().Offset()
	shifted := NewBitmap(offset + arr.Len())
	bitutil.CopyBitmap(valid, 0, arr.Len(), shifted, offset)
	return array.MakeFromData(borrow(arr.Data(), 0, arr.Len(), shifted))
}

// borrow is a slice of data that does not retain its memory, with another validity bitmap if that is not nil.
func borrow(data arrow.ArrayData, from, to int, valid []byte) *array.Data {
	buffers := make([]*memory.Buffer, len(data.Buffers()))
	for i, buffer := range data.Buffers() {
		if buffer != nil {
			buffers[i] = memory.NewBufferBytes(buffer.Bytes())
		}
	}
	nulls := array.UnknownNullCount
	if valid != nil {
		buffers[0] = memory.NewBufferBytes(valid)
	} else if data.NullN() == 0 {
		nulls = 0
	}
	whole := func(data arrow.ArrayData) *array.Data { return borrow(data, 0, data.Len(), nil) }
	if dictionary, _ := data.Dictionary().(*array.Data); dictionary != nil {
		return array.NewDataWithDictionary(data.DataType(), to-from, buffers, nulls, data.Offset()+from, whole(dictionary))
	}
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		children[i] = whole(child)
	}
	return array.NewData(data.DataType(), to-from, buffers, children, nulls, data.Offset()+from)
}
