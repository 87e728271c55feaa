package rowkey_test

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/testkit/random"
)

// ladders returns, for each type, awkward values in strictly rising order.
func ladders(t *testing.T) []arrow.Array {
	long, text := strings.Repeat("z", 70), column.Strings{Offsets: []int32{0}}
	for _, s := range []string{"", "\x00", "\x00\x00", "\x00\xff", "\x01", "a", "a\x00", "ab", long, long + "a", long + "b", "\xff"} {
		text.Data = append(text.Data, s...)
		text.Offsets = append(text.Offsets, int32(len(text.Data)))
	}
	texts, err := column.FromStrings(arrow.BinaryTypes.Binary, text, nil)
	if err != nil {
		t.Fatal(err)
	}
	p := arrow.PrimitiveTypes
	return []arrow.Array{
		texts,
		column.FromBits(2, []byte{2}, nil),
		column.FromValues(p.Int8, []int8{-128, -1, 0, 127}, nil),
		column.FromValues(p.Int16, []int16{math.MinInt16, -1, 0, 255, 256}, nil),
		column.FromValues(p.Date32, []int32{math.MinInt32, -1, 0, 1 << 16, math.MaxInt32}, nil),
		column.FromValues(p.Int64, []int64{math.MinInt64, -1, 0, 1 << 32, math.MaxInt64}, nil),
		column.FromValues(p.Float32, []float32{-2, -1e-40, 0, 1, float32(math.Inf(1)), float32(math.NaN())}, nil),
		column.FromValues(p.Float64, []float64{math.Inf(-1), -2, -1, 0, 5e-324, math.Inf(1), -math.NaN()}, nil),
		column.FromValues(&arrow.Decimal128Type{Precision: 38}, []decimal128.Num{
			decimal128.New(-2, 5), decimal128.FromI64(-1), {}, decimal128.FromU64(1 << 63), decimal128.New(1, 0),
		}, nil),
	}
}

// compareRungs orders two places on a ladder, where -1 is NULL.
func compareRungs(a, b int32, order rowkey.Order) int {
	if anyNull := a < 0 || b < 0; anyNull && order.NullsLast || !anyNull && order.Descending {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

func TestKeysSortAndCompareAsTheirRowsDo(t *testing.T) {
	all := ladders(t)
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		n, width := random.IntN(600), 1+random.IntN(3)
		if seed%100 == 0 {
			n, width = 60_000, 3 // enough for several radix passes
		}
		columns, orders, rungs := make([]arrow.Array, width), make([]rowkey.Order, width), make([][]int32, width)
		for c := range columns {
			ladder := all[random.IntN(len(all))]
			for range n + 1 {
				rungs[c] = append(rungs[c], random.Int32N(int32(ladder.Len())+1)-1)
			}
			whole, _ := column.Take(ladder, rungs[c])
			columns[c], rungs[c] = array.NewSlice(whole, 1, int64(n+1)), rungs[c][1:]
			orders[c] = rowkey.Order{Descending: random.IntN(2) == 0, NullsLast: random.IntN(2) == 0}
		}
		compare := func(a, b int32) (result int) {
			for c := range columns {
				result = cmp.Or(result, compareRungs(rungs[c][a], rungs[c][b], orders[c]))
			}
			return result
		}
		keys, err := rowkey.Encode(columns, orders, n)
		if err != nil {
			t.Fatal(err)
		}
		var sorted []int32
		half := n / 2
		for _, at := range rowkey.Sort([]column.Strings{{Offsets: keys.Offsets[:half+1], Data: keys.Data}, {Offsets: keys.Offsets[half:], Data: keys.Data}}) {
			sorted = append(sorted, int32(at.Chunk()*half+at.Row()))
		}
		if len(slices.Compact(slices.Sorted(slices.Values(sorted)))) != n {
			t.Fatalf("seed %d: rows were lost", seed)
		}
		for i := 1; i < n; i++ {
			a, b := sorted[i-1], sorted[i]
			if want := compare(a, b); cmp.Or(want, cmp.Compare(a, b)) > 0 || bytes.Compare(keys.At(int(a)), keys.At(int(b))) != want {
				t.Fatalf("seed %d: rows %d and %d have keys %x and %x", seed, a, b, keys.At(int(a)), keys.At(int(b)))
			}
		}
	}
}

func TestShortKeysAreEqualWhenPlainOnesAre(t *testing.T) {
	all := ladders(t)
	for _, first := range all {
		for _, second := range all {
			var left, right []int32 // every pair of values, with NULL, twice
			for i := range 2 * (first.Len() + 1) * (second.Len() + 1) {
				left = append(left, int32(i%(first.Len()+1)-1))
				right = append(right, int32(i/(first.Len()+1)%(second.Len()+1)-1))
			}
			a, _ := column.Take(first, left)
			b, _ := column.Take(second, right)
			keys, err := rowkey.EncodeShort([]arrow.Array{a, b}, len(left))
			if err != nil {
				t.Fatal(err)
			}
			seen, pairs := map[string]bool{}, len(left)/2
			for row := range pairs {
				key := keys.At(row)
				if seen[string(key)] || !bytes.Equal(key, keys.At(pairs+row)) {
					t.Fatalf("%s and %s: row %d has the key %x", a.DataType(), b.DataType(), row, key)
				}
				seen[string(key)] = true
			}
		}
	}
}

func TestDifferingTellsZerosApartButNotNaNs(t *testing.T) {
	otherNaN := math.Float64frombits(math.Float64bits(math.NaN()) ^ 1<<63)
	a := column.FromValues(arrow.PrimitiveTypes.Float64, []float64{1, 0, math.NaN(), math.NaN(), 2}, nil)
	b := column.FromValues(arrow.PrimitiveTypes.Float64, []float64{1, math.Copysign(0, -1), otherNaN, 3, 4}, nil)
	if got, err := rowkey.Differing([]arrow.Array{a, a}, []arrow.Array{b, a}); err != nil || !slices.Equal(got, []int32{1, 3, 4}) {
		t.Errorf("the rows %v differ, %v; want 1, 3 and 4", got, err)
	}
}

func TestDifferingAgreesWithExactKeys(t *testing.T) {
	const rows = 200
	for seed := range 300 {
		g := random.New(seed)
		all := g.Array(g.Field("c", g.IntN(2), 2), rows+1, nil)
		a, b := []arrow.Array{array.NewSlice(all, 0, rows)}, []arrow.Array{array.NewSlice(all, 1, rows+1)}
		keys, err := rowkey.EncodeExact([]arrow.Array{all}, rows+1)
		if err != nil {
			t.Fatal(err)
		}
		var want []int32
		for row := range rows {
			if !bytes.Equal(keys.At(row), keys.At(row+1)) {
				want = append(want, int32(row))
			}
		}
		if got, err := rowkey.Differing(a, b); err != nil || !slices.Equal(got, want) {
			t.Fatalf("seed %d, %s: the rows %v differ, %v; want %v", seed, all.DataType(), got, err, want)
		}
	}
}
