package column

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"
	"github.com/apache/arrow/go/v17/arrow/float16"

	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
)

// RowError is a fault in one row of an array.
type RowError struct {
	Row int // from 0
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }
func (e *RowError) Unwrap() error { return e.Err }

func rowErrorf(row int, format string, args ...any) error {
	return &RowError{Row: row, Err: fmt.Errorf(format, args...)}
}

// Normalize returns the values of any array in their canonical type, or a
// [*RowError] for one that would lose digits. The result is arr itself, the storage
// of an extension array, or a copy.
func Normalize(arr arrow.Array) (arrow.Array, error) {
	t, err := TypeFor(arr.DataType())
	if err != nil {
		return nil, err
	}
	dt := ArrowType(t)
	if arrow.TypeEqual(dt, arr.DataType()) {
		return arr, nil
	}
	switch arr := arr.(type) {
	case array.ExtensionArray:
		return Normalize(arr.Storage())
	case *array.Struct, array.ListLike:
		return normalizeNested(arr, dt)
	case *array.Dictionary:
		return expandDictionary(arr)
	case *array.Uint8:
		return convert(arr, dt, func(v uint8) int16 { return int16(v) }), nil
	case *array.Uint16:
		return convert(arr, dt, func(v uint16) int32 { return int32(v) }), nil
	case *array.Uint32:
		return convert(arr, dt, func(v uint32) int64 { return int64(v) }), nil
	case *array.Uint64:
		return convert(arr, dt, decimal128.FromU64), nil
	case *array.Float16:
		return convert(arr, dt, halfToFloat), nil
	case *array.Decimal256:
		return narrowDecimals(arr, dt)
	case *array.Date64:
		return wholeDays(arr, dt)
	case *array.Timestamp:
		return toMicros(arr, dt)
	case interface{ Value(int) string }:
		return copyStrings(arr.(arrow.Array), dt, arr.Value)
	case interface{ Value(int) []byte }:
		return copyStrings(arr.(arrow.Array), dt, arr.Value)
	}
	return nil, unsupported(arr.DataType().String())
}

func convert[From, To any](arr arrow.Array, dt arrow.DataType, f func(From) To) arrow.Array {
	values := make([]To, arr.Len())
	for i, v := range Values[From](arr) {
		values[i] = f(v)
	}
	return FromValues(dt, values, Validity(arr))
}

// halfToFloat also handles subnormals, which Arrow's own conversion does not.
func halfToFloat(v float16.Num) float32 {
	const exponentBits, fractionBits = 0x7c00, 0x03ff
	if v.Uint16()&exponentBits != 0 {
		return v.Float32()
	}
	f := float32(v.Uint16()&fractionBits) * 0x1p-24
	if v.Signbit() {
		return -f
	}
	return f
}

func narrowDecimals(arr *array.Decimal256, dt arrow.DataType) (arrow.Array, error) {
	for i, v := range arr.Values() {
		if arr.IsValid(i) && !v.FitsInPrecision(types.MaxPrecision) {
			return nil, rowErrorf(i, "a value has more digits than %s allows", dt)
		}
	}
	return convert(arr, dt, func(v decimal256.Num) decimal128.Num {
		return decimal128.New(int64(v.Array()[1]), v.Array()[0])
	}), nil
}

func wholeDays(arr arrow.Array, dt arrow.DataType) (arrow.Array, error) {
	const millisPerDay = types.MicrosPerDay / 1000
	for i, v := range Values[int64](arr) {
		if days := v / millisPerDay; (v%millisPerDay != 0 || days != int64(int32(days))) && arr.IsValid(i) {
			return nil, rowErrorf(i, "%d milliseconds is not a date", v)
		}
	}
	return convert(arr, dt, func(v int64) int32 { return int32(v / millisPerDay) }), nil
}

