package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/columnar"
	"github.com/skeplake/skep/internal/format/hivetext"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/format/unpack"
	"github.com/skeplake/skep/internal/memory"
)

// TableRows is the stream of [ReadForTable].
type TableRows struct {
	conform.Checked
	reader *tableReader
}

// OpenEnded names an input, among those read so far, that is text from a pipe: nothing shows whether it is complete.
func (t TableRows) OpenEnded() (name string, ok bool) {
	return t.reader.openEnded, t.reader.openEnded != ""
}

// Place returns where a row of the stream, counted from 0, came from. Call it once the reading has ended.
func (t TableRows) Place(row int64) (place cells.Place) {
	for i := range t.reader.files {
		file := &t.reader.files[i]
		rows := file.rows.Load()
		if row < rows {
			return cells.Place{File: file.Name, Row: row + 1}
		}
		row -= rows
	}
	return place
}

// ReadForTable streams inputs as LOAD DATA reads them for a table with these
// properties and data columns: text by position, and Parquet by name.
func ReadForTable(ctx context.Context, inputs []Input, properties map[string]string, schema *arrow.Schema, lenient bool) (TableRows, error) {
	format, err := hivetext.FormatOf(properties)
	if err != nil {
		return TableRows{}, err
	}
	r := &tableReader{format: format, storedAs: properties[hivetext.StoredAsKey], schema: schema, lenient: lenient}
	r.queue = NewQueue(ctx, slices.DeleteFunc(slices.Clone(inputs), Input.isSmallAndLocal))
	r.files = make([]tableFile, len(inputs))
	for i, in := range inputs {
		r.files[i].Input = in
	}
	r.waiting = r.files
	rows := column.NewReader(schema, func() (arrow.Record, error) { return r.next(ctx) }, r.close)
	return TableRows{Checked: conform.Checked{RecordReader: rows}, reader: r}, nil
}

type tableReader struct {
	format   hivetext.Format
	storedAs string
	schema   *arrow.Schema
	lenient  bool

	files, waiting []tableFile
	queue          *Queue             // of those that are read one at a time
	rows           array.RecordReader // of the current file, or of a run of small ones
	openEnded      string
}

type tableFile struct {
	Input
	rows atomic.Int64 // read so far
}

// isSmallAndLocal reports a file that has too little work for more than one core, and is there at once.
func (in Input) isSmallAndLocal() bool {
	return !in.IsStream() && !in.Remote() && in.Size <= cells.ChunkSize
}

func (r *tableReader) next(ctx context.Context) (arrow.Record, error) {
	for {
		if r.rows != nil {
			rec, err := column.Pull(r.rows)
			if err != io.EOF { //nolint:errorlint // Only a bare EOF is the end.
				return rec, err
			}
			r.closeRows()
		}
		switch {
		case len(r.waiting) == 0:
			return nil, io.EOF
		case r.waiting[0].isSmallAndLocal():
			r.rows = r.readSmallFiles(ctx)
		default:
			data, err := r.queue.Next()
			if err != nil {
				return nil, err
			}
			if r.rows, err = r.rowsOf(ctx, &r.waiting[0], data); err != nil {
				return nil, err
			}
			r.waiting = r.waiting[1:]
		}
	}
}

func (r *tableReader) close() {
	r.queue.Close()
	r.closeRows()
}

func (r *tableReader) closeRows() {
	if r.rows != nil {
		r.rows.Release()
	}
	r.rows = nil
}

// readSmallFiles reads the next files on all cores, as far as they are small.
func (r *tableReader) readSmallFiles(ctx context.Context) array.RecordReader {
	n := 0
	for n < len(r.waiting) && r.waiting[n].isSmallAndLocal() {
		n++
	}
	files := r.waiting[:n]
	r.waiting = r.waiting[n:]
	return column.Ordered(ctx, r.schema, column.OrderedOptions{}, func(context.Context) (column.Task, error) {
		if len(files) == 0 {
			return nil, io.EOF
		}
		file := &files[0]
		files = files[1:]
		return func(ctx context.Context, emit func(arrow.Record) error) error {
			data, err := file.Open(ctx)
			if err != nil {
				return err
			}
			rows, err := r.rowsOf(ctx, file, data)
			if err != nil {
				return err
			}
			defer rows.Release()
			for rows.Next() {
				rows.Record().Retain()
				if err := emit(rows.Record()); err != nil {
					return err
				}
			}
			return rows.Err()
		}, nil
	})
}

