package column

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// Narrow returns a canonical array with only those fields of its structs, at any depth, that dt has.
// It copies no values. The caller releases the result.
func Narrow(arr arrow.Array, dt arrow.DataType) arrow.Array {
	if !IsNested(dt) || arrow.TypeEqual(arr.DataType(), dt) {
		arr.Retain()
		return arr
	}
	data := narrow(arr.Data(), dt)
	defer data.Release()
	return array.MakeFromData(data)
}

func narrow(data arrow.ArrayData, dt arrow.DataType) arrow.ArrayData {
	var children []arrow.ArrayData
	if nested, ok := dt.(arrow.NestedType); ok {
		for i, field := range nested.Fields() {
			if whole, isStruct := data.DataType().(*arrow.StructType); isStruct {
				i, _ = whole.FieldIdx(field.Name)
			}
			child := narrow(data.Children()[i], field.Type)
			defer child.Release()
			children = append(children, child)
		}
	}
	return array.NewData(dt, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}