func toMicros(arr *array.Timestamp, dt arrow.DataType) (arrow.Array, error) {
	switch unit := arr.DataType().(*arrow.TimestampType).Unit; unit {
	case arrow.Microsecond:
		return FromValues(dt, slices.Clone(Values[int64](arr)), Validity(arr)), nil
	case arrow.Nanosecond:
		for i, v := range Values[int64](arr) {
			if v%1000 != 0 && arr.IsValid(i) {
				return nil, &RowError{Row: i, Err: RefuseNanoseconds(time.Unix(0, v))}
			}
		}
		return convert(arr, dt, func(v int64) int64 { return v / 1000 }), nil
	default:
		factor := unit.Multiplier().Microseconds()
		for i, v := range Values[int64](arr) {
			if (v > math.MaxInt64/factor || v < math.MinInt64/factor) && arr.IsValid(i) {
				return nil, rowErrorf(i, "the timestamp %d%s is out of range", v, unit)
			}
		}
		return convert(arr, dt, func(v int64) int64 { return v * factor }), nil
	}
}

// RefuseNanoseconds returns the error for a time that is no whole number of microseconds.
func RefuseNanoseconds(t time.Time) error {
	shown := t.UTC().Format("2006-01-02 15:04:05.000000000")
	return &scalar.Refusal{Value: shown, Type: types.Of(types.Timestamp), Reason: scalar.LosesNanoseconds}
}

func copyStrings[S types.Text](arr arrow.Array, dt arrow.DataType, value func(int) S) (arrow.Array, error) {
	offsets, size := make([]int32, arr.Len()+1), 0
	for i := range arr.Len() {
		if arr.IsValid(i) {
			size += len(value(i))
		}
		offsets[i+1] = int32(size)
	}
	if size > math.MaxInt32 {
		return nil, ErrTooLarge
	}
	data := make([]byte, size)
	for i := range arr.Len() {
		if offsets[i+1] > offsets[i] {
			copy(data[offsets[i]:], value(i))
		}
	}
	return FromStrings(dt, Strings{Offsets: offsets, Data: data}, Validity(arr))
}

func storageOf(arr arrow.Array) arrow.Array {
	if extension, ok := arr.(array.ExtensionArray); ok {
		return storageOf(extension.Storage())
	}
	return arr
}

func expandDictionary(arr *array.Dictionary) (arrow.Array, error) {
	values := storageOf(arr.Dictionary())
	rows := make([]int32, arr.Len())
	for i := range rows {
		if arr.IsNull(i) {
			rows[i] = -1
			continue
		}
		index := arr.GetValueIndex(i)
		if index < 0 || index >= values.Len() {
			return nil, rowErrorf(i, "index %d is outside a dictionary of %d values", index, values.Len())
		}
		rows[i] = int32(index)
	}
	return normalizeRows(values, rows)
}

func normalizeNested(arr arrow.Array, dt arrow.DataType) (arrow.Array, error) {
	n, slots, err := split(arr)
	if err != nil {
		return nil, err
	}
	children := make([]arrow.Array, len(n.Children))
	for i, child := range n.Children {
		if slots == nil {
			children[i], err = Normalize(child)
		} else {
			children[i], err = normalizeRows(child, slots)
		}
		if err != nil {
			return nil, n.Locate(err, ChildFields(dt)[i].Name)
		}
	}
	return n.Replace(dt, children)
}

// normalizeRows is [Take] for any array. Only a value that is taken can be at fault.
func normalizeRows(arr arrow.Array, rows []int32) (arrow.Array, error) {
	values, err := Normalize(arr)
	if err != nil {
		taken := NewBitmap(arr.Len())
		for _, row := range rows {
			if row >= 0 {
				bitutil.SetBit(taken, int(row))
			}
		}
		values, err = Normalize(mask(arr, taken))
	}
	if rowErr, ok := errors.AsType[*RowError](err); ok {
		return nil, &RowError{Row: slices.Index(rows, int32(rowErr.Row)), Err: rowErr.Err}
	} else if err != nil {
		return nil, err
	}
	return Take(values, rows)
}
