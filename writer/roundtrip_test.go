package writer_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/storage/datafile"
	"github.com/skeplake/skep/internal/testkit/memstore"
	"github.com/skeplake/skep/internal/testkit/random"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/writer"
)

// forSeeds runs a test with that many generators, or many more in a full run.
func forSeeds(t *testing.T, seeds int, test func(t *testing.T, g random.Generator, seed int)) {
	if testenv.Full() {
		seeds *= 12
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			test(t, random.New(seed), seed)
		})
	}
}

// roundTrip writes slices of data with random settings beside opts, and checks the files.
func roundTrip(t *testing.T, g random.Generator, budget *memory.Budget, data arrow.Record, opts writer.Options) {
	t.Helper()
	opts.Compression = random.OneOf(g, "", "snappy", "snappy", "zstd", "none", "gzip")
	opts.V2Encodings, opts.Workers, opts.SpillDir = g.IntN(2) == 0, g.IntN(5), t.TempDir()
	store := memstore.New()
	checkFiles(t, store, must(writeWithin(t, budget, store, opts, g.Batches(data))), data, opts)
	wantEmptyDir(t, opts.SpillDir)
}

// Whatever the schema, batching and options, parquet-go must read back each
// partition's rows in their order, under statistics that are true.
func TestRandomWritesReadBack(t *testing.T) {
	for name, depth := range map[string]int{"flat": 0, "nested": 4} {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, 100, func(t *testing.T, g random.Generator, seed int) {
				rows := random.OneOf(g, 1, 9, 130, 1000, 1000, 3000)
				if seed%25 == 0 {
					rows = 60_000 / (1 + depth) // several pages and blocks
				}
				data, keys := g.Table(1+g.IntN(rows)+rows/2, depth)
				size := int64(rows * (1 + depth))
				opts := writer.Options{PartitionBy: keys, TargetFileSize: size * random.OneOf[int64](g, 0, 0, 4)}
				opts.Held, opts.Retains = seed%3 == 0, seed%2 == 0
				roundTrip(t, g, memory.New(size*random.OneOf[int64](g, 0, 20, 200)), data, opts)
			})
		})
	}
}

// Each block is packed on its own, as pages, with a dictionary or as it is, and a row group is made of any mix of those.
func TestRowGroupsOfManyFragmentsReadBack(t *testing.T) {
	forSeeds(t, 60, func(t *testing.T, g random.Generator, seed int) {
		field := g.Field("a", seed%2*g.IntN(3), 1)
		values := g.Array(field, 16_000, nil)
		var batches []arrow.Record
		var rows []int
		for range 2 + g.IntN(4) { // they may overlap, so that values repeat only from one to the next
			size := random.OneOf(g, 100, 4100, 4100, 5000)
			from := random.OneOf(g, 0, g.IntN(values.Len()-size))
			batches = append(batches, batchOf(array.NewSlice(values, int64(from), int64(from+size))))
			rows = append(rows, series(size, func(i int) int { return from + i })...)
		}
		opts := writer.Options{Compression: random.OneOf(g, "snappy", "zstd", "gzip", "none"), V2Encodings: g.IntN(2) == 0}
		store := memstore.New()
		files := must(writeWithin(t, usedUpBudget(), store, opts, batches))
		checkFile(t, store, files[0], batches[0].Schema().Fields(), []arrow.Array{values}, rows)
	})
}

// usedUpBudget is large, but others leave so little of it that a writer spills each block.
func usedUpBudget() *memory.Budget {
	budget := memory.New(1 << 30)
	for range 256 {
		budget.Account().Add(4 << 20)
	}
	return budget
}

// checkFiles compares what was written with the canonical batch that it came from.
func checkFiles(t *testing.T, store blobstore.Store, files []writer.File, data arrow.Record, opts writer.Options) {
	t.Helper()
	var spec partition.Spec
	var fields []arrow.Field
	var keys, columns []arrow.Array
	for _, name := range opts.PartitionBy {
		keys = append(keys, data.Column(data.Schema().FieldIndices(name)[0]))
		spec = append(spec, types.Field{Name: name, Type: column.TypeOfArray(keys[len(keys)-1])})
	}
	for i, arr := range data.Columns() {
		if !slices.Contains(opts.PartitionBy, data.ColumnName(i)) {
			fields, columns = append(fields, data.Schema().Field(i)), append(columns, arr)
		}
	}
	rowsOf := map[string][]int{}
	for row := range int(data.NumRows()) {
		var key partition.Key
		for _, arr := range keys {
			key = append(key, column.KeyText(arr, row))
		}
		rowsOf[key.ID()] = append(rowsOf[key.ID()], row)
	}
	if opts.TargetFileSize == 0 && len(files) != len(rowsOf) {
		t.Errorf("%d files for %d partitions", len(files), len(rowsOf))
	}
	if stored := objects(t, store); len(stored) != len(files) {
		t.Errorf("the store holds %d objects, but Close returned %d", len(stored), len(files))
	}
	for _, file := range files {
		dir, _ := spec.Dir(file.Key)
		if len(file.Path) < len(dir) || file.Path[:len(dir)] != dir || !datafile.IsOwn(file.Path[len(dir):]) {
			t.Errorf("%s is no data file in %q", file.Path, dir)
		}
		rows := rowsOf[file.Key.ID()]
		if file.Rows == 0 || int(file.Rows) > len(rows) {
			t.Fatalf("%s claims %d rows, and %d are due", file.Path, file.Rows, len(rows))
		}
		checkFile(t, store, file, fields, columns, rows[:file.Rows])
		rowsOf[file.Key.ID()] = rows[file.Rows:]
	}
	for id, rows := range rowsOf {
		if len(rows) > 0 {
			t.Errorf("partition %q lost %d rows", id, len(rows))
		}
	}
}
