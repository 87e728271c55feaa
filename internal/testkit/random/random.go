// Package random makes seeded random schemas and arrays, for property tests.
package random

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// Generator makes random tables, with the distributions that the encodings tell apart.
type Generator struct{ *rand.Rand }

// New returns the generator of a seed.
func New(seed int) Generator { return Generator{rand.New(rand.NewPCG(uint64(seed), 1))} }

// OneOf picks a choice.
func OneOf[T any](g Generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// FlatTypes has each kind of flat type. The last two are BINARY and the null type.
var FlatTypes = []types.Type{
	types.Of(types.Boolean), types.Of(types.TinyInt), types.Of(types.SmallInt), types.Of(types.Int), types.Of(types.BigInt),
	types.Of(types.Float), types.Of(types.Double), types.Of(types.Date), types.Of(types.Timestamp), types.Of(types.TimestampNTZ),
	types.DecimalOf(9, 2), types.DecimalOf(10, 0), types.DecimalOf(18, 18), types.DecimalOf(19, 4), types.DecimalOf(26, 2), types.DecimalOf(38, 9),
	types.Of(types.String), types.Of(types.String), types.Of(types.String), types.Of(types.Binary), types.Of(types.Null),
}

// Table returns a canonical batch and the names of its partition columns. The others nest up to some depth.
func (g Generator) Table(rows, depth int) (data arrow.Record, keys []string) {
	var fields []arrow.Field
	var arrays []arrow.Array
	add := func(name string, arr arrow.Array) {
		at := g.IntN(len(fields) + 1)
		fields = slices.Insert(fields, at, arrow.Field{Name: name, Type: arr.DataType(), Nullable: arr.NullN() > 0 || g.IntN(2) == 0})
		arrays = slices.Insert(arrays, at, arr)
	}
	for i := range 1 + g.IntN(6-depth) {
		field := g.Field(fmt.Sprint("c", i), depth-g.IntN(min(depth, 2)+1), 3)
		add(field.Name, g.Array(field, rows, nil))
	}
	levels := OneOf(g, 0, 1, 1, 1, 2, 3)
	for i := range levels {
		keys = append(keys, fmt.Sprint("k", i))
		add(keys[i], g.Column(OneOf(g, FlatTypes[:len(FlatTypes)-2]...), rows, 1+g.IntN(OneOf(g, 3, 60/levels/levels)), true))
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, int64(rows)), keys
}

// Field returns a field that nests to some depth, with structs of up to that many members.
func (g Generator) Field(name string, depth, members int) types.Field {
	f := types.Field{Name: name, Type: OneOf(g, FlatTypes...), Nullable: g.IntN(3) > 0}
	switch kind := g.IntN(3); {
	case depth == 0:
		f.Nullable = f.Nullable || f.Type.Kind == types.Null
	case kind == 0:
		f.Type = types.Type{Kind: types.Array, Fields: []types.Field{g.Field(types.ElementName, depth-1, members)}}
	case kind == 1:
		f.Type = types.MapOf(OneOf(g, FlatTypes[:len(FlatTypes)-1]...), types.Type{})
		f.Type.Fields[1] = g.Field(types.ValueName, depth-1, members)
	default:
		f.Type = types.StructOf(g.Field("m0", depth-1, members))
		for i := range g.IntN(members) {
			f.Type.Fields = append(f.Type.Fields, g.Field(fmt.Sprint("m", i+1), g.IntN(depth), members))
		}
	}
	return f
}

// Array returns rows of a field. Those that hidden marks lie below a NULL, and so may be NULL whatever the field says.
// Each level is a slice of a longer array, and NULLs keep their children.
func (g Generator) Array(f types.Field, rows int, hidden []bool) arrow.Array {
	skipped := OneOf(g, 0, 0, 3, 13)
	n := skipped + rows
	hidden = append(slices.Repeat([]bool{true}, skipped), append(slices.Clone(hidden), make([]bool, rows-len(hidden))...)...)
	valid, nullShare, onlyUpTo := column.NewBitmap(n), OneOf(g, 0, 0, 0, 0.001, 0.1, 0.1, 0.5, 0.9, 1), OneOf(g, n, n, n/2)
	for i := range n {
		mayBeNull := (f.Nullable || hidden[i]) && f.Name != types.KeyName && i < onlyUpTo
		isNull := mayBeNull && g.Float64() < nullShare
		bitutil.SetBitTo(valid, i, !isNull)
		hidden[i] = hidden[i] || isNull
	}
	dt, buffers := column.ArrowField(f).Type, []*memory.Buffer{memory.NewBufferBytes(valid)}
	var children []arrow.ArrayData
	switch f.Type.Kind {
	case types.Null:
		return array.NewNull(rows)
	case types.Struct:
		children = each(f.Type.Fields, func(member types.Field) arrow.ArrayData { return g.Array(member, n, hidden).Data() })
	case types.Array, types.Map:
		offsets, below := g.offsets(hidden)
		buffers = append(buffers, memory.NewBufferBytes(column.Reinterpret[byte](offsets)))
		children = each(f.Type.Fields, func(child types.Field) arrow.ArrayData { return g.Array(child, len(below), below).Data() })
		if entries, ok := dt.(*arrow.MapType); ok {
			children = []arrow.ArrayData{array.NewData(entries.Elem(), len(below), []*memory.Buffer{nil}, children, 0, 0)}
		}
	default:
		buffers = append(buffers, g.draw(f.Type, n, max(1, OneOf(g, 1, 3, 200, n/5, n, n)), false).Data().Buffers()[1:]...)
	}
	nulls := rows - bitutil.CountSetBits(valid, skipped, rows)
	return array.MakeFromData(array.NewData(dt, rows, buffers, children, nulls, skipped))
}

// offsets returns the bounds of some lists, and which of their elements are hidden.
func (g Generator) offsets(hidden []bool) (offsets []int32, below []bool) {
	longest, shortest := OneOf(g, 0, 1, 2, 2, 4), OneOf(g, 0, 0, 1)
	below = slices.Repeat([]bool{true}, g.IntN(3))
	for _, isHidden := range hidden {
		offsets = append(offsets, int32(len(below)))
		for range max(shortest, g.IntN(longest+1)) {
			below = append(below, isHidden)
		}
	}
	return append(offsets, int32(len(below))), below
}

// draw picks rows from some distinct values.
func (g Generator) draw(t types.Type, rows, distinct int, isKey bool) arrow.Array {
	picks := make([]int32, rows)
	pattern := g.IntN(4)
	for i := range picks {
		picks[i] = int32([]int{g.IntN(distinct), i % distinct, i * distinct / rows, g.IntN(1 + g.IntN(distinct))}[pattern])
	}
	arr, _ := column.Take(g.values(t, distinct, isKey), picks)
	return arr
}

// Column draws rows from some distinct values, and hides some behind NULLs, whose slots stay filled.
func (g Generator) Column(t types.Type, rows, distinct int, isKey bool) arrow.Array {
	if t.Kind == types.Null {
		return array.NewNull(rows)
	}
	full := g.draw(t, rows, distinct, isKey)
	nullShare := OneOf(g, 0, 0, 0, 0.001, 0.1, 0.9, 1)
	if nullShare == 0 {
		return full
	}
	valid, onlyUpTo := column.NewBitmap(rows), OneOf(g, rows, rows, rows/2)
	for i := range rows {
		bitutil.SetBitTo(valid, i, i >= onlyUpTo || g.Float64() >= nullShare)
	}
	buffers := append([]*memory.Buffer{memory.NewBufferBytes(valid)}, full.Data().Buffers()[1:]...)
	return array.MakeFromData(array.NewData(full.DataType(), rows, buffers, nil, array.UnknownNullCount, 0))
}

func (g Generator) values(t types.Type, n int, isKey bool) arrow.Array {
	dt, integers := column.ArrowType(t), g.integers(n)
	switch {
	case t.Kind == types.Boolean:
		return column.FromBits(n, column.Reinterpret[byte](integers), nil)
	case t.Kind == types.Float:
		return column.FromValues(dt, each(g.floats(integers), func(v float64) float32 { return float32(v) }), nil)
	case t.Kind == types.Double:
		return column.FromValues(dt, g.floats(integers), nil)
	case t.Kind == types.Decimal:
		return column.FromValues(dt, g.decimals(integers, t.Precision), nil)
	case column.Width(dt) == 0:
		return g.strings(dt, integers, isKey)
	}
	var data []byte
	for _, v := range integers {
		if isKey && t.Kind >= types.Date {
			v %= 100_000
		}
		data = binary.LittleEndian.AppendUint64(data, uint64(v))[:len(data)+column.Width(dt)]
	}
	return array.MakeFromData(array.NewData(dt, n, []*memory.Buffer{nil, memory.NewBufferBytes(data)}, nil, 0, 0))
}

func each[From, To any](values []From, f func(From) To) (mapped []To) {
	for _, v := range values {
		mapped = append(mapped, f(v))
	}
	return mapped
}

// integers are noise of any width, on a slope, with or without extremes.
func (g Generator) integers(n int) []int64 {
	values, shift, slope := make([]int64, n), g.IntN(64), OneOf[int64](g, 0, 0, 1, -1000)
	base, extremes := OneOf(g, 0, int64(g.Uint64())), g.IntN(3) == 0
	for i := range values {
		values[i] = base + int64(i)*slope + int64(g.Uint64())>>shift
		if extremes && g.IntN(20) == 0 {
			values[i] = OneOf[int64](g, math.MinInt64, math.MaxInt64, math.MinInt32, math.MaxInt32, 0)
		}
	}
	return values
}

func (g Generator) floats(integers []int64) []float64 {
	special := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), -math.NaN()}[:1+g.IntN(6)]
	positive := g.IntN(3) == 0
	return each(integers, func(v int64) float64 {
		if g.IntN(4) == 0 {
			return OneOf(g, special...)
		}
		if positive {
			return math.Abs(float64(v))
		}
		return float64(v) / 100
	})
}

