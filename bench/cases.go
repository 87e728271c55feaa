package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

const fullRows = 5_000_000

// kind says how a case is run, and which table shows it.
type kind string

const (
	loadFile   kind = "load"    // skep load or INSERT, against the peers
	upsertRows kind = "upsert"  // skep load --upsert, against the peers rewriting the same Parquet files
	wideJob    kind = "wide"    // each feature through each door, against the peers that have it
	traceLoad  kind = "serial"  // skep load alone, for the work that only one goroutine can do
	atScale    kind = "scale"   // skep load alone, for its memory
	startUp    kind = "startup" // a small job, against starting Python and importing DuckDB
	streamRows kind = "stream"  // structs through a stream, against parquet-go
	soakStream kind = "soak"    // many commits of a stream, for what grows with them
)

// inProcess is true of the cases that need neither Python nor skep's binary.
func (k kind) inProcess() bool { return k == streamRows || k == soakStream }

// part names the stretch of performance.md that shows the kind.
func (k kind) part() string {
	return cmp.Or(map[kind]string{
		loadFile: "results", atScale: "results", startUp: "results", upsertRows: "upserts", streamRows: "streams",
	}[k], string(k))
}

type benchCase struct {
	Name       string `json:"name"`
	Title      string `json:"title"`
	Kind       kind   `json:"kind"`
	Partitions int    `json:"partitions,omitempty"`
	// Door is how a wide case reaches skep: by the command, SQL or the library.
	Door string `json:"door,omitempty"`
	// Target is how many times as fast as the fastest peer skep should be.
	Target float64 `json:"target,omitempty"`
	// MemoryMiB is the budget, if not the default. With it goes a limit of 128 open files.
	MemoryMiB int `json:"memory_mib,omitempty"`
	// Structs come in writes of WriteRows, from so many Goroutines.
	WriteRows  int `json:"write_rows,omitempty"`
	Goroutines int `json:"goroutines,omitempty"`

	script string  // that makes the input
	shape  string  // of workload.py, or of the structs
	keys   string  // the partition columns
	scale  float64 // of the rows

	job
	// library prepares a race inside this process, in place of the job's programs.
	library func(*trial, context.Context) ([]contender, error)
	onS3    bool          // the output goes to an emulator on loopback
	latency time.Duration // added to each of its requests

	retention time.Duration // of a soak's files and log, if not the default
	every     time.Duration // between its rounds of upkeep
}

func streamCases() (cases []benchCase) {
	for _, shape := range []benchCase{
		{shape: "flat", Title: "Flat", Partitions: 1},
		{shape: "by-day", Title: "Flat, by day", Partitions: 3},
		{shape: "by-shop", Title: "Flat, by shop", Partitions: 16},
		{shape: "nested", Title: "Nested", Partitions: 1},
	} {
		for _, writes := range []struct{ rows, goroutines int }{{1, 1}, {1, 4}, {100, 1}, {100, 4}, {10_000, 1}} {
			bc := shape
			bc.Name = fmt.Sprintf("stream-%s-%dx%d", bc.shape, writes.rows, writes.goroutines)
			bc.Kind, bc.scale, bc.WriteRows, bc.Goroutines = streamRows, 0.6, writes.rows, writes.goroutines
			bc.library = (*trial).prepareStructs
			cases = append(cases, bc)
		}
	}
	return append(cases,
		benchCase{Name: "soak-short", Title: "Retentions of 2 seconds", Kind: soakStream, Partitions: 4,
			retention: 2 * time.Second, every: time.Second},
		benchCase{Name: "soak-default", Title: "Default retentions", Kind: soakStream, Partitions: 4, every: 5 * time.Second})
}

// loading completes a case in which skep and the peers load one file of the given format.
func loading(bc benchCase, format string, flags ...string) benchCase {
	input := "input." + format
	bc.Name, bc.Kind, bc.keys = cmp.Or(bc.Name, "shape-"+bc.shape), cmp.Or(bc.Kind, loadFile), cmp.Or(bc.keys, "shop")
	bc.needs, bc.leaves = []string{input}, inputRows
	if bc.skep == nil {
		bc.skep = append(load(input, "--partition-by", bc.keys), flags...)
	}
	if bc.Kind == loadFile {
		bc.file, bc.Target = input, cmp.Or(bc.Target, 2)
	}
	return bc
}

