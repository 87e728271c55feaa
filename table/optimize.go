package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/manifest"
	"github.com/skeplake/skep/writer"
)

// OptimizeOptions adjusts [Table.Optimize].
type OptimizeOptions struct {
	// Partitions, if not nil, accepts the partitions to work on.
	Partitions func(Key) bool
	// Full rewrites every file by the table's present properties, whatever its size.
	Full bool
	// Memory, Compression, V1Encodings and V2Encodings are as in [WriteOptions].
	Memory                   int64
	Compression              string
	V1Encodings, V2Encodings bool
}

// decodedGrowth is about how much larger rows are in memory than in a file.
const decodedGrowth = 8

// Optimize merges each partition's small files, in one commit that changes no row.
// Appends go on beside it; an overwrite of the same partition conflicts with it.
func (t *Table) Optimize(ctx context.Context, opts OptimizeOptions) (Result, error) {
	write := WriteOptions{Memory: opts.Memory, Compression: opts.Compression, V1Encodings: opts.V1Encodings, V2Encodings: opts.V2Encodings}
	if err := write.check(); err != nil {
		return Result{}, err
	}
	ctx, budget := memory.Ensure(ctx, opts.Memory)
	tx, err := t.Begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer tx.Abort()
	tx.change.Operation, tx.change.Rearranges = "OPTIMIZE", true

	// Partitions go in rounds that fit in memory, which share a sync and need no spill.
	var round []*manifest.File
	var size int64
	var partitions int
	for _, p := range tx.base.state.Partitions(opts.Partitions) {
		files, err := tx.filesToMerge(p.Files, opts.Full)
		if err != nil {
			return Result{}, err
		}
		if len(files) == 0 {
			continue
		}
		for _, file := range files {
			size += file.Size
		}
		round, partitions = append(round, files...), partitions+1
		tx.pending.editOf(p.Key).keep() // its files may hold no rows
		if size*decodedGrowth >= budget.Limit() || partitions == writer.DefaultMaxPartitions {
			if err := tx.merge(ctx, round, write); err != nil {
				return Result{}, err
			}
			round, size, partitions = nil, 0, 0
		}
	}
	if err := tx.merge(ctx, round, write); err != nil {
		return Result{}, err
	}
	return tx.Commit(ctx)
}

// filesToMerge picks among the files of one partition: all, or those under half the target size if there are several.
func (tx *Tx) filesToMerge(files []*manifest.File, all bool) ([]*manifest.File, error) {
	if all {
		for _, file := range files {
			if err := tx.table.checkInside(file); err != nil {
				return nil, err
			}
		}
		return files, nil
	}
	target := tx.layout.writerOptions(WriteOptions{}).TargetFileSize
	small := slices.DeleteFunc(slices.Clone(files), func(file *manifest.File) bool {
		return len(files) < 2 || file.Size >= target/2 || tx.table.checkInside(file) != nil
	})
	if len(small) < 2 {
		return nil, nil
	}
	return small, nil
}

func (tx *Tx) merge(ctx context.Context, files []*manifest.File, opts WriteOptions) error {
	if len(files) == 0 {
		return nil
	}
	scan, err := tx.base.newScan(ScanOptions{})
	if err != nil {
		return err
	}
	scan.inspect = scan.checkWhole
	rows := scan.stream(ctx, files)
	defer rows.Release()
	merged, err := tx.table.writeFiles(ctx, tx.layout, rows, opts)
	if err != nil {
		return err
	}
	if len(tx.layout.derived) > 0 {
		inheritForeignKeys(files, merged)
	}
	tx.own(merged)
	tx.pending.add(merged...)
	tx.pending.remove(files...)
	after, _ := manifest.CountRows(merged)
	if before, known := manifest.CountRows(files); known && before != after {
		return fmt.Errorf("optimize %s: merging made %d rows of %d", tx.table.Location(), after, before)
	}
	return nil
}

// inheritForeignKeys keeps scans from trusting the derived keys of rows that another engine placed, once they are merged.
func inheritForeignKeys(originals, merged []*manifest.File) {
	foreign := map[string]bool{} // by key ID
	for _, file := range originals {
		if !file.KeysFollow() {
			foreign[file.Key.ID()] = true
		}
	}
	for _, file := range merged {
		if foreign[file.Key.ID()] {
			file.MarkForeignKeys()
		}
	}
}

// checkWhole refuses a file that has columns which the table lacks.
func (sc *scan) checkWhole(parquet *decode.File) error {
	schema, err := parquet.Schema()
	if err != nil {
		return err
	}
	path, err := sc.layout.lacks(schema)
	if path != "" {
		return fmt.Errorf("it has the column %s, which the table lacks and rewriting the file would lose; add it with ALTER TABLE … ADD COLUMNS", path)
	}
	return err
}
