package expr

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/decimal"
	"github.com/skeplake/skep/internal/data/types"
)

// hash gives the codes of Hive 2, which scripts use to pick buckets and samples. NULL counts as 0.
func hash(s *site) (*node, error) {
	return s.safe().nodeTakingNulls(intType, func(f *frame) (arrow.Array, error) {
		codes := make([]int32, f.rows)
		for i, v := range f.args {
			code := hasherTakingNulls(v, s.args[i].typ, f.rows)
			for row := range f.valid.rows {
				codes[row] = 31*codes[row] + code(row)
			}
		}
		return column.FromValues(f.dt, codes, nil), nil
	}), nil
}

func hasherTakingNulls(v vector, t types.Type, rows int) func(row int) int32 {
	if v.NullN() == v.Len() {
		return func(int) int32 { return 0 }
	}
	valid, code := v.valid(rows), hasher(v, t)
	return func(row int) int32 {
		if !valid.has(row) {
			return 0
		}
		return code(row)
	}
}

func hasher(v vector, t types.Type) func(row int) int32 {
	switch t.Kind {
	case types.Array, types.Map, types.Struct:
		return nestedHasher(listsOf(v), t)
	case types.Boolean:
		return hashBy(v, func(x bool) int32 { return int32(bit(x)) })
	case types.TinyInt:
		return hashBy(v, func(x int8) int32 { return int32(x) })
	case types.SmallInt:
		return hashBy(v, func(x int16) int32 { return int32(x) })
	case types.Int, types.Date, types.Float:
		return read[int32](v)
	case types.BigInt, types.Double:
		return hashBy(v, hashWord)
	case types.Decimal:
		return hashBy(v, func(x decimal.Num) int32 { return hashDecimal(decimal.Trim(x, t.Scale)) })
	case types.Timestamp, types.TimestampNTZ:
		return hashBy(v, func(x instant) int32 { return hashWord(uint64(x.seconds()<<30 | int64(x.time().Nanosecond()))) })
	default:
		return hashBy(v, func(text []byte) int32 {
			code := int32(bit(t.Kind != types.String))
			for _, c := range text {
				code = 31*code + int32(int8(c))
			}
			return code
		})
	}
}

func nestedHasher(l lists, t types.Type) func(row int) int32 {
	parts := make([]func(int) int32, len(t.Fields))
	for i, field := range t.Fields {
		parts[i] = hasherTakingNulls(vector{Array: l.Children[i]}, field.Type, l.Slots())
	}
	return func(row int) (code int32) {
		if t.Kind == types.Struct {
			for _, part := range parts {
				code = 31*code + part(row&l.mask)
			}
			return code
		}
		for slot, end := l.span(row); slot < end; slot++ {
			if t.Kind == types.Map {
				code += parts[0](slot) ^ parts[1](slot)
			} else {
				code = 31*code + parts[0](slot)
			}
		}
		return code
	}
}

func hashBy[T any](v vector, code func(T) int32) func(row int) int32 {
	value := read[T](v)
	return func(row int) int32 { return code(value(row)) }
}

func hashWord(x uint64) int32 { return int32(x>>32 ^ x) }

// hashDecimal is the hash code of Java's BigDecimal.
func hashDecimal(v decimal.Num, scale int) int32 {
	var code int32
	size := v.Abs()
	for _, word := range [...]uint64{uint64(size.HighBits()), size.LowBits()} {
		code = 31*(31*code+int32(word>>32)) + int32(word&math.MaxUint32)
	}
	return 31*code*int32(v.Sign()) + int32(scale)
}
