package main

import (
	"cmp"
	"fmt"
	"time"
)

const fullRows = 5_000_000

// kind says how a case is run, and which table shows it.
type kind string

const (
	loadFile    kind = "load"    // skep load, against the peers
	insertQuery kind = "insert"  // INSERT … SELECT, against the peers on the same rows as Parquet
	upsertRows  kind = "upsert"  // skep load --upsert, against the peers rewriting the same Parquet files
	loadToS3    kind = "s3"      // skep load into an emulator on loopback
	atScale     kind = "scale"   // skep load alone, for its memory
	startUp     kind = "startup" // a small job, against starting Python and importing DuckDB
	streamRows  kind = "stream"  // structs through a stream, against parquet-go
	soakStream  kind = "soak"    // many commits of a stream, for what grows with them
)

// inProcess is true of the cases that need neither Python nor skep's binary.
func (k kind) inProcess() bool { return k == streamRows || k == soakStream }

type benchCase struct {
	Name       string `json:"name"`
	Title      string `json:"title"`
	Kind       kind   `json:"kind"`
	Partitions int    `json:"partitions,omitempty"`
	// MemoryMiB is the budget, if not the default. With it goes a limit of 128 open files.
	MemoryMiB int `json:"memory_mib,omitempty"`
	// Structs come in writes of WriteRows, from so many Goroutines.
	WriteRows  int `json:"write_rows,omitempty"`
	Goroutines int `json:"goroutines,omitempty"`

	format    string  // arrow, csv, jsonl or parquet
	script    string  // that makes the input
	shape     string  // of workload.py, or of the structs
	keys      string  // the partition columns
	scale     float64 // of the rows
	statement string  // of a small job
	vectors   bool    // an upsert's table has deletion vectors on
	iceberg   bool    // the table publishes Iceberg metadata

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
			cases = append(cases, bc)
		}
	}
	return append(cases,
		benchCase{Name: "soak-short", Title: "Retentions of 2 seconds", Kind: soakStream, Partitions: 4,
			retention: 2 * time.Second, every: time.Second},
		benchCase{Name: "soak-default", Title: "Default retentions", Kind: soakStream, Partitions: 4, every: 5 * time.Second})
}

func allCases() []benchCase {
	ipc := func(partitions int) benchCase {
		return benchCase{Name: fmt.Sprint("ipc-", partitions), Title: "Arrow IPC", Partitions: partitions}
	}
	cases := []benchCase{
		ipc(1), ipc(100), ipc(1000), ipc(10_000),
		{Name: "iceberg-100", Title: "Arrow IPC, with Iceberg", Partitions: 100, iceberg: true},
		{Name: "iceberg-10000", Title: "Arrow IPC, with Iceberg", Partitions: 10_000, iceberg: true},
		{Name: "csv-100", Title: "CSV", Partitions: 100, format: "csv"},
		{Name: "parquet-100", Title: "Parquet", Partitions: 100, format: "parquet"},
		{Name: "insert-100", Title: "`INSERT OVERWRITE … SELECT`", Kind: insertQuery, Partitions: 100, format: "parquet"},
		{Name: "upsert-100", Title: "Upsert of 1%", Kind: upsertRows, Partitions: 100},
		{Name: "upsert-vectors-100", Title: "Upsert of 1%, with vectors", Kind: upsertRows, Partitions: 100, vectors: true},

		{Name: "nested-ipc", Title: "Nested, Arrow IPC", Partitions: 100, script: "events.py"},
		{Name: "nested-parquet", Title: "Nested, Parquet", Partitions: 100, script: "events.py", format: "parquet"},
		{Name: "nested-jsonl", Title: "Nested, JSON Lines", Partitions: 100, script: "events.py", format: "jsonl"},

		{Title: "String key", shape: "string-key", Partitions: 100},
		{Title: "Two-level key", shape: "two-level", Partitions: 300, keys: "country,day"},
		{Title: "Skewed key", shape: "skewed", Partitions: 1000},
		{Title: "Sorted input", shape: "sorted", Partitions: 100},
		{Title: "100 columns", shape: "wide", Partitions: 100, scale: 0.2},
		{Title: "Decimals", shape: "decimals", Partitions: 100},
		{Title: "High-entropy strings", shape: "high-entropy", Partitions: 100},
		{Title: "Batches of 100 rows", shape: "tiny-batches", Partitions: 100, scale: 0.2},
		{Title: "Narrow Parquet export", shape: "export", Partitions: 200, format: "parquet", keys: "origin", scale: 0.6},
		{Name: "s3-100", Title: "S3 on loopback", Kind: loadToS3, Partitions: 100},

		{Name: "scale-budget-1x", Title: "Small budget", Kind: atScale, Partitions: 10_000, MemoryMiB: 256},
		{Name: "scale-budget-10x", Title: "Small budget, ten times the rows", Kind: atScale, Partitions: 10_000, MemoryMiB: 256, scale: 10},
		{Name: "scale-100000", Title: "Many partitions", Kind: atScale, Partitions: 100_000},

		{Name: "startup-select", Title: "`select 1`", Kind: startUp, statement: "select 1"},
		{Name: "startup-append", Title: "One-row append, with its fsyncs", Kind: startUp,
			statement: "insert into events partition (day='2026-01-01') values (1)"},
	}
	cases = append(cases, streamCases()...)
	for i := range cases {
		bc := &cases[i]
		bc.Name, bc.Kind = cmp.Or(bc.Name, "shape-"+bc.shape), cmp.Or(bc.Kind, loadFile)
		bc.script = cmp.Or(bc.script, "workload.py")
		bc.format, bc.shape, bc.keys, bc.scale = cmp.Or(bc.format, "arrow"), cmp.Or(bc.shape, "orders"), cmp.Or(bc.keys, "shop"), cmp.Or(bc.scale, 1)
	}
	return cases
}
