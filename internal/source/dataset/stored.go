package dataset

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/arrowipc"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/source"
)

// wantedColumn is a column to read from a Parquet or Arrow file.
type wantedColumn struct {
	*fileColumn
	// target is the type that its values are for, or the zero Type if there is none yet.
	target types.Type
}

// readSchema lists the columns of a Parquet or Arrow file.
func (f *file) readSchema(ctx context.Context, data *source.File) error {
	rows, err := f.openStored(ctx, data)
	if err != nil {
		return err
	}
	defer rows.Release()
	if n := rows.Schema().NumFields(); n > cells.MaxColumns {
		return fmt.Errorf("%w, and the file has %d", cells.ErrTooWide, n)
	}
	for _, field := range rows.Schema().Fields() {
		f.columns = append(f.columns, &fileColumn{header: field.Name, stored: column.TypeOf(field)})
	}
	f.surveyed = true
	return nil
}

// batches streams some columns of a Parquet or Arrow file, in the order given. The caller casts them to their
// targets. It returns [ErrRevise] if the file was replaced after its columns were listed.
func (f *file) batches(ctx context.Context, data *source.File, wanted []wantedColumn) (array.RecordReader, error) {
	rows, err := f.openStored(ctx, data)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(f.columns, rows.Schema().Fields(), func(c *fileColumn, field arrow.Field) bool {
		return c.header == field.Name && c.stored.Equal(column.TypeOf(field))
	}) {
		rows.Release()
		return nil, ErrRevise
	}
	indexes, fields := make([]int, len(wanted)), make([]arrow.Field, len(wanted))
	for i, c := range wanted {
		indexes[i] = slices.Index(f.columns, c.fileColumn)
		fields[i] = rows.Schema().Field(indexes[i])
	}
	schema := arrow.NewSchema(fields, nil)
	return column.NewReader(schema, func() (arrow.Record, error) {
		rec, err := column.Pull(rows)
		if err != nil {
			return nil, err
		}
		defer rec.Release()
		arrays := make([]arrow.Array, len(indexes))
		for i, index := range indexes {
			arrays[i] = rec.Column(index)
		}
		return array.NewRecord(schema, arrays, rec.NumRows()), nil
	}, rows.Release), nil
}

func (f *file) openStored(ctx context.Context, data *source.File) (array.RecordReader, error) {
	if f.pipe != nil {
		return arrowipc.OpenStream(ctx, f.pipe)
	}
	if f.format == formatArrow {
		return arrowipc.OpenFile(ctx, data, data.Size)
	}
	parquet, err := decode.Open(data, data.Size)
	if err != nil {
		return nil, err
	}
	schema, err := parquet.Schema()
	if err != nil {
		return nil, err
	}
	return parquet.Read(ctx, schema), nil
}
