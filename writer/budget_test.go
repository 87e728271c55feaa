package writer_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/testkit/memstore"
	"github.com/skeplake/skep/writer"
)

func TestSpillIsUsedOnlyPastTheBudget(t *testing.T) {
	opts := writer.Options{PartitionBy: byA, Memory: 1 << 20, SpillDir: filepath.Join(t.TempDir(), "missing")}
	write(t, memstore.New(), opts, cycling(10_000, 100))
	write(t, memstore.New(), opts, cycling(500_000, 1)) // one partition streams
	if _, err := tryWrite(t, memstore.New(), opts, cycling(500_000, 100)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want a complaint about the spill directory", err)
	}
}

// Or a small budget would spill a few rows of each partition at a time.
func TestRowsKeepSomeRoomBesideAReaderThatFillsTheBudget(t *testing.T) {
	budget, data := memory.New(1<<20), cycling(10_000, 100)
	budget.Pipeline().Add(budget.Limit())
	store, opts := memstore.New(), writer.Options{PartitionBy: byA, SpillDir: filepath.Join(t.TempDir(), "missing")}
	files, err := writeWithin(t, budget, store, opts, []arrow.Record{data})
	if err != nil {
		t.Fatal(err)
	}
	checkFiles(t, store, files, data, opts)
}

func TestRowsWaitAsPagesAndSpillAsThose(t *testing.T) {
	const rows, partitions = 600_000, 60 // more than may have open files
	states := texts(nil, series(rows, func(i int) string { return strings.Repeat("delivered", 4+i%3) })...)
	data := batchOf(longs(rows, func(i int) int { return i / 10_000 % partitions }), longs(rows, identity), states)
	opts := writer.Options{PartitionBy: byA, Memory: column.Size(data) / 2, SpillDir: filepath.Join(t.TempDir(), "missing")}
	write(t, memstore.New(), opts, data)

	store, opts := memstore.New(), writer.Options{PartitionBy: byA, Memory: opts.Memory}
	budget := memory.New(opts.Memory)
	w := must(writer.New(memory.With(t.Context(), budget), store, data.Schema(), opts))
	defer w.Abort()
	before := w.Write(data.NewSlice(0, rows*3/4))
	for range 100 {
		budget.Account().Add(opts.Memory)
	}
	if err := errors.Join(before, w.Write(data.NewSlice(rows*3/4, rows))); err != nil {
		t.Fatal(err)
	}
	checkFiles(t, store, must(w.Close()), data, opts)
}

// One block has a single value, which gets a dictionary, and the others are all distinct.
func TestDictionaryOfAFragmentIsDroppedIfTheChunkHasNone(t *testing.T) {
	const rows, block = 20_000, 5000
	data := batchOf(
		texts(nil, series(rows, func(i int) string { return fmt.Sprint("id-", max(i, block)) })...),
		doubles(series(rows, func(i int) float64 { return math.Sqrt(float64(max(i, block) - block - 1)) })...), // NaN in two blocks
	)
	batches := series(rows/block, func(i int) arrow.Record { return data.NewSlice(int64(i*block), int64((i+1)*block)) })
	for _, from := range []int{0, 1} {
		store := memstore.New()
		files := must(writeWithin(t, usedUpBudget(), store, writer.Options{}, batches[from:]))
		checkFiles(t, store, files, data.NewSlice(int64(from*block), rows), writer.Options{})
		if chunk := open(t, store, files[0]).Metadata().RowGroups[0].Columns[0]; chunk.MetaData.DictionaryPageOffset != 0 {
			t.Error("distinct strings have a dictionary")
		}
	}
}

