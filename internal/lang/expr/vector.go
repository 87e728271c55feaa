package expr

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
)

// vector is the value of a node for a batch.
type vector struct {
	arrow.Array
	scalar bool // the array has one row, which stands for all
}

// mask turns a row into an index of the array, without a branch.
func (v vector) mask() int {
	if v.scalar {
		return 0
	}
	return -1
}

func (v vector) expand(rows int, limit textLimit) (arrow.Array, error) {
	if !v.scalar {
		return v.Array, nil
	}
	if bounds := column.ValueBounds(v.Array); bounds != nil {
		if err := limit.check(int(bounds[1]-bounds[0]) * rows); err != nil {
			return nil, err
		}
	}
	return column.Repeat(v.Array, 0, rows)
}

func isText(dt arrow.DataType) bool { return dt.ID() == arrow.STRING || dt.ID() == arrow.BINARY }

// place returns where a row's value is, if v is the array with the given number among some.
func (v vector) place(array, row int) column.Place { return column.PlaceOf(array, row&v.mask()) }

// valid returns a fresh set of the rows that are not NULL.
func (v vector) valid(rows int) bitmap {
	switch {
	case v.NullN() == v.Len() || v.DataType().ID() == arrow.NULL:
		return noRows(rows)
	case v.NullN() == 0:
		return allRows(rows)
	}
	return v.copyBits(v.NullBitmapBytes(), rows)
}

// bits returns a fresh set of the rows whose boolean is true. NULL rows may be in it.
func (v vector) bits(rows int) bitmap {
	flags, ok := v.Array.(*array.Boolean)
	switch {
	case !ok || rows == 0 || v.scalar && !flags.Value(0):
		return noRows(rows)
	case v.scalar:
		return allRows(rows)
	}
	return v.copyBits(v.Data().Buffers()[1].Bytes(), rows)
}

func (v vector) copyBits(source []byte, rows int) bitmap {
	m := noRows(rows)
	bitutil.CopyBitmap(source, v.Data().Offset(), rows, m.bytes(), 0)
	return m
}

// masked returns a row for each of the batch's, with NULL in those that are not live.
func (v vector) masked(b batch) (arrow.Array, error) {
	arr, err := v.expand(b.rows, b.textLimit())
	if err != nil || b.live.count() == b.rows || arr.DataType().ID() == arrow.NULL {
		return arr, err
	}
	if column.IsNested(arr.DataType()) {
		which := make([]int32, b.rows)
		for row := range b.live.rows {
			which[row] = 1
		}
		return choose(arr.DataType(), []vector{{Array: arr}}, which, b.textLimit())
	}
	data := arr.Data()
	valid := column.NewBitmap(data.Offset() + b.rows)
	bitutil.CopyBitmap(v.valid(b.rows).and(b.live).bytes(), 0, b.rows, valid, data.Offset())
	buffers := slices.Clone(data.Buffers())
	buffers[0] = memory.NewBufferBytes(valid)
	for i := 1; i < len(buffers); i++ {
		if buffers[i] != nil { // wrapped anew, so that a pooled buffer gains no reference
			buffers[i] = memory.NewBufferBytes(buffers[i].Bytes())
		}
	}
	return array.MakeFromData(array.NewData(arr.DataType(), b.rows, buffers, nil, array.UnknownNullCount, data.Offset())), nil
}

// view returns bytes as a string without copying. It must not outlive the batch.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// read returns a function from a row to its value. Strings and byte slices are views.
func read[T any](v vector) func(row int) T {
	var reader any
	mask := v.mask()
	switch any(*new(T)).(type) {
	case string:
		texts := column.StringsOf(v.Array)
		reader = func(row int) string { return view(texts.At(row & mask)) }
	case []byte:
		texts := column.StringsOf(v.Array)
		reader = func(row int) []byte { return texts.At(row & mask) }
	case bool:
		flags := v.Array.(*array.Boolean)
		reader = func(row int) bool { return flags.Value(row & mask) }
	default:
		values := column.Values[T](v.Array)
		return func(row int) T { return values[row&mask] }
	}
	return reader.(func(int) T)
}

// choose builds an array whose row i is that of sources[which[i]-1], or NULL where which[i] is 0.
func choose(dt arrow.DataType, sources []vector, which []int32, limit textLimit) (arrow.Array, error) {
	places := make([]column.Place, len(which))
	for row, source := range which {
		places[row] = column.Nowhere
		if source > 0 {
			places[row] = sources[source-1].place(int(source-1), row)
		}
	}
	return gather(dt, sources, places, limit)
}

// gather copies values of several sources into one array, unless they are too large.
func gather(dt arrow.DataType, sources []vector, places []column.Place, limit textLimit) (arrow.Array, error) {
	chunks := column.NewChunks(dt)
	for _, v := range sources {
		chunks.Add(v.Array)
	}
	if isText(dt) || column.IsNested(dt) {
		size := 0
		for _, at := range places {
			size += chunks.ValueSize(at)
		}
		if err := limit.check(size); err != nil {
			return nil, err
		}
	}
	return chunks.Gather(places)
}
