package table

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/manifest"
	"github.com/skeplake/skep/writer"
)

// rewrite replaces files, given by partition, with new ones that hold the same rows in the transaction's layout.
// The files have the layout of from. An edit, if not nil, leaves its marked rows out, patches others and brings its new ones.
// The caller has put its budget into ctx.
func (tx *Tx) rewrite(ctx context.Context, from *Snapshot, partitions [][]*manifest.File, opts WriteOptions, edit *RowEdit) error {
	if edit == nil {
		done := tx.hideRewrite(ctx, from.layout, opts)
		defer done()
	}
	from, to, err := tx.trackRows(from)
	if err != nil {
		return err
	}
	r := round{tx: tx, from: from, to: to, opts: opts, edit: edit}
	var count int
	for _, files := range partitions {
		if len(files) == 0 {
			continue
		}
		if count == writer.DefaultMaxPartitions {
			if err := r.run(ctx); err != nil {
				return err
			}
			r.files, count = nil, 0
		}
		for _, file := range files {
			if err := tx.table.checkInside(file); err != nil {
				return err
			}
		}
		r.files, count = append(r.files, files...), count+1
		if edit == nil {
			tx.pending.editOf(files[0].Key).keep() // its files may hold no rows
		}
	}
	if len(r.files) == 0 && edit == nil {
		return nil
	}
	r.isLast = true
	return r.run(ctx)
}

// round is the part of a rewrite that one writer does.
type round struct {
	tx     *Tx
	from   *Snapshot
	to     *layout
	opts   WriteOptions
	edit   *RowEdit // or nil
	files  []*manifest.File
	isLast bool
}

func (r *round) run(ctx context.Context) error {
	tx := r.tx
	rows, err := r.rows(ctx)
	if err != nil {
		return err
	}
	defer rows.Release()
	if r.from.layout != r.to {
		rows = r.to.reshaped(ctx, rows, r.from.layout)
		defer rows.Release()
		if rows, err = r.to.converted(ctx, rows); err != nil {
			return err
		}
		defer rows.Release()
	}
	written, err := tx.writeFiles(ctx, r.to, byPartition{rows}, r.opts)
	if err != nil {
		return err
	}
	if len(tx.layout.derived) > 0 {
		inheritForeignKeys(r.files, written)
	}
	tx.change.LosesRowIDs = tx.change.LosesRowIDs || len(r.files) > 0 && len(r.to.rowIDs) == 0
	tx.own(written)
	tx.pending.remove(r.files...)
	tx.pending.addRewritten(written...)
	return r.checkCount(written)
}

// rows streams, partition by partition, what is to take the place of the files. Beside what those keep, an edit
// brings the new rows of their partitions and of all before them. The last round takes all that are left.
func (r *round) rows(ctx context.Context) (array.RecordReader, error) {
	survivors, err := r.survivors(ctx)
	if err != nil || r.edit == nil {
		return survivors, err
	}
	end := uint32(math.MaxUint32)
	if !r.isLast {
		end = r.edit.newRows.numbers[r.files[len(r.files)-1].Key.ID()] + 1
	}
	return r.edit.newRows.among(survivors, r.from.layout, end), nil
}

// wholeRows reads files that are to be replaced.
func (s *Snapshot) wholeRows(ctx context.Context, files []*manifest.File) (array.RecordReader, error) {
	scan, err := s.newScan(ScanOptions{})
	if err != nil {
		return nil, err
	}
	scan.inspect = scan.checkWhole
	return scan.stream(ctx, files), nil
}

// checkCount is the last guard against a lost row.
func (r *round) checkCount(written []*manifest.File) error {
	expected, known := manifest.CountRows(r.files)
	if r.edit != nil {
		expected += r.edit.newRows.given
		for _, file := range r.files {
			expected -= r.edit.marks.of(file).count
		}
	}
	if made, _ := manifest.CountRows(written); known && made != expected {
		return fmt.Errorf("rewriting files of %s made %d rows of %d", r.tx.table.Location(), made, expected)
	}
	return nil
}

// converted gives the table's own rows the layout's types, and checks that their derived keys still follow.
func (l *layout) converted(ctx context.Context, rows array.RecordReader) (array.RecordReader, error) {
	columns, _, err := l.keyedColumns(nil)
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

// checkWhole refuses a file that has columns which the table lacks. Under column mapping those have been dropped.
func (sc *scan) checkWhole(parquet *decode.File) error {
	if sc.layout.isMapped() {
		return nil
	}
	schema, err := parquet.Schema()
	if err != nil {
		return err
	}
	// Spark leaves the first, all NULL, in the data files that it writes beside change files.
	fields := slices.DeleteFunc(schema.Fields(), func(f arrow.Field) bool {
		return f.Name == ChangeTypeColumn || manifest.IsRowTrackingColumn(f.Name, sc.layout.properties)
	})
	path, err := sc.layout.lacks(arrow.NewSchema(fields, nil))
	if path != "" {
		return fmt.Errorf("it has the column %s, which the table lacks and rewriting the file would lose; add it with ALTER TABLE … ADD COLUMNS", path)
	}
	return err
}