// rowsOf streams an open file, which it closes.
func (r *tableReader) rowsOf(ctx context.Context, file *tableFile, data *File) (array.RecordReader, error) {
	rows, err := r.read(ctx, data)
	if err != nil {
		data.Close()
		return nil, data.Fault(err)
	}
	return column.NewReader(r.schema, func() (arrow.Record, error) {
		rec, err := column.Pull(rows)
		if err == nil {
			file.rows.Add(rec.NumRows())
		} else if err != io.EOF { //nolint:errorlint // Only a bare EOF is the end.
			err = data.Locate(err)
		}
		return rec, err
	}, func() {
		rows.Release()
		data.Close()
	}), nil
}

func (r *tableReader) read(ctx context.Context, file *File) (array.RecordReader, error) {
	head, err := file.Head(unpack.ForeignSize)
	switch parquet := IsParquet(head); {
	case err != nil:
		return nil, err
	case parquet && (r.storedAs == "textfile" || r.storedAs == "jsonfile"):
		return nil, fmt.Errorf("the file is Parquet, but the table is STORED AS %s; skep load reads it", strings.ToUpper(r.storedAs))
	case parquet:
		return r.readParquet(ctx, file)
	case r.storedAs == "parquet":
		return nil, errors.New("the table is STORED AS PARQUET, but the file is not Parquet; skep load reads other formats")
	}
	if _, isCopy := file.Object.(*memory.TempFile); isCopy { // only pipes are copied
		r.openEnded = file.Name
	}
	return hivetext.Read(ctx, file.Name, file.Stream(WholeFile), r.format, r.schema, r.lenient), nil
}

func (r *tableReader) readParquet(ctx context.Context, data *File) (array.RecordReader, error) {
	file, err := decode.Open(data, data.Size)
	if err != nil {
		return nil, err
	}
	rows, err := file.ReadColumns(ctx, r.withTargets(file), columnar.Options{CutNanoseconds: r.lenient})
	if err != nil {
		return nil, err
	}
	c, err := r.conformerFor(rows.Schema())
	if err != nil {
		rows.Release()
		return nil, err
	}
	conformed := c.Stream(ctx, rows)
	return column.NewReader(r.schema, func() (arrow.Record, error) { return column.Pull(conformed) }, func() {
		conformed.Release()
		rows.Release()
	}), nil
}

// withTargets wants each column of a file for the table's column of that name. The lenient policy may drop a zone.
func (r *tableReader) withTargets(file columnar.File) []columnar.Wanted {
	targets := map[string]types.Type{}
	for _, field := range r.schema.Fields() {
		if t := column.TypeOf(field); !r.lenient || !t.IsTimestamp() {
			targets[strings.ToLower(field.Name)] = t
		}
	}
	wanted := columnar.All(file)
	for i, stored := range file.Columns() {
		wanted[i].Target = targets[strings.ToLower(stored.Name)]
	}
	return wanted
}

// conformerFor fits the columns of a Parquet file to the table's.
func (r *tableReader) conformerFor(stored *arrow.Schema) (*conform.Conformer, error) {
	fields, err := column.FieldsOf(r.schema.Fields())
	if err != nil {
		return nil, err
	}
	opts := conform.Options{Unknown: func(name string) error {
		hint := suggest.Hint(name, column.Names(r.schema))
		return fmt.Errorf("the table has no data column %s%s", cells.Printable(name), hint)
	}}
	if r.lenient {
		left := stored.NumFields()
		opts.Policy = cast.Lenient
		opts.Unknown = func(string) error {
			left--
			if left == 0 {
				return errors.New("the file has none of the table's columns")
			}
			return nil
		}
	}
	return conform.New(stored, conform.Columns(fields), opts)
}

// Locate is [File.Fault], and also keeps the row and the column of a value that was refused.
func (f *File) Locate(err error) error {
	if refused, ok := errors.AsType[*conform.Error](err); ok {
		return &cells.Error{Place: cells.Place{File: f.Name, Row: refused.Row + 1, Column: refused.Column}, Err: refused.Err}
	}
	return f.Fault(err)
}