func (g Generator) decimals(integers []int64, precision int) []decimal128.Num {
	largest, wide := decimal128.GetMaxValue(int32(precision)), g.IntN(2) == 0
	return each(integers, func(v int64) decimal128.Num {
		d := decimal128.FromI64(v)
		if wide {
			d = decimal128.New(v>>1, g.Uint64())
		}
		if g.IntN(200) == 0 {
			return OneOf(g, largest, largest.Negate())
		}
		_, rest := d.Div(largest)
		return rest
	})
}

func (g Generator) strings(dt arrow.DataType, integers []int64, isKey bool) arrow.Array {
	prefix, longest := OneOf(g, "", "", "é/", "a common prefix of some length "), OneOf(g, 1, 12, 60)
	if !isKey && g.IntN(8) == 0 {
		prefix = strings.Repeat("x", 250)
	}
	s := column.Strings{Offsets: []int32{0}}
	for _, v := range integers {
		text := strings.Repeat(fmt.Sprintf("%x\x00", uint64(v)), 30)[:g.IntN(longest+1)]
		if s.Data = append(s.Data, prefix+text...); dt.ID() == arrow.BINARY && text != "" {
			s.Data[len(s.Data)-len(text)] = byte(v)
		}
		s.Offsets = append(s.Offsets, int32(len(s.Data)))
	}
	arr, _ := column.FromStrings(dt, s, nil)
	return arr
}

// Batches cuts data into slices at odd offsets.
func (g Generator) Batches(data arrow.Record) (batches []arrow.Record) {
	rows := data.NumRows()
	largest := OneOf(g, rows/200+1, rows/5+1, 4*rows)
	for from := int64(0); from < rows; {
		to := min(rows, from+g.Int64N(largest+1))
		batches = append(batches, data.NewSlice(from, to))
		from = to
	}
	return batches
}
