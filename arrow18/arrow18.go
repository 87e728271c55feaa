// Package arrow18 connects skep, which speaks Arrow v17, to programs that use
// github.com/apache/arrow-go/v18.
//
// Import converts from v18 for skep, and Export the other way. Values are shared,
// not copied, except for Decimal32 and Decimal64, which v17 lacks. Each result
// keeps the memory that it shares alive until it is released, and the caller still
// releases the argument.
package arrow18

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
	array17 "github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
)

// Import returns the batches of r for a table to write.
func Import(r array.RecordReader) (array17.RecordReader, error) {
	schema, err := ImportSchema(r.Schema())
	if err != nil {
		return nil, err
	}
	r.Retain()
	return column.NewReader(schema, func() (arrow17.Record, error) {
		if r.Next() {
			return ImportRecord(r.RecordBatch())
		}
		if err := r.Err(); err != nil {
			return nil, err
		}
		return nil, io.EOF
	}, r.Release), nil
}

// Export returns the batches of a scan or a query as v18 batches.
func Export(r array17.RecordReader) (array.RecordReader, error) {
	schema, err := ExportSchema(r.Schema())
	if err != nil {
		return nil, err
	}
	r.Retain()
	exported := &reader{source: r, schema: schema}
	exported.Retain()
	return exported, nil
}

// ImportRecord converts one batch from v18.
func ImportRecord(rec arrow.RecordBatch) (arrow17.Record, error) {
	schema, err := ImportSchema(rec.Schema())
	if err != nil {
		return nil, err
	}
	arrays := make([]arrow17.Array, rec.NumCols())
	for i, arr := range rec.Columns() {
		data := importData(arr.Data(), schema.Field(i).Type)
		arrays[i] = array17.MakeFromData(data)
		data.Release()
	}
	defer releaseAll(arrays)
	return array17.NewRecord(schema, arrays, rec.NumRows()), nil
}

// ExportRecord converts one batch to v18.
func ExportRecord(rec arrow17.Record) (arrow.RecordBatch, error) {
	schema, err := ExportSchema(rec.Schema())
	if err != nil {
		return nil, err
	}
	arrays := make([]arrow.Array, rec.NumCols())
	for i, arr := range rec.Columns() {
		data := exportData(arr.Data(), schema.Field(i).Type)
		arrays[i] = array.MakeFromData(data)
		data.Release()
	}
	defer releaseAll(arrays)
	return array.NewRecordBatch(schema, arrays, rec.NumRows()), nil
}

func releaseAll[T interface{ Release() }](all []T) {
	for _, each := range all {
		each.Release()
	}
}