func loadCases() []benchCase {
	ipc := func(partitions int, target float64) benchCase {
		return loading(benchCase{Name: fmt.Sprint("ipc-", partitions), Title: "Arrow IPC", Partitions: partitions, Target: target}, "arrow")
	}
	iceberg := func(partitions int) benchCase {
		bc := benchCase{Name: fmt.Sprint("iceberg-", partitions), Title: "Arrow IPC, with Iceberg", Partitions: partitions}
		return loading(bc, "arrow", "--property", "skep.iceberg=true")
	}
	nested := func(name, title, format string, target float64) benchCase {
		return loading(benchCase{Name: name, Title: title, Partitions: 100, script: "events.py", Target: target}, format)
	}
	insert := job{start: "staged-orders", skep: sql("insert overwrite table t partition (shop) select * from staging")}
	return []benchCase{
		ipc(1, 2), ipc(100, 2.5), iceberg(100), ipc(1000, 3), ipc(10_000, 8), iceberg(10_000),
		loading(benchCase{Name: "csv-100", Title: "CSV", Partitions: 100, Target: 3.5}, "csv"),
		loading(benchCase{Name: "parquet-100", Title: "Parquet", Partitions: 100}, "parquet"),
		loading(benchCase{Name: "insert-100", Title: "`INSERT OVERWRITE … SELECT`", Partitions: 100, job: insert}, "parquet"),

		nested("nested-ipc", "Nested, Arrow IPC", "arrow", 2.5),
		nested("nested-parquet", "Nested, Parquet", "parquet", 2.5),
		nested("nested-jsonl", "Nested, JSON Lines", "jsonl", 2),

		loading(benchCase{Title: "String key", shape: "string-key", Partitions: 100}, "arrow"),
		loading(benchCase{Title: "Two-level key", shape: "two-level", Partitions: 300, keys: "country,day"}, "arrow"),
		loading(benchCase{Title: "Skewed key", shape: "skewed", Partitions: 1000}, "arrow"),
		loading(benchCase{Title: "Sorted input", shape: "sorted", Partitions: 100}, "arrow"),
		loading(benchCase{Title: "100 columns", shape: "wide", Partitions: 100, scale: 0.2}, "arrow"),
		loading(benchCase{Title: "Decimals", shape: "decimals", Partitions: 100}, "arrow"),
		loading(benchCase{Title: "High-entropy strings", shape: "high-entropy", Partitions: 100}, "arrow"),
		loading(benchCase{Title: "Batches of 100 rows", shape: "tiny-batches", Partitions: 100, scale: 0.2}, "arrow"),
		loading(benchCase{Title: "Narrow Parquet export", shape: "export", Partitions: 200, keys: "origin", scale: 0.6}, "parquet"),
		loading(benchCase{Name: "s3-100", Title: "S3 on loopback", Partitions: 100, onS3: true}, "arrow"),

		loading(benchCase{Name: "scale-budget-1x", Title: "Small budget", Kind: atScale, Partitions: 10_000, MemoryMiB: 256}, "arrow"),
		loading(benchCase{Name: "scale-budget-10x", Title: "Small budget, ten times the rows", Kind: atScale,
			Partitions: 10_000, MemoryMiB: 256, scale: 10}, "arrow"),
		loading(benchCase{Name: "scale-100000", Title: "Many partitions", Kind: atScale, Partitions: 100_000}, "arrow"),

		{Name: "startup-select", Title: "`select 1`", Kind: startUp, job: job{start: "one-table", skep: sql("select 1")}},
		{Name: "startup-append", Title: "One-row append, with its fsyncs", Kind: startUp,
			job: job{start: "one-table", skep: sql("insert into t partition (day='2026-01-01') values (1)")}},

		loading(benchCase{Name: "serial-ipc", Title: "Arrow IPC", Kind: traceLoad, Partitions: 100}, "arrow"),
		loading(benchCase{Name: "serial-parquet", Title: "Parquet", Kind: traceLoad, Partitions: 100}, "parquet"),
		loading(benchCase{Name: "serial-csv", Title: "CSV", Kind: traceLoad, Partitions: 100}, "csv"),
	}
}

func upsertCases() []benchCase {
	rewrite := job{
		needs: []string{"orders", "upsert.parquet"}, start: "orders", leaves: "upserted.arrow",
		skep: load("upsert.parquet", "--upsert", "order_id"),
		duckdb: `SELECT t.* FROM read_parquet('orders/t/shop=*/*.parquet', hive_partitioning = true) t
			ANTI JOIN 'upsert.parquet' USING (order_id) UNION ALL BY NAME FROM 'upsert.parquet'`,
		polars: `replaced(pl.scan_parquet('orders/t/shop=*/*.parquet', hive_partitioning=True, hive_schema={'shop': pl.Int32}),
			pl.scan_parquet('upsert.parquet'), 'order_id')`,
	}
	mark := rewrite
	mark.start, mark.check = "orders-with-vectors", purgedFiles
	return []benchCase{
		{Name: "upsert-100", Title: "Upsert of 1%", Kind: upsertRows, Partitions: 100, Target: 1.3, job: rewrite},
		{Name: "upsert-vectors-100", Title: "Upsert of 1%, with vectors", Kind: upsertRows, Partitions: 100, Target: 5, job: mark},
	}
}

func allCases() []benchCase {
	cases := slices.Concat(loadCases(), upsertCases(), wideCases(), streamCases())
	for i := range cases {
		bc := &cases[i]
		bc.script, bc.shape = cmp.Or(bc.script, "workload.py"), cmp.Or(bc.shape, "orders")
		bc.keys, bc.scale = cmp.Or(bc.keys, "shop"), cmp.Or(bc.scale, 1)
	}
	return cases
}
