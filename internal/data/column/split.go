package column

import (
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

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
	n.narrow(int(from), int(to))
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
