package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/format/columnar"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func randomBytes(rng *rand.Rand, size int) []byte {
	data := make([]byte, size, size+padding)
	for i := range data[:cap(data)] {
		data[:cap(data)][i] = byte(rng.Uint32())
	}
	return data
}

func TestSpreadMovesEachValueToItsRow(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		count, share := 1+rng.IntN(200), rng.Float64()*1.2
		rows, want, valid := make([]int, count), make([]int, count), make([]byte, (count+7)/8)
		dense := 0
		for i := range want {
			if rng.Float64() < share {
				valid[i/8] |= 1 << (i % 8)
				rows[dense] = dense + 1
				dense++
			}
			want[i] = dense
		}
		spread(rows, dense, valid)
		if !slices.Equal(rows, want) {
			t.Fatalf("bitmap %08b gives %v, want %v", valid, rows, want)
		}
	}
}

func TestByteArraysOfEveryLengthOutgrowTheirBuffer(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for _, longest := range []int{0, 15, 16, 17, 48, 49, 300} {
		want := make([][]byte, 100)
		var page []byte
		for i := range want {
			want[i] = randomBytes(rng, max(rng.IntN(longest+1), longest*one(i == 0)))
			page = append(binary.LittleEndian.AppendUint32(page, uint32(len(want[i]))), want[i]...)
		}
		page = slices.Grow(page, padding)
		d := &dictionary{values: newValues(0, len(want), 0), longest: longest}
		testenv.Check(t, (&plainBytes{page}).decode(d.values, len(want)))
		picks := make([]int32, 300)
		for i := range picks {
			picks[i] = rng.Int32N(int32(len(want)))
		}
		got := newValues(0, len(picks), 0)
		testenv.Check(t, d.lookUp(got, picks))
		for i, pick := range picks {
			if !bytes.Equal(got.at(i), want[pick]) {
				t.Fatalf("value %d is %x, want %x", i, got.at(i), want[pick])
			}
		}

		for _, stray := range []int32{-1, int32(len(want))} {
			if err := d.lookUp(newValues(0, 2, 0), []int32{0, stray}); !errors.Is(err, errIndex) {
				t.Errorf("position %d gives %v", stray, err)
			}
		}
		err := (&plainBytes{page[:len(page)-1]}).decode(newValues(0, len(want), 0), len(want))
		if !errors.Is(err, errValuesShort) {
			t.Errorf("a page that lacks a byte gives %v", err)
		}
	}
}

func TestDecimalsOfEveryWidthKeepTheirValue(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	for width := 1; width <= 16; width++ {
		got := make([]decimal128.Num, 50)
		data := randomBytes(rng, len(got)*width)
		widenDecimals(got, data, width)
		for i, stored := range slices.Collect(slices.Chunk(data, width)) {
			want := new(big.Int).SetBytes(stored)
			want.Sub(want, new(big.Int).Lsh(big.NewInt(int64(stored[0]>>7)), uint(8*width)))
			if got[i].BigInt().Cmp(want) != 0 {
				t.Fatalf("%x is %s, want %s", stored, got[i].BigInt(), want)
			}
		}
	}
}

func TestTimesAreConvertedInPlaceOnlyIfNoneWouldChange(t *testing.T) {
	for _, c := range []struct {
		unit         arrow.TimeUnit
		cut          bool
		stored, want []int64
	}{
		{arrow.Millisecond, false, []int64{-1, 2}, []int64{-1000, 2000}},
		{arrow.Millisecond, false, []int64{1, math.MinInt64/1000 - 1}, nil},
		{arrow.Millisecond, false, []int64{1, math.MaxInt64/1000 + 1}, nil},
		{arrow.Nanosecond, false, []int64{-1000, 2000}, []int64{-1, 2}},
		{arrow.Nanosecond, false, []int64{1000, -1}, nil},
		{arrow.Nanosecond, true, []int64{1999, -1}, []int64{1, -1}},
	} {
		got := slices.Clone(c.stored)
		done := toMicros(got, c.unit, columnar.Options{CutNanoseconds: c.cut})
		if done != (c.want != nil) || done && !slices.Equal(got, c.want) || !done && !slices.Equal(got, c.stored) {
			t.Errorf("%v %s gives %v, %t; want %v", c.stored, c.unit, got, done, c.want)
		}
	}
}
