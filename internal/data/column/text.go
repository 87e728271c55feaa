package column

import (
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
)

// AppendText prints row i of a canonical array as Hive does. NULL prints as NULL.
func AppendText(dst []byte, arr arrow.Array, i int) []byte {
	if IsNull(arr, i) {
		return append(dst, "NULL"...)
	}
	switch arr := arr.(type) {
	case *array.Boolean:
		return strconv.AppendBool(dst, arr.Value(i))
	case *array.Int8:
		return strconv.AppendInt(dst, int64(arr.Value(i)), 10)
	case *array.Int16:
		return strconv.AppendInt(dst, int64(arr.Value(i)), 10)
	case *array.Int32:
		return strconv.AppendInt(dst, int64(arr.Value(i)), 10)
	case *array.Int64:
		return strconv.AppendInt(dst, arr.Value(i), 10)
	case *array.Float32:
		return types.AppendFloat(dst, float64(arr.Value(i)), 32)
	case *array.Float64:
		return types.AppendFloat(dst, arr.Value(i), 64)
	case *array.Decimal128:
		return types.AppendDecimal(dst, arr.Value(i), TypeOfArray(arr).Scale)
	case *array.Date32:
		return types.AppendDate(dst, int32(arr.Value(i)))
	case *array.Timestamp:
		return types.AppendTimestamp(dst, int64(arr.Value(i)))
	case *array.List, *array.Map, *array.Struct:
		return hiveNotation.value(dst, arr, i)
	default:
		return append(dst, StringsOf(arr).At(i)...)
	}
}

// KeyText returns row i of a canonical array as the text of a [partition.Key].
func KeyText(arr arrow.Array, i int) string {
	if IsNull(arr, i) {
		return ""
	}
	switch arr := arr.(type) {
	case *array.Float32:
		return partition.FloatText(float64(arr.Value(i)), types.Of(types.Float))
	case *array.Float64:
		return partition.FloatText(arr.Value(i), types.Of(types.Double))
	case *array.Timestamp:
		return partition.TimestampText(int64(arr.Value(i)), TypeOfArray(arr))
	default:
		return string(AppendText(nil, arr, i))
	}
}

// FromKeys returns the values that the texts of a [partition.Key] column stand for.
func FromKeys(t types.Type, texts []string) (arrow.Array, error) {
	if !t.IsText() && t.Kind != types.Binary {
		return Build(t, len(texts), func(row int) (scalar.Value, error) { return partition.Value(t, texts[row]) })
	}
	values := Strings{Offsets: make([]int32, len(texts)+1)}
	valid := NewBitmap(len(texts))
	for row, text := range texts {
		values.Data = append(values.Data, text...)
		values.Offsets[row+1] = int32(len(values.Data))
		bitutil.SetBitTo(valid, row, text != "")
	}
	return FromStrings(ArrowType(t), values, valid)
}

// Show formats a value for an error message: text is quoted, and cut if long.
func Show(arr arrow.Array, row int) string {
	const most = 60
	text := AppendText(nil, arr, row)
	if IsNested(arr.DataType()) && len(text) > most {
		return strings.ToValidUTF8(string(text[:most]), "") + "..."
	}
	if id := arr.DataType().ID(); (id == arrow.STRING || id == arrow.BINARY) && arr.IsValid(row) {
		return scalar.Quote(text)
	}
	return string(text)
}

// Refuse returns the [*RowError] for a value of a canonical array that t cannot hold.
func Refuse(arr arrow.Array, row int, t types.Type, reason scalar.Reason) error {
	return &RowError{Row: row, Err: &scalar.Refusal{Value: Show(arr, row), Type: t, Reason: reason}}
}
