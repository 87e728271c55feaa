package rowkey

import (
	"bytes"
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
)

// Differing returns the rows in which two sets of columns have other values, as the keys of [EncodeExact] would tell.
func Differing(a, b []arrow.Array) ([]int32, error) {
	differs := make([]bool, a[0].Len())
	for i := range a {
		if _, err := MarkDiffering(differs, a[i], b[i]); err != nil {
			return nil, err
		}
	}
	return Marked(differs), nil
}

// Marked lists the rows whose flags are set.
func Marked(flags []bool) (rows []int32) {
	for row, is := range flags {
		if is {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// MarkDiffering is [Differing] for one column. It sets the flags of those rows, and reports whether there are any.
func MarkDiffering(differs []bool, a, b arrow.Array) (found bool, err error) {
	hasNulls := a.NullN()+b.NullN() > 0
	mark := func(row int) {
		if !hasNulls || !column.IsNull(a, row) && !column.IsNull(b, row) {
			differs[row], found = true, true
		}
	}
	switch a.DataType().ID() { // the commonest types need no keys
	case arrow.INT32, arrow.DATE32:
		eachUnequal[int32](a, b, mark)
	case arrow.INT64, arrow.TIMESTAMP:
		eachUnequal[int64](a, b, mark)
	case arrow.FLOAT64:
		ofA, ofB := column.Values[float64](a), column.Values[float64](b)
		eachUnequal[uint64](a, b, func(row int) {
			if !math.IsNaN(ofA[row]) || !math.IsNaN(ofB[row]) {
				mark(row)
			}
		})
	case arrow.STRING, arrow.BINARY:
		eachUnequalText(column.StringsOf(a), column.StringsOf(b), a.Len(), mark)
	default:
		keysOfA, err := EncodeExact([]arrow.Array{a}, a.Len())
		if err != nil {
			return false, err
		}
		keysOfB, err := EncodeExact([]arrow.Array{b}, b.Len())
		if err != nil {
			return false, err
		}
		eachUnequalText(keysOfA, keysOfB, a.Len(), mark)
	}
	for row := 0; hasNulls && row < a.Len(); row++ {
		if column.IsNull(a, row) != column.IsNull(b, row) {
			differs[row], found = true, true
		}
	}
	return found, nil
}

func eachUnequal[T comparable](a, b arrow.Array, f func(row int)) {
	ofB := column.Values[T](b)
	for row, v := range column.Values[T](a) {
		if v != ofB[row] {
			f(row)
		}
	}
}

func eachUnequalText(a, b column.Strings, rows int, f func(row int)) {
	for row := range rows {
		if !bytes.Equal(a.At(row), b.At(row)) {
			f(row)
		}
	}
}
