package exec

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/lang/expr"
)

// setNull clears bit i of a validity bitmap for n rows, which is nil until there is a NULL.
func setNull(valid []byte, i, n int) []byte {
	if valid == nil {
		valid = column.NewBitmap(n)
		bitutil.SetBitsTo(valid, 0, int64(n), true)
	}
	bitutil.ClearBit(valid, i)
	return valid
}

// textArray copies n values into a string or binary array.
func textArray(dt arrow.DataType, n int, valid []byte, value func(i int) []byte) (arrow.Array, error) {
	offsets, size := make([]int32, n+1), 0
	for i := range n {
		if size += len(value(i)); size > math.MaxInt32 {
			return nil, column.ErrTooLarge
		}
		offsets[i+1] = int32(size)
	}
	data := make([]byte, size)
	for i := range n {
		copy(data[offsets[i]:], value(i))
	}
	return column.FromStrings(dt, column.Strings{Offsets: offsets, Data: data}, valid)
}

// valueBytes is the size of an array's values.
func valueBytes(arr arrow.Array) int64 {
	switch dt := arr.DataType(); {
	case column.IsNested(dt):
		return column.ArraySize(arr)
	case dt.ID() == arrow.STRING || dt.ID() == arrow.BINARY:
		offsets := column.StringsOf(arr).Offsets
		return int64(offsets[arr.Len()] - offsets[0])
	default:
		return int64(arr.Len() * column.Width(dt))
	}
}

func int32Array(values []int32) arrow.Array {
	return column.FromValues(arrow.PrimitiveTypes.Int32, values, nil)
}

// keyArray returns the row keys of one or more arrays, in ascending order.
func keyArray(arrays ...arrow.Array) (arrow.Array, error) {
	keys, err := rowkey.Encode(arrays, nil, arrays[0].Len())
	if err != nil {
		return nil, err
	}
	return column.FromStrings(arrow.BinaryTypes.Binary, keys, nil)
}

// recordOf makes a batch of one or more arrays, for the caller to release.
func recordOf(arrays ...arrow.Array) arrow.Record {
	return array.NewRecord(schemaOfArrays(arrays), arrays, int64(arrays[0].Len()))
}

func schemaOfArrays(arrays []arrow.Array) *arrow.Schema {
	fields := make([]arrow.Field, len(arrays))
	for i, arr := range arrays {
		fields[i] = arrow.Field{Type: arr.DataType(), Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}

// take copies some rows of arrays.
func take(arrays []arrow.Array, rows []int32) ([]arrow.Array, error) {
	taken := make([]arrow.Array, len(arrays))
	for i, arr := range arrays {
		var err error
		if taken[i], err = column.Take(arr, rows); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

// sliceAll returns some rows of arrays without copying them. Unless the arrays are on the Go heap, release the results.
func sliceAll(arrays []arrow.Array, from, to int) []arrow.Array {
	slices := make([]arrow.Array, len(arrays))
	for i, arr := range arrays {
		slices[i] = array.NewSlice(arr, int64(from), int64(to))
	}
	return slices
}

// isRun reports whether one or more rows or places follow each other, so that their values need no copy.
func isRun[T int32 | column.Place](rows []T) bool {
	for i, row := range rows {
		if row != rows[0]+T(i) {
			return false
		}
	}
	return rows[0] != none
}

// copies has the memory of arrays that are made only to be lent to a sink.
var copies column.Pool

// takeAscending returns some rows of arr, or all if rows is nil, for the caller to release.
func takeAscending(arr arrow.Array, rows []int32) (arrow.Array, error) {
	switch {
	case rows == nil || len(rows) == arr.Len():
		arr.Retain()
		return arr, nil
	case arr.DataType().ID() == arrow.DICTIONARY:
		return expr.Repeat(&copies, arr, rows)
	default:
		return copies.Take(arr, rows)
	}
}

// takePooled is takeAscending for each of some arrays. Release the results even after an error.
func takePooled(arrays []arrow.Array, rows []int32) ([]arrow.Array, error) {
	taken := make([]arrow.Array, len(arrays))
	return taken, spreadOver(arrays, len(rows), len(arrays), func(i int) (err error) {
		taken[i], err = takeAscending(arrays[i], rows)
		return err
	})
}

func release(arrays []arrow.Array) {
	for _, arr := range arrays {
		if arr != nil {
			arr.Release()
		}
	}
}
