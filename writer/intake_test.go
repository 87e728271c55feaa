package writer_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	arrowmemory "github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/testkit/memstore"
	"github.com/skeplake/skep/writer"
)

// cutAtRandom gives large and small batches.
func cutAtRandom(data arrow.Record, random *rand.Rand) (batches []arrow.Record) {
	for from := int64(0); from < data.NumRows(); {
		to := min(from+1+random.Int64N(1<<(10+random.IntN(7))), data.NumRows())
		batches, from = append(batches, data.NewSlice(from, to)), to
	}
	return batches
}

func TestRowsAndPartitionsKeepTheirOrderOnManyCores(t *testing.T) {
	const rows = 300_000
	random := rand.New(rand.NewPCG(1, 1))
	keys := series(rows, func(i int) int { return random.IntN(1+i/1000) * 7919 % 1000 }) // new ones come throughout
	data := batchOf(longs(rows, func(i int) int { return keys[i] }), longs(rows, identity))
	var want []string
	for _, key := range keys {
		if text := fmt.Sprint(key); !slices.Contains(want, text) {
			want = append(want, text)
		}
	}
	for _, retains := range []bool{false, true} {
		store, opts := memstore.New(), writer.Options{PartitionBy: byA, Workers: 8, Retains: retains}
		files := write(t, store, opts, cutAtRandom(data, random)...)
		checkFiles(t, store, files, data, opts)
		if got := each(files, func(f writer.File) string { return f.Key[0] }); !slices.Equal(got, want) {
			t.Errorf("the files have the keys %v, but their first rows have %v", got, want)
		}
	}
}

func TestTheFirstRefusedKeyNamesItsRow(t *testing.T) {
	keys := slices.Repeat([]string{"x"}, 200_000)
	keys[120_000], keys[140_000] = strings.Repeat("y", 300), strings.Repeat("z", 300)
	data := batchOf(texts(nil, keys...), longs(len(keys), identity))
	for seed := range uint64(4) {
		opts := writer.Options{PartitionBy: byA, Workers: 8, Retains: seed%2 == 0}
		_, err := tryWrite(t, memstore.New(), opts, cutAtRandom(data, rand.New(rand.NewPCG(seed, 1)))...)
		if fault, ok := errors.AsType[*column.RowError](err); !ok || fault.Row != 120_000 {
			t.Errorf("seed %d: got %#v", seed, err)
		}
	}
}

func TestRowsInKeyOrderDoNotWaitForTheEnd(t *testing.T) {
	const partitions, perKey, budget = 20, 14_000, 24 << 20 // each has less than half a row group
	rows := partitions * perKey
	data := batchOf(longs(rows, func(i int) int { return i / perKey }), longs(rows, identity))
	dir, opts := t.TempDir(), writer.Options{PartitionBy: byA, Memory: budget}
	store := must(blobstore.Open(t.Context(), dir))
	w := must(writer.New(t.Context(), store, data.Schema(), opts))
	defer w.Abort()
	if err := w.Write(data); err != nil {
		t.Fatal(err)
	}
	// The writer has room for only a few row groups in flight.
	if begun := must(filepath.Glob(filepath.Join(dir, "a=*"))); len(begun) < partitions/4 {
		t.Errorf("only %d of %d files are begun", len(begun), partitions)
	}
	if err := w.Write(data); err != nil {
		t.Fatal(err)
	}
	if files := must(w.Close()); len(files) != partitions || files[0].Rows != 2*perKey {
		t.Errorf("%d files, the first with %d rows", len(files), files[0].Rows)
	}
}

func TestASmallPartOfALargeBatchDoesNotKeepIt(t *testing.T) {
	data := batchOf(longs(100_000, identity))
	for rows, kept := range map[int64]bool{20_000: false, data.NumRows(): true} {
		allocator := arrowmemory.NewCheckedAllocator(arrowmemory.NewGoAllocator())
		whole := copyInto(allocator, []arrow.Record{data})[0]
		part := whole.NewSlice(0, rows)
		w := must(writer.New(t.Context(), memstore.New(), data.Schema(), writer.Options{Retains: true, Workers: 1}))
		err := w.Write(part)
		part.Release()
		whole.Release()
		for range 3 { // so that the first is stored
			err = errors.Join(err, w.Write(data.NewSlice(0, 5000)))
		}
		if err != nil || kept != (allocator.CurrentAlloc() > 0) {
			t.Errorf("%d rows keep %d bytes: %v", rows, allocator.CurrentAlloc(), err)
		}
		w.Abort()
		allocator.AssertSize(t, 0)
	}
}

func TestRowGroupsStartSmallAndGrow(t *testing.T) {
	const rows, partitions = 1_200_000, 12
	random := rand.New(rand.NewPCG(1, 1))
	noise := func(int) int { return random.Int() }
	data := batchOf(longs(rows, func(i int) int { return i % partitions }), longs(rows, noise), longs(rows, noise))
	store, opts := must(blobstore.Open(t.Context(), t.TempDir())), writer.Options{PartitionBy: byA, Memory: 32 << 20}
	files := write(t, store, opts, data)
	checkFiles(t, store, files, data, opts)
	groups := open(t, store, files[0]).Metadata().RowGroups
	if len(groups) < 3 || len(groups) > 5 || groups[0].NumRows > groups[1].NumRows*3/4 {
		t.Errorf("the row groups have %d rows", each(groups, func(g format.RowGroup) int64 { return g.NumRows }))
	}
}

func TestAFailedWriteIsDoneWithItsBatch(t *testing.T) {
	allocator := arrowmemory.NewCheckedAllocator(arrowmemory.NewGoAllocator())
	data := copyInto(allocator, []arrow.Record{cycling(100_000, 3)})[0]
	opts := writer.Options{PartitionBy: byA, MaxPartitions: 2, Workers: 8}
	w := must(writer.New(t.Context(), memstore.New(), data.Schema(), opts))
	defer w.Abort()
	if err := w.Write(data); err == nil {
		t.Error("three partitions passed a limit of two")
	}
	data.Release()
	allocator.AssertSize(t, 0)
}
