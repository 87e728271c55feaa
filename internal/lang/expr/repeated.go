package expr

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
)

// An input column of arrays may come as a dictionary, whose indices are NULL where its values are. That is how
// a LATERAL VIEW repeats them: a copy of an array for each of its elements would take quadratic time.

// Repeat is [column.Take] for an input column of expressions. It copies no elements of
// arrays, but retains them until the result is released. Other values are copied into pool.
func Repeat(pool *column.Pool, arr arrow.Array, rows []int32) (arrow.Array, error) {
	var indices arrow.Array
	switch lists := arr.(type) {
	case *array.Dictionary:
		indices, _ = column.Take(lists.Indices(), rows) // only text can be too large
		arr = lists.Dictionary()
	case *array.List:
		own, valid := make([]int32, len(rows)), allRows(len(rows))
		for i, row := range rows {
			if own[i] = row; lists.IsNull(int(row)) {
				valid.remove(i)
			}
		}
		indices = column.FromValues(arrow.PrimitiveTypes.Int32, own, valid.validity(len(rows)))
	default:
		return pool.Take(arr, rows)
	}
	dt := &arrow.DictionaryType{IndexType: indices.DataType(), ValueType: arr.DataType()}
	return array.NewDictionaryArray(dt, indices, arr), nil
}

// inputColumn returns a column of the batch in its canonical form.
func (b batch) inputColumn(index int) (_ vector, err error) {
	repeated, ok := b.rec.Column(index).(*array.Dictionary)
	if !ok {
		return vector{Array: b.rec.Column(index)}, nil
	}
	lists, places := vector{Array: repeated.Dictionary()}, make([]column.Place, b.rows)
	for i, row := range column.Values[int32](repeated) {
		if places[i] = column.Nowhere; b.live.has(i) && repeated.IsValid(i) {
			places[i] = column.Place(row)
		}
	}
	lists.Array, err = gather(lists.DataType(), []vector{lists}, places, b.textLimit())
	return lists, err
}

// uncopied returns n for a kernel that reads it through [slotsOf] alone.
func (n *node) uncopied() *node {
	if !n.isColumn {
		return n
	}
	asGiven := *n
	asGiven.run = func(b batch) (vector, error) { return vector{Array: b.rec.Column(n.input.column)}, nil }
	return &asGiven
}

// slotsOf returns where the elements or entries of each row are, among the [column.RawChildren] of lists.
func slotsOf(v vector) (lists arrow.Array, span func(row int) (start, end int32)) {
	repeated, ok := v.Array.(*array.Dictionary)
	if !ok {
		offsets, mask := column.RawOffsets(v.Array), v.mask()
		return v.Array, func(row int) (int32, int32) { return offsets[row&mask], offsets[row&mask+1] }
	}
	offsets, rows := column.RawOffsets(repeated.Dictionary()), column.Values[int32](repeated)
	return repeated.Dictionary(), func(row int) (int32, int32) { return offsets[rows[row]], offsets[rows[row]+1] }
}
