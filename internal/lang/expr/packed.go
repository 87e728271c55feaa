package expr

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// Outside an expression an array is packed into one binary value, so that joins, sorts and
// the like carry it as they do any column. Each element is its length plus one, then its text.

// packedNull stands in place of the length of a NULL element.
const packedNull = 0

// PackedAs is the type to which elements are cast before they are packed.
func PackedAs(element types.Type) types.Type {
	if element.Equal(binaryType) {
		return binaryType
	}
	return stringType
}

// AppendElement adds an element to a packed array.
func AppendElement(packed, text []byte) []byte {
	return append(binary.AppendUvarint(packed, uint64(len(text))+1), text...)
}

func pack(v vector, element types.Type) (vector, error) {
	l := listsOf(v)
	elements, err := cast.To(l.elements.Array, PackedAs(element), cast.Strict)
	if err != nil {
		return v, err
	}
	texts := column.StringsOf(elements)
	v.Array, err = fillText(&frame{rows: v.Len(), valid: v.valid(v.Len()), dt: arrow.BinaryTypes.Binary}, func(dst []byte, row int) ([]byte, error) {
		for i, end := l.span(row); i < end; i++ {
			if elements.IsNull(i) {
				dst = append(dst, packedNull)
			} else {
				dst = AppendElement(dst, texts.At(i))
			}
		}
		return dst, nil
	})
	return v, err
}

// unpacked returns n, or the arrays that it holds packed.
func unpacked(n *node) *node {
	if n.typ.Kind != types.Array {
		return n
	}
	t := n.typ.ElementType()
	list := (&site{name: "ARRAY"}).with(n).safe().node(t, func(f *frame) (arrow.Array, error) { return unpack(f, t) })
	list.list = true
	return list
}

func unpack(f *frame, t types.Type) (arrow.Array, error) {
	packed, offsets := read[[]byte](f.args[0]), make([]int32, f.rows+1)
	texts := array.NewBinaryBuilder(memory.DefaultAllocator, column.ArrowType(PackedAs(t)).(arrow.BinaryDataType))
	for row := range f.rows {
		for rest := packed(row); len(rest) > 0 && f.valid.has(row); {
			length, size := binary.Uvarint(rest)
			if rest = rest[size:]; length == packedNull {
				texts.AppendNull()
				continue
			}
			texts.Append(rest[:length-1])
			rest = rest[length-1:]
		}
		offsets[row+1] = int32(texts.Len())
		if err := f.limit.check(texts.DataLen() + 4*texts.Len()); err != nil {
			return nil, f.fail(row, err)
		}
	}
	if t.Kind == types.Null {
		return f.list(offsets, array.NewNull(texts.Len())), nil
	}
	elements, err := cast.To(array.MakeFromData(texts.NewArray().Data()), t, cast.Strict)
	if err != nil {
		return nil, err
	}
	return f.list(offsets, elements), nil
}

// PackedType is the Arrow type in which a query carries values of a type.
func PackedType(t types.Type) arrow.DataType {
	if t.Kind == types.Array {
		return arrow.BinaryTypes.Binary
	}
	return column.ArrowType(t)
}
