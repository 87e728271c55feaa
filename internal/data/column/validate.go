package column

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
)

// Validate returns a [*RowError] for the first value of a canonical array that
// a table cannot hold: text that is not UTF-8, a decimal beyond its precision,
// or a date outside the years 0001 to 9999.
func Validate(arr arrow.Array) error {
	switch typed := arr.(type) {
	case *array.String:
		return validateText(arr)
	case *array.Date32:
		return validateRange[int32](arr, types.MinDate, types.MaxDate)
	case *array.Timestamp:
		return validateRange[int64](arr, types.MinTimestamp, types.MaxTimestamp)
	case *array.Decimal128:
		return validateDecimals(typed)
	case *array.Struct, array.ListLike:
		parts := Unpack(arr)
		for i, child := range parts.Children {
			if err := Validate(child); err != nil {
				return parts.Locate(err, ChildFields(arr.DataType())[i].Name)
			}
		}
	}
	return nil
}

// validateDecimals shifts the range to start at zero, so that no branch depends on a value's sign.
func validateDecimals(arr *array.Decimal128) error {
	t := TypeOfArray(arr)
	largest := decimal128.GetMaxValue(int32(t.Precision))
	span := largest.Add(largest) // below 2^128, and read as unsigned
	for i, v := range arr.Values() {
		low, carry := bits.Add64(v.LowBits(), largest.LowBits(), 0)
		high, _ := bits.Add64(uint64(v.HighBits()), uint64(largest.HighBits()), carry)
		_, borrow := bits.Sub64(span.LowBits(), low, 0)
		if _, borrow = bits.Sub64(uint64(span.HighBits()), high, borrow); borrow != 0 && arr.IsValid(i) {
			return Refuse(arr, i, t, scalar.OutOfRange)
		}
	}
	return nil
}

func validateRange[T int32 | int64](arr arrow.Array, lowest, highest T) error {
	for i, v := range Values[T](arr) {
		if (v < lowest || v > highest) && arr.IsValid(i) {
			return Refuse(arr, i, TypeOfArray(arr), scalar.OutOfRange)
		}
	}
	return nil
}

func validateText(arr arrow.Array) error {
	s := StringsOf(arr)
	if text := s.Data[:s.Offsets[arr.Len()]]; IsASCII(text[s.Offsets[0]:]) || areUTF8(text, s.Offsets[:arr.Len()]) {
		return nil
	}
	for i := range arr.Len() {
		if !utf8.Valid(s.At(i)) && arr.IsValid(i) {
			return Refuse(arr, i, TypeOfArray(arr), scalar.NotUTF8)
		}
	}
	return nil
}

// areUTF8 checks in one pass the strings that start at some offsets, of which the last ends with text.
func areUTF8(text []byte, starts []int32) bool {
	for _, start := range starts {
		if int(start) < len(text) && !utf8.RuneStart(text[start]) {
			return false
		}
	}
	return utf8.Valid(text[starts[0]:])
}

// IsASCII reports whether no byte of text has its top bit set.
func IsASCII(text []byte) bool {
	var seen uint64
	for ; len(text) >= 32; text = text[32:] {
		words := Reinterpret[uint64](text[:32])
		seen |= words[0] | words[1] | words[2] | words[3]
	}
	// The rest is read in pieces that may overlap, which takes fewer branches than a loop.
	switch le, n := binary.LittleEndian, len(text); {
	case n >= 16:
		seen |= le.Uint64(text) | le.Uint64(text[8:]) | le.Uint64(text[n-16:]) | le.Uint64(text[n-8:])
	case n >= 4:
		middle := n / 8 * 4
		seen |= uint64(le.Uint32(text) | le.Uint32(text[middle:]) | le.Uint32(text[n-4-middle:]) | le.Uint32(text[n-4:]))
	case n > 0:
		seen |= uint64(text[0] | text[n/2] | text[n-1])
	}
	return seen&0x8080808080808080 == 0
}
