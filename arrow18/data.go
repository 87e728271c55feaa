package arrow18

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
	array17 "github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	memory17 "github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
)

// loan is the allocator, in either version, of a buffer that belongs to the other.
// Freeing the buffer gives up a reference to the array data that owns it.
type loan struct{ owner interface{ Release() } }

func borrow(owner interface {
	Retain()
	Release()
},
) loan {
	owner.Retain()
	return loan{owner}
}

func (l loan) Free([]byte) { l.owner.Release() }

// A borrowed buffer is immutable, so Arrow never asks its allocator for memory.
func (loan) Allocate(int) []byte           { panic("arrow18: a shared buffer cannot grow") }
func (loan) Reallocate(int, []byte) []byte { panic("arrow18: a shared buffer cannot grow") }

func importData(data arrow.ArrayData, dt arrow17.DataType) arrow17.ArrayData {
	buffers := make([]*memory17.Buffer, len(data.Buffers()))
	for i, buf := range data.Buffers() {
		if buf != nil {
			buffers[i] = memory17.NewBufferWithAllocator(buf.Bytes(), borrow(data))
			defer buffers[i].Release()
		}
	}
	switch storageOf(data.DataType()).ID() {
	case arrow.DECIMAL32:
		buffers[1] = widenDecimals[int32](data)
	case arrow.DECIMAL64:
		buffers[1] = widenDecimals[int64](data)
	case arrow.DICTIONARY:
		values := importData(data.Dictionary(), dt.(*arrow17.DictionaryType).ValueType)
		defer values.Release()
		return array17.NewDataWithDictionary(dt, data.Len(), buffers, data.NullN(), data.Offset(), values.(*array17.Data))
	}
	var children []arrow17.ArrayData
	if nested, ok := dt.(arrow17.NestedType); ok {
		for i, field := range nested.Fields() {
			children = append(children, importData(data.Children()[i], field.Type))
		}
	}
	defer releaseAll(children)
	return array17.NewData(dt, data.Len(), buffers, children, data.NullN(), data.Offset())
}

// widenDecimals keeps each value at its position, since the validity bitmap is still shared.
func widenDecimals[T int32 | int64](data arrow.ArrayData) *memory17.Buffer {
	wide := make([]decimal128.Num, data.Offset()+data.Len())
	for i := data.Offset(); i < len(wide); i++ {
		wide[i] = decimal128.FromI64(int64(column.Reinterpret[T](data.Buffers()[1].Bytes())[i]))
	}
	return memory17.NewBufferBytes(column.Reinterpret[byte](wide))
}

func exportData(data arrow17.ArrayData, dt arrow.DataType) arrow.ArrayData {
	buffers := make([]*memory.Buffer, len(data.Buffers()))
	for i, buf := range data.Buffers() {
		if buf != nil {
			buffers[i] = memory.NewBufferWithAllocator(buf.Bytes(), borrow(data))
			defer buffers[i].Release()
		}
	}
	var children []arrow.ArrayData
	if nested, ok := dt.(arrow.NestedType); ok {
		for i, field := range nested.Fields() {
			children = append(children, exportData(data.Children()[i], field.Type))
		}
	}
	defer releaseAll(children)
	return array.NewData(dt, data.Len(), buffers, children, data.NullN(), data.Offset())
}
