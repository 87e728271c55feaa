package extsort_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	arrowmemory "github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/testkit/columntest"
)

var schema = arrow.NewSchema([]arrow.Field{
	{Name: "k", Type: arrow.PrimitiveTypes.Int16, Nullable: true},
	{Name: "s", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "id", Type: &arrow.Decimal128Type{Precision: 20}},
	{Name: "odd", Type: arrow.FixedWidthTypes.Boolean},
	{Name: "nothing", Type: arrow.Null, Nullable: true},
}, nil)

// row has NULL for a k of 0 and for an empty s.
type row struct {
	k  int16
	s  string
	id int64
}

func randomRows(random *rand.Rand, n, longest int) []row {
	rows := make([]row, n)
	for i := range rows {
		rows[i] = row{int16(random.IntN(40) - 20), strings.Repeat("ab"[random.IntN(2):], random.IntN(longest/2)), int64(i)}
	}
	return rows
}

// batchOf returns rows as a slice at an odd offset.
func batchOf(alloc arrowmemory.Allocator, rows []row) arrow.Record {
	b := array.NewRecordBuilder(alloc, schema)
	defer b.Release()
	for _, r := range append([]row{{s: "skipped"}}, rows...) {
		b.Field(0).(*array.Int16Builder).AppendValues([]int16{r.k}, []bool{r.k != 0})
		b.Field(1).(*array.StringBuilder).AppendValues([]string{r.s}, []bool{r.s != ""})
		b.Field(2).(*array.Decimal128Builder).Append(decimal128.FromI64(r.id))
		b.Field(3).(*array.BooleanBuilder).Append(r.id%2 == 1)
		b.Field(4).AppendNull()
	}
	whole := b.NewRecord()
	defer whole.Release()
	return whole.NewSlice(1, whole.NumRows())
}

// stream gives rows in batches of up to most, and then end. The test fails if one is never released.
func stream(t *testing.T, random *rand.Rand, rows []row, most int, end error) array.RecordReader {
	alloc := arrowmemory.NewCheckedAllocator(arrowmemory.DefaultAllocator)
	t.Cleanup(func() { alloc.AssertSize(t, 0) })
	return column.NewReader(schema, func() (arrow.Record, error) {
		if len(rows) == 0 {
			return nil, end
		}
		some := rows[:min(random.IntN(most+1), len(rows))]
		rows = rows[len(some):]
		return batchOf(alloc, some), nil
	}, nil)
}

var keys = []extsort.Key{{Column: 0, Order: rowkey.Order{Descending: true, NullsLast: true}}, {Column: 1}}

func sortedLines(rows []row) []string {
	rank := func(r row) int {
		if r.k == 0 {
			return 1000
		}
		return -int(r.k)
	}
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.s, b.s)) })
	return columntest.BatchLines(batchOf(arrowmemory.DefaultAllocator, rows), " ")
}

func TestAnyBudgetGivesTheStableOrder(t *testing.T) {
	for seed, c := range []struct {
		name                     string
		rows, longest, batchRows int
		budget                   int64
		leastSpilled             int64
	}{
		{"no rows", 0, 8, 10, 1 << 30, 0},
		{"in memory", 20_000, 8, 3000, 1 << 30, 0},
		{"one merge", 20_000, 8, 3000, 1 << 20, 500_000},
		{"several passes", 20_000, 8, 100, 64 << 10, 2_000_000},
		{"one huge batch", 20_000, 8, 1 << 30, 512 << 10, 500_000},
		{"values of 100 kB", 300, 100_000, 20, 4 << 20, 10_000_000},
	} {
		t.Run(c.name, func(t *testing.T) {
			random, budget := rand.New(rand.NewPCG(uint64(seed), 0)), memory.New(c.budget)
			rows := randomRows(random, c.rows, c.longest)
			sorted := extsort.Sort(memory.With(t.Context(), budget), stream(t, random, rows, c.batchRows, io.EOF), keys)
			defer sorted.Release()
			got, err := columntest.Lines(sorted, " ")
			if err != nil || !slices.Equal(got, sortedLines(rows)) {
				t.Errorf("%d rows are not the %d in order; error %v", len(got), len(rows), err)
			}
			if spilled := budget.Spilled(); spilled < c.leastSpilled || c.leastSpilled == 0 && spilled > 0 {
				t.Errorf("%d bytes went to disk, want %d or more", spilled, c.leastSpilled)
			}
			if budget.Peak() > c.budget*5/4 || budget.Held() != 0 {
				t.Errorf("the sort held %d bytes of %d, and kept %d", budget.Peak(), c.budget, budget.Held())
			}
		})
	}
}

func TestRowsThatComeNearlyInOrderAreSortedToo(t *testing.T) {
	for _, limit := range []int64{256 << 10, 8 << 20} {
		random, budget := rand.New(rand.NewPCG(uint64(limit), 0)), memory.New(limit)
		rows := make([]row, 20_000)
		for i := range rows {
			rows[i] = row{k: int16(500 - i/50), id: int64(i)}
			if random.IntN(3000) == 0 {
				rows[i].k = int16(1 + random.IntN(500))
			}
		}
		sorted := extsort.Sort(memory.With(t.Context(), budget), stream(t, random, rows, 500, io.EOF), keys)
		got, err := columntest.Lines(sorted, " ")
		sorted.Release()
		if err != nil || !slices.Equal(got, sortedLines(rows)) {
			t.Errorf("on %d bytes, %d rows are not the %d in order; error %v", limit, len(got), len(rows), err)
		}
	}
}

func TestSortedRowsMakeRoomForTheirConsumer(t *testing.T) {
	random, budget := rand.New(rand.NewPCG(1, 0)), memory.New(2<<20)
	rows := randomRows(random, 8000, 100)
	sorted := extsort.Sort(memory.With(t.Context(), budget), stream(t, random, rows, 1000, io.EOF), keys)
	defer sorted.Release()
	if !sorted.Next() || budget.Spilled() > 0 {
		t.Fatalf("the rows should fit; error %v", sorted.Err())
	}
	first := columntest.BatchLines(sorted.Record(), " ")
	budget.Account().Add(budget.Limit() / 2)
	budget.Account().Fits(budget.Limit())
	rest, err := columntest.Lines(sorted, " ")
	if err != nil || budget.Spilled() == 0 || !slices.Equal(append(first, rest...), sortedLines(rows)) {
		t.Errorf("%d rows, with %d bytes spilled; error %v", len(first)+len(rest), budget.Spilled(), err)
	}
}

func TestAFailedSortSaysWhyAndKeepsNothing(t *testing.T) {
	broken := errors.New("the input broke")
	for want, prepare := range map[string]func(t *testing.T, cancel func()) error{
		broken.Error():     func(*testing.T, func()) error { return broken },
		"context canceled": func(_ *testing.T, cancel func()) error { cancel(); return io.EOF },
		"missing (TMPDIR)": func(t *testing.T, _ func()) error {
			t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
			return io.EOF
		},
	} {
		t.Run(want, func(t *testing.T) {
			random, budget := rand.New(rand.NewPCG(1, 0)), memory.New(64<<10)
			ctx, cancel := context.WithCancel(memory.With(t.Context(), budget))
			defer cancel()
			sorted := extsort.Sort(ctx, stream(t, random, randomRows(random, 5000, 8), 100, prepare(t, cancel)), keys)
			defer sorted.Release()
			if sorted.Next() || sorted.Err() == nil || !strings.Contains(sorted.Err().Error(), want) || budget.Held() != 0 {
				t.Errorf("got %v, with %d bytes held", sorted.Err(), budget.Held())
			}
		})
	}
}
