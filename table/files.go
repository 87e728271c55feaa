package table

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/parquet/splice"
	"github.com/skeplake/skep/manifest"
	"github.com/skeplake/skep/writer"
)

// byPartition marks a stream in which each partition's rows come together.
type byPartition struct{ array.RecordReader }

// writeFiles stores rows, which have the layout's schema, as durable data files. Every door's rows come through
// here. The caller has put its budget into ctx.
func (t *Table) writeFiles(ctx context.Context, l *layout, rows array.RecordReader, opts WriteOptions) ([]*manifest.File, error) {
	schema, how := column.ArrowSchema(append(l.fileColumns(), l.spec...)), l.writerOptions(opts)
	_, isGrouped := rows.(byPartition)
	how.Grouped = isGrouped
	how.Held = opts.held && len(how.SortedBy) == 0
	how.Retains = !opts.borrowed || len(how.SortedBy) > 0
	w, err := writer.New(ctx, t.store, schema, how)
	if err != nil {
		return nil, err
	}
	defer w.Abort()
	if rows = storable(rows, schema, opts.Progress); isGrouped {
		rows = sortedByPartition(ctx, rows, len(l.spec), how.SortedBy)
	} else {
		rows = sorted(ctx, rows, how.SortedBy)
	}
	defer rows.Release()
	written, err := writeAll(w, rows)
	// A key cannot be a directory. After a sort, the row's number would mean nothing to the caller.
	if rowErr, ok := errors.AsType[*column.RowError](err); ok && len(how.SortedBy) == 0 && rows.Err() == nil {
		return nil, &ValueError{Column: strings.Join(l.keyNames(), ", "), Row: int64(rowErr.Row), Err: rowErr.Err}
	}
	return l.logFiles(written), err
}

func writeAll(w *writer.Writer, rows array.RecordReader) ([]writer.File, error) {
	for rows.Next() {
		if err := w.Write(rows.Record()); err != nil {
			return nil, err
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return w.Close()
}

// storable borrows rows, leaves out the columns and fields that schema lacks, and reports how many have been taken.
func storable(rows array.RecordReader, schema *arrow.Schema, report func(Progress)) array.RecordReader {
	var progress Progress
	isWhole := slices.EqualFunc(rows.Schema().Fields(), schema.Fields(), func(a, b arrow.Field) bool { return arrow.TypeEqual(a.Type, b.Type) })
	return column.NewReader(schema, func() (arrow.Record, error) {
		rec, err := column.Pull(rows)
		if err != nil {
			return nil, err
		}
		progress.Rows, progress.Bytes = progress.Rows+rec.NumRows(), progress.Bytes+column.Size(rec)
		if report != nil {
			report(progress)
		}
		if _, isSpliced := rec.(*splice.Group); isWhole || isSpliced { // the writer checks the columns of the latter
			return rec, nil
		}
		defer rec.Release()
		columns := make([]arrow.Array, 0, schema.NumFields())
		for i, arr := range rec.Columns() {
			if schema.HasField(rec.ColumnName(i)) {
				stored := column.Narrow(arr, schema.Field(len(columns)).Type)
				defer stored.Release()
				columns = append(columns, stored)
			}
		}
		return array.NewRecord(schema, columns, rec.NumRows()), nil
	}, nil)
}
