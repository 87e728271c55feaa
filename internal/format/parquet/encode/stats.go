package encode

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/data/types"
)

// BoundBytes is how much of a string its bound keeps.
const BoundBytes = 256

// statsOf describes physical values of the leaf at hand, and that many entries without a value.
func (e *Encoder) statsOf(v *flat.Vector, nulls int) stats.Column {
	if v.Rows == 0 {
		return stats.OfNulls(int64(nulls))
	}
	s := stats.Column{Nulls: int64(nulls), Counted: true}
	switch e.physical {
	case format.Boolean:
		s.Min, s.Max = bytes.IndexByte(v.Data, 0) < 0, bytes.IndexByte(v.Data, 1) >= 0
	case format.Int32:
		lo, hi, _ := parquet.Int32Type.NewPage(0, v.Rows, encoding.Int32ValuesFromBytes(v.Data)).Bounds()
		setIntegerBounds(&s, e.leaf.Type, int64(lo.Int32()), int64(hi.Int32()))
	case format.Int64:
		lo, hi, _ := parquet.Int64Type.NewPage(0, v.Rows, encoding.Int64ValuesFromBytes(v.Data)).Bounds()
		setIntegerBounds(&s, e.leaf.Type, lo.Int64(), hi.Int64())
	case format.Float:
		boundFloats[float32](&s, column.Reinterpret[int32](v.Data))
	case format.Double:
		boundFloats[float64](&s, column.Reinterpret[int64](v.Data))
	case format.FixedLenByteArray:
		boundDecimals(&s, v)
	default:
		boundStrings(&s, v)
	}
	return s
}

func setIntegerBounds(into *stats.Column, t types.Type, lo, hi int64) {
	if t.Kind == types.Decimal {
		into.Min, into.Max = decimal128.FromI64(lo), decimal128.FromI64(hi)
	} else {
		into.Min, into.Max = lo, hi
	}
}

// boundFloats compares floats as integers, which puts NaNs at the two ends.
func boundFloats[F float32 | float64, T word](into *stats.Column, patterns []T) {
	sign := bitsOf[T]() - 1
	magnitude := ^(T(1) << sign)
	ordered := func(v T) T { return v ^ v>>sign&magnitude } // its own inverse
	lo, hi := ordered(patterns[0]), ordered(patterns[0])
	for _, v := range patterns {
		lo, hi = min(lo, ordered(v)), max(hi, ordered(v))
	}
	bounds := column.Reinterpret[F]([]T{ordered(lo), ordered(hi)})
	least, greatest := float64(bounds[0]), float64(bounds[1])
	if math.IsNaN(least) || math.IsNaN(greatest) {
		return
	}
	// Parquet wants a zero bound to take in both zeros.
	if least == 0 {
		least = math.Copysign(0, -1)
	}
	if greatest == 0 {
		greatest = 0
	}
	into.Min, into.Max = least, greatest
}

func boundDecimals(into *stats.Column, v *flat.Vector) {
	lo := readDecimal(v.At(0))
	hi := lo
	for data := v.Data; len(data) > 0; data = data[v.Width:] {
		if value := readDecimal(data[:v.Width]); below(value, lo) {
			lo = value
		} else if below(hi, value) {
			hi = value
		}
	}
	into.Min, into.Max = lo, hi
}

// below is a.Less(b) without its branch on the high words, which mixed signs make unpredictable.
func below(a, b decimal128.Num) bool {
	const sign = 1 << 63
	_, borrow := bits.Sub64(a.LowBits(), b.LowBits(), 0)
	_, borrow = bits.Sub64(uint64(a.HighBits())^sign, uint64(b.HighBits())^sign, borrow)
	return borrow != 0
}

// boundStrings rules most values out by their first eight bytes.
func boundStrings(into *stats.Column, v *flat.Vector) {
	lo, hi := v.At(0), v.At(0)
	loPrefix, hiPrefix := prefix(lo, len(lo)), prefix(hi, len(hi))
	data, start := v.Data, v.Offsets[0]
	for _, end := range v.Offsets[1:] {
		if p := prefix(data[start:], int(end-start)); p <= loPrefix || p >= hiPrefix {
			value := data[start:end]
			if p <= loPrefix && bytes.Compare(value, lo) < 0 {
				lo, loPrefix = value, p
			} else if p >= hiPrefix && bytes.Compare(value, hi) > 0 {
				hi, hiPrefix = value, p
			}
		}
		start = end
	}
	into.Min, into.Max = string(lo[:min(len(lo), BoundBytes)]), string(hi[:min(len(hi), BoundBytes)])
	into.MaxIsCut = len(hi) > BoundBytes
}

// prefix returns the first eight of size bytes, padded with zeros, in an order-keeping form.
func prefix(data []byte, size int) uint64 {
	if len(data) < 8 {
		var padded [8]byte
		copy(padded[:], data)
		data = padded[:]
	}
	return binary.BigEndian.Uint64(data) &^ (^uint64(0) >> (8 * uint(size)))
}

// appendStatistics adds the fields of a Statistics. A string bound that may have
// been cut is left out with its twin, since a reader would take it for a real value.
func appendStatistics(m *compact, t types.Type, s stats.Column) {
	m.i64(3, s.Nulls)
	if s.Min == nil {
		return
	}
	var loScratch, hiScratch [BoundBytes]byte
	lo, hi := appendBound(loScratch[:0], t, s.Min), appendBound(hiScratch[:0], t, s.Max)
	if max(len(lo), len(hi)) < BoundBytes {
		m.binary(5, string(hi))
		m.binary(6, string(lo))
	}
}

// appendBound adds the physical form of a bound.
func appendBound(dst []byte, t types.Type, bound any) []byte {
	physical, width := physicalType(t)
	var pattern uint64
	switch v := bound.(type) {
	case string:
		return append(dst, v...)
	case bool:
		if v {
			return append(dst, 1)
		}
		return append(dst, 0)
	case int64:
		pattern = uint64(v)
	case float64:
		pattern = math.Float64bits(v)
		if physical == format.Float {
			pattern = uint64(math.Float32bits(float32(v)))
		}
	case decimal128.Num:
		if physical == format.FixedLenByteArray {
			return appendDecimal(dst, v, width)
		}
		pattern = v.LowBits()
	}
	if width == 4 {
		return binary.LittleEndian.AppendUint32(dst, uint32(pattern))
	}
	return binary.LittleEndian.AppendUint64(dst, pattern)
}
