package arrowipc_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/arrowipc"
	"github.com/skeplake/skep/internal/format/columnar"
	budget "github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func recordOf(arr arrow.Array) arrow.Record {
	schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: arr.DataType(), Nullable: true}}, nil)
	return array.NewRecord(schema, []arrow.Array{arr}, int64(arr.Len()))
}

func fromJSON(t testing.TB, dt arrow.DataType, values string) arrow.Array {
	t.Helper()
	arr, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(values))
	testenv.Check(t, err)
	return arr
}

// everyNesting has each nested layout in one column.
func everyNesting(t testing.TB) arrow.Record {
	number, word := arrow.PrimitiveTypes.Int32, sampleSchema.Field(5).Type
	return recordOf(fromJSON(t, arrow.StructOf(
		arrow.Field{Name: "large", Type: arrow.LargeListOf(arrow.ListOf(word)), Nullable: true},
		arrow.Field{Name: "fixed", Type: arrow.FixedSizeListOf(2, number), Nullable: true},
		arrow.Field{Name: "view", Type: arrow.ListViewOf(arrow.BinaryTypes.String), Nullable: true},
		arrow.Field{Name: "map", Type: arrow.MapOf(number, arrow.LargeListViewOf(number)), Nullable: true},
	), `[
		{"large": [["a", null], [], null], "fixed": [1, 2], "view": ["b", "c"], "map": [{"key": 3, "value": [4]}]},
		null,
		{"large": [], "fixed": null, "view": [null], "map": [{"key": 5, "value": null}, {"key": 6, "value": []}]}
	]`))
}

func TestEveryNestedLayoutIsRead(t *testing.T) {
	want := []string{"{[[a NULL] [] NULL] [1 2] [b c] [{3 [4]}]}", "NULL", "{[] NULL [NULL] [{5 NULL} {6 []}]}"}
	everyWay(t, everyNesting(t), 3, func(t *testing.T, got content) {
		if !slices.Equal(got.rows, want) {
			t.Errorf("got %q", got.rows)
		}
	})
}

func TestNestedBatchesKeepToTheBudget(t *testing.T) {
	// The long rows come together, so the average size of a row misleads.
	rows := make([]string, 20_000)
	for i := range rows {
		size := i % 3
		if i/100 == 7 {
			size = 1500
		}
		item := fmt.Sprintf(`{"n": %d, "text": "%040d"}`, i, i)
		rows[i] = "[" + strings.Join(slices.Repeat([]string{item}, size), ",") + "]"
	}
	arr := columntest.FromJSON(t, "array<struct<n:int,text:string>>", "["+strings.Join(rows, ",")+"]")
	want := columntest.Values(arr)
	readWithin(t, save(t, false, recordOf(arr), 20_000), want)
	readWithin(t, save(t, false, recordOf(arr), 20_000, ipc.WithLZ4()), want)
}

// listViews returns lists of one size that start anywhere in values.
func listViews(values arrow.Array, starts []int32, size int32) arrow.Record {
	buffers := []*memory.Buffer{
		nil,
		memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(starts)),
		memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(slices.Repeat([]int32{size}, len(starts)))),
	}
	data := array.NewData(arrow.ListViewOf(values.DataType()), len(starts), buffers, []arrow.ArrayData{values.Data()}, 0, 0)
	return recordOf(array.MakeFromData(data))
}

func TestOverlappingListsKeepToTheBudget(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	rec := listViews(fromJSON(t, arrow.BinaryTypes.String, `["`+long+`"]`), make([]int32, 100), 1)
	readWithin(t, save(t, false, rec, 100), slices.Repeat([]string{"[" + long + "]"}, 100))
}

// countedReader adds up the bytes that are read.
type countedReader struct {
	io.ReaderAt
	total atomic.Int64
}

func (c *countedReader) ReadAt(buf []byte, offset int64) (int, error) {
	c.total.Add(int64(len(buf)))
	return c.ReaderAt.ReadAt(buf, offset)
}

func TestShuffledListsAreNotReadOverAndOver(t *testing.T) {
	const rows = 5000
	values := array.NewStringBuilder(memory.DefaultAllocator)
	starts, want := make([]int32, rows), make([]string, rows)
	for row, slot := range rand.New(rand.NewPCG(1, 2)).Perm(rows) {
		values.Append(fmt.Sprintf("%1000d", row))
		starts[row], want[row] = int32(slot), fmt.Sprintf("[%1000d]", slot)
	}
	data := save(t, false, listViews(values.NewArray(), starts, 1), rows)
	ctx, file := budget.With(t.Context(), budget.New(16<<20)), &countedReader{ReaderAt: bytes.NewReader(data)}
	r, err := arrowipc.OpenFile(ctx, file, int64(len(data)))
	testenv.Check(t, err)
	got, err := drain(r.ReadColumns(ctx, columnar.All(r), columnar.Options{}))
	if err != nil || !slices.Equal(got.rows, want) || file.total.Load() > 5*int64(len(data)) {
		t.Errorf("got %d rows, %v, after reading %d bytes of %d", len(got.rows), err, file.total.Load(), len(data))
	}
}

func TestARowOfAnyDeclaredLengthIsRefused(t *testing.T) {
	_, err := drain(open(t.Context(), save(t, false, listViews(array.NewNull(1<<30), []int32{0, 0}, 1<<30), 2)))
	if !errors.Is(err, columnar.ErrRowTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestNestingPastTheLimitsIsRefused(t *testing.T) {
	deep := func(levels int) (dt arrow.DataType) {
		for dt = arrow.PrimitiveTypes.Int32; levels > 0; levels-- {
			dt = arrow.ListOf(dt)
		}
		return dt
	}
	wide := func(leaves int) arrow.DataType {
		fields := make([]arrow.Field, leaves)
		for i := range fields {
			fields[i] = arrow.Field{Name: fmt.Sprint("f", i), Type: arrow.PrimitiveTypes.Int32}
		}
		return arrow.StructOf(fields...)
	}
	for dt, want := range map[arrow.DataType]error{
		deep(100): nil, deep(101): types.ErrTooDeep, wide(10_000): nil, wide(10_001): types.ErrTooManyLeaves,
	} {
		if _, err := drain(open(t.Context(), save(t, false, recordOf(fromJSON(t, dt, "[]")), 1))); !errors.Is(err, want) {
			t.Errorf("%.40s gives %.200v; want %v", dt, err, want)
		}
	}
}
