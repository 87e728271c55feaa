package column

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// An array of text that was read from a dictionary can remember each value's position in it, which spares the
// writer a look-up of each. It is an ordinary array to all others. The positions hang where a dictionary
// array has its dictionary, so a slice keeps them, as does [TakeRuns]. Whatever else makes a new array drops them.

// NewCodedData is [array.NewData] for text. positions has an int32 for each row. That of a NULL may be any in the dictionary.
func NewCodedData(
	dt arrow.DataType, rows int, buffers []*memory.Buffer, nulls int, positions *memory.Buffer, dictionary arrow.ArrayData,
) *array.Data {
	owned := append([]*memory.Buffer{nil, positions}, buffers...)
	codes := array.NewData(arrow.PrimitiveTypes.Int32, rows, owned, []arrow.ArrayData{dictionary}, 0, 0)
	defer codes.Release()
	return array.NewDataWithDictionary(dt, rows, buffers, nulls, 0, codes)
}

// PositionsOf returns each row's position in a dictionary of text, if [NewCodedData] made arr. Arrays that
// share a dictionary give the same value for it.
func PositionsOf(arr arrow.Array) (positions []int32, dictionary arrow.ArrayData, ok bool) {
	data := arr.Data()
	codes, _ := data.Dictionary().(*array.Data)
	if codes == nil || !arrow.IsBaseBinary(arr.DataType().ID()) {
		return nil, nil, false
	}
	// The positions are true only of the text and the NULLs that they came with.
	if owned := codes.Buffers(); len(owned) < 2 || !slices.Equal(owned[2:], data.Buffers()) {
		return nil, nil, false
	}
	return Reinterpret[int32](codes.Buffers()[1].Bytes())[data.Offset():][:data.Len()], codes.Children()[0], true
}