func TestValuesThatRepeatOnlyAcrossFragmentsGetADictionary(t *testing.T) {
	const devices, rounds = 6000, 8
	random := rand.New(rand.NewPCG(1, 1))
	round := batchOf(
		texts(nil, series(devices, func(int) string { return fmt.Sprint("device-", random.Uint64()) })...),
		longs(devices, func(int) int { return random.Int() }),
		longs(devices, func(int) int { return random.IntN(1 << 50) }),
		column.FromValues(arrow.PrimitiveTypes.Int32, series(devices, func(int) int32 { return random.Int32N(1 << 28) }), nil),
	)
	for _, v2 := range []bool{false, true} {
		store, opts, batches := memstore.New(), writer.Options{V2Encodings: v2}, series(rounds, func(int) arrow.Record { return round })
		file := must(writeWithin(t, usedUpBudget(), store, opts, batches))[0]
		checkFile(t, store, file, round.Schema().Fields(), round.Columns(), series(devices*rounds, func(i int) int { return i % devices }))
		for _, chunk := range open(t, store, file).Metadata().RowGroups[0].Columns {
			if meta := chunk.MetaData; meta.DictionaryPageOffset == 0 {
				t.Errorf("%s has the encodings %v", meta.PathInSchema, []format.Encoding(meta.Encoding))
			}
		}
	}
}

// heapInUse leaves out garbage.
func heapInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestManyWorkersKeepToTheBudget(t *testing.T) {
	const limit = 32 << 20
	random := rand.New(rand.NewPCG(1, 1))
	noise := func(rows, size int) arrow.Array {
		return texts(nil, series(rows, func(int) string { return strings.Repeat(fmt.Sprint(random.Uint64()), size/20) })...)
	}
	keys := func(rows int) arrow.Array { return longs(rows, func(i int) int { return i % 50 }) }
	for name, data := range map[string]arrow.Record{
		"short rows": batchOf(keys(50_000), longs(50_000, identity), noise(50_000, 60)),
		"long rows":  batchOf(keys(50), noise(50, 100_000)),
		"wide rows":  batchOf(append([]arrow.Array{keys(1000)}, series(500, func(int) arrow.Array { return longs(1000, identity) })...)...),
	} {
		for _, codec := range []string{"zstd", "gzip"} {
			budget, before := memory.New(limit), heapInUse()
			opts := writer.Options{PartitionBy: byA, Workers: 64, Compression: codec}
			w := must(writer.New(memory.With(t.Context(), budget), discardStore{memstore.New()}, data.Schema(), opts))
			for range 9 {
				if err := w.Write(data); err != nil {
					t.Fatal(err)
				}
			}
			heap := heapInUse() - before
			must(w.Close())
			if budget.Peak() > limit || heap > limit/2 {
				t.Errorf("%s, %s: held %d bytes of %d, with %d on the heap", name, codec, budget.Peak(), limit, heap)
			}
		}
	}
}

func residentBytes(t *testing.T) (pages int64) {
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		t.Skip("the resident size is known only on Linux")
	}
	must(fmt.Sscan(string(text), new(int64), &pages))
	return pages * int64(os.Getpagesize())
}

func TestMemoryGoesBackWhenOthersNeedIt(t *testing.T) {
	const limit = 128 << 20
	budget, data := memory.New(limit), batchOf(longs(5000, identity), texts(nil, series(5000, func(i int) string { return fmt.Sprintf("%01000d", i) })...))
	w := must(writer.New(memory.With(t.Context(), budget), discardStore{memstore.New()}, data.Schema(), writer.Options{PartitionBy: byA}))
	defer w.Abort()
	for range 14 {
		if err := w.Write(data); err != nil {
			t.Fatal(err)
		}
	}
	held, resident := budget.Held(), residentBytes(t)
	for range 7 {
		budget.Account().Fits(limit)
	}
	if err := w.Write(data); err != nil {
		t.Fatal(err)
	}
	if now := budget.Held(); held < limit/2 || now > limit/8 {
		t.Errorf("the writer held %d bytes, and as one of eight it holds %d", held, now)
	}
	if freed := resident - residentBytes(t); freed < limit/4 {
		t.Errorf("the process has shrunk by %d bytes", freed)
	}
}
