package intern_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/intern"
)

func idsByMap[T comparable](values []T) (ids []int32, distinct int) {
	seen := map[T]int32{}
	for _, v := range values {
		if _, ok := seen[v]; !ok {
			seen[v] = int32(len(seen))
		}
		ids = append(ids, seen[v])
	}
	return ids, len(seen)
}

func TestNumbersAgreeWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	// Folded multiples of the last stride, the inverse of the table's first factor, all want one slot.
	for _, stride := range []uint64{1, 1 << 48, 86_400_000_000, 0xf1de83e19937733d} {
		values := make([]uint64, 50_000)
		for i := range values {
			values[i] = random.Uint64N(20_000) * stride
			values[i] ^= values[i] >> 32
		}
		want, distinct := idsByMap(values)
		var table intern.Numbers
		for _, limit := range []int{distinct - 1, distinct, math.MaxInt} {
			table.Reset(0)
			got := make([]int32, len(values))
			if ok := intern.AddNumbers(&table, values, got, limit); ok != (limit >= distinct) || ok && !slices.Equal(got, want) {
				t.Errorf("stride %d, limit %d of %d: got %v and other ids", stride, limit, distinct, ok)
			}
		}
	}
}

func TestStringsThatDifferInOneByteOrInLengthStayApart(t *testing.T) {
	for _, longest := range []int{8, 9, 60} {
		checkStringsUpTo(t, longest)
	}
}

func checkStringsUpTo(t *testing.T, longest int) {
	var values []string
	for size := range longest + 1 {
		values = append(values, strings.Repeat("\x00", size))
		for at := range size {
			values = append(values, strings.Repeat("\x00", at)+"x"+strings.Repeat("\x00", size-at-1))
		}
	}
	values = slices.Repeat(values, 20)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	v := flat.Vector{Rows: len(values), Offsets: []int32{0}}
	for _, s := range values {
		v.Data = append(v.Data, s...)
		v.Offsets = append(v.Offsets, int32(len(v.Data)))
	}
	var table intern.Strings
	table.Reset(0)
	got := make([]int32, len(values))
	want, distinct := idsByMap(values)
	if !table.Add(&v, got, distinct) || !slices.Equal(got, want) {
		t.Fatal("the ids differ from a map's")
	}
	for i, id := range got {
		if string(table.Values.At(int(id))) != values[i] {
			t.Fatalf("value %d is %q, want %q", id, table.Values.At(int(id)), values[i])
		}
	}
}
