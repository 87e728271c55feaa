package column

import (
	"errors"
	"math"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// ErrTooLarge reports more text or list elements in one array than its 32-bit offsets can address.
var ErrTooLarge = errors.New("a column holds more than 2 GiB of text or elements in one batch")

// Reinterpret views a slice of pointer-free values as another such type.
func Reinterpret[To, From any](s []From) []To {
	size := uintptr(len(s)) * unsafe.Sizeof(*new(From))
	if size < unsafe.Sizeof(*new(To)) { // the pointer would lead past the memory
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), size/unsafe.Sizeof(*new(To)))
}

// Values views a fixed-width array as values of type T, which must have its
// width. The slots of NULLs hold anything.
func Values[T any](arr arrow.Array) []T {
	if arr.Len() == 0 {
		return nil
	}
	data := arr.Data()
	return Reinterpret[T](data.Buffers()[1].Bytes())[data.Offset():][:data.Len()]
}

// Strings views a string or binary array: value i is Data[Offsets[i]:Offsets[i+1]].
// The first offset of a slice need not be zero.
type Strings struct {
	Offsets []int32
	Data    []byte
}

// StringsOf views a string or binary array.
func StringsOf(arr arrow.Array) Strings {
	if arr.Len() == 0 {
		return Strings{Offsets: []int32{0}}
	}
	data := arr.Data()
	s := Strings{Offsets: Reinterpret[int32](data.Buffers()[1].Bytes())[data.Offset():][:data.Len()+1]}
	if values := data.Buffers()[2]; values != nil {
		s.Data = values.Bytes()
	}
	return s
}

// At returns value i without copying it.
func (s Strings) At(i int) []byte { return s.Data[s.Offsets[i]:s.Offsets[i+1]] }

// FromZero returns offsets that start at 0: the same ones if they do, or else a shifted copy.
func FromZero(offsets []int32) []int32 {
	first := offsets[0]
	if first == 0 {
		return offsets
	}
	shifted := make([]int32, len(offsets))
	for i, offset := range offsets {
		shifted[i] = offset - first
	}
	return shifted
}

// Validity returns a fresh bitmap of the non-NULL rows of arr, starting at bit
// 0, or nil if it has no NULL.
func Validity(arr arrow.Array) []byte {
	if arr.NullN() == 0 {
		return nil
	}
	valid := NewBitmap(arr.Len())
	if source := arr.NullBitmapBytes(); len(source) > 0 {
		bitutil.CopyBitmap(source, arr.Data().Offset(), arr.Len(), valid, 0)
	}
	return valid
}

// NewBitmap returns n cleared bits.
func NewBitmap(n int) []byte { return make([]byte, (n+7)/8) }

// FromValues wraps values, and a validity bitmap or nil, as a fixed-width array without copying.
func FromValues[T any](dt arrow.DataType, values []T, valid []byte) arrow.Array {
	return fromBuffers(dt, len(values), valid, Reinterpret[byte](values))
}

// FromBits wraps a bitmap of n values as a boolean array.
func FromBits(n int, values, valid []byte) arrow.Array {
	return fromBuffers(arrow.FixedWidthTypes.Boolean, n, valid, values)
}

// FromStrings wraps s as a string or binary array.
func FromStrings(dt arrow.DataType, s Strings, valid []byte) (arrow.Array, error) {
	if len(s.Data) > math.MaxInt32 {
		return nil, ErrTooLarge
	}
	return fromBuffers(dt, len(s.Offsets)-1, valid, Reinterpret[byte](s.Offsets), s.Data), nil
}

func fromBuffers(dt arrow.DataType, n int, valid []byte, values ...[]byte) arrow.Array {
	return array.MakeFromData(newData(dt, n, valid, values, nil))
}

func newData(dt arrow.DataType, n int, valid []byte, values [][]byte, children []arrow.ArrayData) *array.Data {
	buffers, nulls := make([]*memory.Buffer, 1, 3), 0
	if valid != nil {
		buffers[0], nulls = memory.NewBufferBytes(valid), n-bitutil.CountSetBits(valid, 0, n)
	}
	for _, bytes := range values {
		buffers = append(buffers, memory.NewBufferBytes(bytes))
	}
	return array.NewData(dt, n, buffers, children, nulls, 0)
}

// Nulls returns n NULLs of a canonical type.
func Nulls(dt arrow.DataType, n int) arrow.Array {
	switch dt.ID() {
	case arrow.NULL:
		return array.NewNull(n)
	case arrow.BOOL:
		return FromBits(n, NewBitmap(n), NewBitmap(n))
	case arrow.STRING, arrow.BINARY:
		return fromBuffers(dt, n, NewBitmap(n), Reinterpret[byte](make([]int32, n+1)), nil)
	case arrow.LIST, arrow.MAP, arrow.STRUCT:
		nulls := Nested{Len: n, Valid: NewBitmap(n)}
		if dt.ID() != arrow.STRUCT {
			nulls.Offsets = make([]int32, n+1)
		}
		for _, field := range ChildFields(dt) {
			nulls.Children = append(nulls.Children, Nulls(field.Type, nulls.Slots()))
		}
		arr, _ := nulls.Pack(dt) // it has no key to refuse
		return arr
	default:
		return fromBuffers(dt, n, NewBitmap(n), make([]byte, n*Width(dt)))
	}
}

// IsNull is arr.IsNull, which is wrong for arrays of the null type.
func IsNull(arr arrow.Array, i int) bool { return arr.IsNull(i) || arr.DataType().ID() == arrow.NULL }

// FirstNull returns the first NULL row of an array that has one.
func FirstNull(arr arrow.Array) (row int) {
	for !IsNull(arr, row) {
		row++
	}
	return row
}

// Width is the size in bytes of one value of a canonical type, or 0 for
// booleans, strings, nested types and the null type.
func Width(dt arrow.DataType) int {
	if fixed, ok := dt.(arrow.FixedWidthDataType); ok {
		return fixed.BitWidth() / 8
	}
	return 0
}
