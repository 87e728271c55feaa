package table

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/manifest"
	"github.com/skeplake/skep/writer"
)

// decodedGrowth is about how much larger rows are in memory than in a file.
const decodedGrowth = 8

// rewrite replaces files, given by partition, with new ones that hold the same rows in the transaction's
// layout. The files have the layout of from. The caller has put its budget into ctx.
func (tx *Tx) rewrite(ctx context.Context, from *Snapshot, partitions [][]*manifest.File, opts WriteOptions) error {
	// Partitions go in rounds that fit in memory, which share a sync and need no spill.
	var round []*manifest.File
	var size int64
	var count int
	for _, files := range partitions {
		if len(files) == 0 {
			continue
		}
		for _, file := range files {
			if err := tx.table.checkInside(file); err != nil {
				return err
			}
			size += file.Size
		}
		round, count = append(round, files...), count+1
		tx.pending.editOf(files[0].Key).keep() // its files may hold no rows
		if size*decodedGrowth >= memory.From(ctx).Limit() || count == writer.DefaultMaxPartitions {
			if err := tx.rewriteRound(ctx, from, round, opts); err != nil {
				return err
			}
			round, size, count = nil, 0, 0
		}
	}
	return tx.rewriteRound(ctx, from, round, opts)
}

func (tx *Tx) rewriteRound(ctx context.Context, from *Snapshot, files []*manifest.File, opts WriteOptions) error {
	if len(files) == 0 {
		return nil
	}
	scan, err := from.newScan(ScanOptions{})
	if err != nil {
		return err
	}
	scan.inspect = scan.checkWhole
	rows := scan.stream(ctx, files)
	defer rows.Release()
	if from.layout != tx.layout {
		if rows, err = tx.layout.converted(ctx, rows); err != nil {
			return err
		}
		defer rows.Release()
	}
	written, err := tx.table.writeFiles(ctx, tx.layout, rows, opts)
	if err != nil {
		return err
	}
	if len(tx.layout.derived) > 0 {
		inheritForeignKeys(files, written)
	}
	tx.own(written)
	tx.pending.addRewritten(written...)
	tx.pending.remove(files...)
	after, _ := manifest.CountRows(written)
	if before, known := manifest.CountRows(files); known && before != after {
		return fmt.Errorf("rewriting files of %s made %d rows of %d", tx.table.Location(), after, before)
	}
	return nil
}

// converted gives the table's own rows the layout's types, and checks that their derived keys still follow.
func (l *layout) converted(ctx context.Context, rows array.RecordReader) (array.RecordReader, error) {
	columns, _, err := l.targets(nil)
	if err != nil {
		return nil, err
	}
	c, err := conform.New(rows.Schema(), columns, conform.Options{Checked: true})
	if err != nil {
		return nil, err
	}
	return c.Stream(ctx, rows), nil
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
