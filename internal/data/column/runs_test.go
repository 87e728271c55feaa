package column_test

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/testkit/random"
)

func TestTakeRunsCopiesWhatTakeDoes(t *testing.T) {
	for seed := range 200 {
		g := random.New(seed)
		arr := array.NewSlice(g.Array(g.Field("c", seed%2, 3), 100, nil), int64(g.IntN(20)), 100)
		var runs []column.Run
		var rows []int32
		for from := int32(g.IntN(9)); int(from) < arr.Len(); from += int32(1 + g.IntN(9)) {
			run := column.Run{From: from, To: min(from+int32(1+g.IntN(20)), int32(arr.Len()))}
			for runs = append(runs, run); from < run.To; from++ {
				rows = append(rows, from)
			}
		}
		got, err := column.TakeRuns(arr, runs, new(column.Pool))
		want, _ := column.Take(arr, rows)
		if err != nil || got.Len() != len(rows) || got.NullN() != want.NullN() {
			t.Fatalf("seed %d: got %v, %v; want %v", seed, got, err, want)
		}
		for row := range rows {
			if a, b := column.AppendText(nil, got, row), column.AppendText(nil, want, row); string(a) != string(b) {
				t.Fatalf("seed %d, row %d: got %s; want %s", seed, row, a, b)
			}
		}
	}
}
