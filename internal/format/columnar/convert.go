package columnar

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
)

// Convert turns an array of a flat field's stored type into one of the canonical type want, or returns a
// [*column.RowError] for a value that would change. The result is arr itself or shares no memory with it.
func (f *Field) Convert(arr arrow.Array, want arrow.DataType, opts Options) (_ arrow.Array, err error) {
	if arrow.TypeEqual(arr.DataType(), want) {
		return arr, nil
	}
	switch stored := arr.DataType().(type) {
	case *arrow.Time32Type:
		arr, err = timesAsText[int32](arr, stored.Unit)
	case *arrow.Time64Type:
		arr, err = timesAsText[int64](arr, stored.Unit)
	case *arrow.DurationType:
		arr, err = durationsAsText(arr, stored.Unit)
	case *arrow.FixedSizeBinaryType:
		if f.IsUUID && want.ID() == arrow.STRING {
			arr, err = asText(arr, appendUUID)
		}
	case *arrow.Decimal256Type:
		if isWide(stored) {
			arr, err = decimalsAsText(arr, int(stored.Scale))
		}
	case *arrow.TimestampType:
		if stored.Unit == arrow.Nanosecond && opts.CutNanoseconds {
			arr = cutNanoseconds(arr, stored.TimeZone)
		}
	}
	if err == nil {
		arr, err = column.Normalize(arr)
	}
	if err != nil {
		return nil, err
	}
	return cast.Lossless(arr, column.TypeOf(arrow.Field{Type: want}))
}

// Micros rounds nanoseconds down, so that a time before 1970 keeps its printed digits too.
func Micros(nanos int64) int64 { return nanos/1000 + (nanos%1000)>>63 }

func cutNanoseconds(arr arrow.Array, zone string) arrow.Array {
	micros := make([]int64, arr.Len())
	for i, nanos := range column.Values[int64](arr) {
		micros[i] = Micros(nanos)
	}
	return column.FromValues(&arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: zone}, micros, column.Validity(arr))
}

// asText makes a string of each fixed-width value that is not NULL.
func asText[T any](arr arrow.Array, appendValue func([]byte, T) []byte) (arrow.Array, error) {
	text := column.Strings{Offsets: make([]int32, arr.Len()+1)}
	for row, value := range column.Values[T](arr) {
		if arr.IsValid(row) {
			text.Data = appendValue(text.Data, value)
		}
		text.Offsets[row+1] = int32(len(text.Data))
	}
	return column.FromStrings(arrow.BinaryTypes.String, text, column.Validity(arr))
}

func appendUUID(dst []byte, id [16]byte) []byte {
	for _, group := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, id[10:])
}

// timesAsText gives 09:30:00 or 09:30:00.25. As in PostgreSQL and DuckDB, a day may end at 24:00:00.
func timesAsText[T int32 | int64](arr arrow.Array, unit arrow.TimeUnit) (arrow.Array, error) {
	perDay := int64(24 * time.Hour / unit.Multiplier())
	for row, value := range column.Values[T](arr) {
		if (value < 0 || int64(value) > perDay) && arr.IsValid(row) {
			return nil, &column.RowError{Row: row, Err: fmt.Errorf("%d%s is not a time of day", value, unit)}
		}
	}
	return asText(arr, func(dst []byte, value T) []byte {
		t := time.Duration(value) * unit.Multiplier()
		h, m, s := byte(t/time.Hour), byte(t/time.Minute%60), byte(t/time.Second%60)
		dst = append(dst, '0'+h/10, '0'+h%10, ':', '0'+m/10, '0'+m%10, ':', '0'+s/10, '0'+s%10)
		return appendFraction(dst, uint64(t%time.Second))
	})
}

// durationsAsText gives seconds as ISO 8601 writes them, such as PT90S or -PT0.25S, whatever the unit.
func durationsAsText(arr arrow.Array, unit arrow.TimeUnit) (arrow.Array, error) {
	perSecond := uint64(time.Second / unit.Multiplier())
	return asText(arr, func(dst []byte, value int64) []byte {
		size := uint64(value)
		if value < 0 {
			dst, size = append(dst, '-'), -size
		}
		dst = strconv.AppendUint(append(dst, "PT"...), size/perSecond, 10)
		return append(appendFraction(dst, size%perSecond*uint64(unit.Multiplier())), 'S')
	})
}

// appendFraction prints a part of a second, if there is one, without trailing zeros.
func appendFraction(dst []byte, nanos uint64) []byte {
	point := len(dst)
	dst = strconv.AppendUint(dst, 1e9+nanos, 10)
	dst[point] = '.'
	return trimFraction(dst)
}

// trimFraction drops the zeros that end a number which has a point, and the point if no digit follows it.
func trimFraction(number []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte{'.'})
}

func decimalsAsText(arr arrow.Array, scale int) (arrow.Array, error) {
	var size big.Int
	var digits []byte
	return asText(arr, func(dst []byte, value decimal256.Num) []byte {
		if value.Sign() < 0 {
			dst, value = append(dst, '-'), value.Negate()
		}
		var bigEndian [32]byte
		for i, word := range value.Array() {
			binary.BigEndian.PutUint64(bigEndian[24-8*i:], word)
		}
		digits = size.SetBytes(bigEndian[:]).Append(digits[:0], 10)
		whole := len(digits) - scale
		if whole <= 0 {
			dst = append(dst, '0')
		}
		dst = append(append(dst, digits[:max(whole, 0)]...), '.')
		for range -whole {
			dst = append(dst, '0')
		}
		return trimFraction(append(dst, digits[max(whole, 0):]...))
	})
}
