package table

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/deletionvector"
	"github.com/skeplake/skep/internal/format/hivetext"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/manifest"
)

// fileScan is a scan of one file.
type fileScan struct {
	*scan
	file     *manifest.File
	keys     []constant
	path     constant
	position int64 // of the next row
	deleted  *deletionvector.Vector
	emit     func(arrow.Record) error
}

func (sc *scan) newFileScan(file *manifest.File, emit func(arrow.Record) error) (f *fileScan, err error) {
	f = &fileScan{scan: sc, file: file, keys: make([]constant, len(file.Key)), deleted: new(deletionvector.Vector), emit: emit}
	f.path.value = stats.ArrayOf(types.Of(types.String), file.Path)
	for i, text := range file.Key {
		if f.keys[i].value, err = column.FromKeys(sc.layout.spec[i].Type, []string{text}); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// read passes the wanted rows and columns of a file to emit, which takes the batches over.
func (sc *scan) read(ctx context.Context, file *manifest.File, emit func(arrow.Record) error) error {
	f, err := sc.newFileScan(file, emit)
	if err != nil {
		return err
	}
	if rows, known := file.StoredRows(); known && sc.countFromLog && sc.stored.NumFields() == 0 {
		if f.deleted, err = sc.table.deletedRows(ctx, file, rows); err != nil {
			return sc.table.inFile(ctx, file, err)
		}
		return f.count(rows)
	}
	if sc.isText {
		return f.readText(ctx)
	}
	return sc.table.withParquet(ctx, file, func(parquet *decode.File) error { return f.readParquet(ctx, parquet) })
}

// count gives rows that have no stored column.
func (f *fileScan) count(rows int64) error {
	const batchRows = 32 << 10
	for f.position < rows {
		if err := f.accept(array.NewRecord(f.stored, nil, min(batchRows, rows-f.position))); err != nil {
			return err
		}
	}
	return nil
}

func (f *fileScan) readParquet(ctx context.Context, parquet *decode.File) (err error) {
	if f.layout.stored.Mapping == manifest.MappedByID {
		parquet.MatchByID()
	}
	if f.inspect != nil {
		if err := f.inspect(parquet); err != nil {
			return err
		}
	}
	if f.deleted, err = f.table.deletedRows(ctx, f.file, parquet.Rows()); err != nil {
		return err
	}
	if f.only != nil {
		chosen, err := f.only(ctx, f.file, parquet.Rows())
		if err != nil {
			return err
		}
		f.deleted.AddOthers(chosen, parquet.Rows())
	}
	for group := range parquet.RowGroups() {
		f.position = parquet.FirstRow(group)
		if f.deleted.HasAll(f.position, parquet.FirstRow(group+1)) || !f.where.MayMatch(f.rowsOfGroup(parquet, group)) {
			continue
		}
		if err := parquet.ReadGroup(ctx, group, f.stored, f.accept); err != nil {
			return err
		}
	}
	return nil
}

// rowsOfGroup describes a row group by the footer's statistics.
func (f *fileScan) rowsOfGroup(parquet *decode.File, group int) predicate.Rows {
	rows := predicate.Rows{Spec: f.layout.spec, Key: f.file.Key}
	if bounds, err := parquet.GroupBounds(group, column.ArrowSchema(f.tested)); err == nil { // reading the columns reports an error
		rows.Columns, rows.Stats = f.tested, bounds
	}
	return rows
}

func (f *fileScan) readText(ctx context.Context) error {
	object, err := f.table.open(ctx, f.file)
	if err != nil {
		return err
	}
	defer object.Close()
	rows := hivetext.Read(ctx, f.table.locate(f.file), io.NewSectionReader(object, 0, f.file.Size), f.format, f.stored, f.lenient)
	defer rows.Release()
	for rows.Next() {
		rows.Record().Retain()
		if err := f.accept(rows.Record()); err != nil {
			return err
		}
	}
	return rows.Err()
}

// pathRows is the most rows of a batch that has the [FileColumn]. Repeating
// a path for all the rows of a small file can cost more than reading them.
const pathRows = 8 << 10

// accept takes over the next batch of stored columns.
func (f *fileScan) accept(rec arrow.Record) (err error) {
	if rec.NumRows() <= pathRows || !f.schema.HasField(FileColumn) {
		return f.acceptWhole(rec)
	}
	defer rec.Release()
	for from := int64(0); from < rec.NumRows() && err == nil; from += pathRows {
		err = f.acceptWhole(rec.NewSlice(from, min(from+pathRows, rec.NumRows())))
	}
	return err
}

func (f *fileScan) acceptWhole(rec arrow.Record) (err error) {
	defer rec.Release()
	live, rows := f.deleted.Survivors(f.position, int(rec.NumRows()))
	at := places{first: f.position, runs: live}
	f.position += rec.NumRows()
	if int64(rows) < rec.NumRows() {
		if rows == 0 {
			return nil
		}
		if rec, err = f.takeRuns(rec, live, rows); err != nil {
			return err
		}
		defer rec.Release()
	}
	var matching []int32 // nil if all are
	if len(f.filters) > 0 && rows > 0 {
		if matching, err = f.matching(rec); err != nil || len(matching) == 0 {
			return err
		}
		if len(matching) == rows {
			matching = nil
		} else {
			rows = len(matching)
		}
	}
	columns := make([]arrow.Array, len(f.sources))
	for i, source := range f.sources {
		if columns[i], err = f.column(rec, source, at); err != nil {
			return err
		}
		columns[i] = column.Narrow(columns[i], f.schema.Field(i).Type) // the filter may have needed more fields
		defer columns[i].Release()
		if matching == nil {
			continue
		}
		if columns[i], err = column.Take(columns[i], matching); err != nil {
			return err
		}
	}
	return f.emit(array.NewRecord(f.schema, columns, int64(rows)))
}

// survivorPool has the memory for batches that have lost their deleted rows.
var survivorPool column.Pool

// takeRuns returns some rows of a batch of stored columns, which are so many.
func (f *fileScan) takeRuns(rec arrow.Record, runs []column.Run, rows int) (_ arrow.Record, err error) {
	columns := make([]arrow.Array, rec.NumCols())
	for i, arr := range rec.Columns() {
		if columns[i], err = column.TakeRuns(arr, runs, &survivorPool); err != nil {
			return nil, err
		}
		defer columns[i].Release()
	}
	return array.NewRecord(rec.Schema(), columns, int64(rows)), nil
}

// places says where the rows of a batch are in their file: in runs, which count from the position first.
type places struct {
	first int64
	runs  []column.Run
}

// positions lists those of the rows, which are so many.
func (p places) positions(rows int) []int64 {
	positions := make([]int64, 0, rows)
	for _, run := range p.runs {
		for row := run.From; row < run.To; row++ {
			positions = append(positions, p.first+int64(row))
		}
	}
	return positions
}

func (f *fileScan) matching(rec arrow.Record) (_ []int32, err error) {
	columns := make([]arrow.Array, f.whole.NumFields())
	for i := range columns {
		if columns[i], err = f.column(rec, i, places{}); err != nil {
			return nil, err
		}
	}
	whole := array.NewRecord(f.whole, columns, rec.NumRows())
	defer whole.Release()
	matching, err := expr.Matches(f.filters[0], whole)
	for i := 1; i < len(f.filters) && err == nil; i++ {
		var others []int32
		others, err = expr.Matches(f.filters[i], whole)
		matching = slices.DeleteFunc(matching, func(row int32) bool {
			_, meets := slices.BinarySearch(others, row)
			return !meets
		})
	}
	return matching, err
}

// column returns one of [scan.sources] for a batch of stored columns.
func (f *fileScan) column(rec arrow.Record, source int, at places) (arrow.Array, error) {
	rows := int(rec.NumRows())
	switch key := source - f.stored.NumFields(); {
	case key < 0:
		return f.stable(rec, source, at), nil
	case key < len(f.keys):
		return f.keys[key].repeat(rows)
	case key == len(f.keys):
		return f.path.repeat(rows)
	}
	if end := at.first + int64(rows); end <= sharedPositions && len(at.runs) == 1 && at.runs[0].From == 0 {
		return column.FromValues(arrow.PrimitiveTypes.Int64, firstPositions()[at.first:end:end], nil), nil
	}
	return column.FromValues(arrow.PrimitiveTypes.Int64, at.positions(rows), nil), nil
}

const sharedPositions = 64 << 10

// firstPositions serves all files, since making the positions of a small one costs as much as reading a column.
var firstPositions = sync.OnceValue(func() []int64 {
	return places{runs: []column.Run{{To: sharedPositions}}}.positions(sharedPositions)
})

// constant stretches one value over batches of any length.
type constant struct{ value, run arrow.Array }

func (c *constant) repeat(n int) (_ arrow.Array, err error) {
	if c.run == nil || c.run.Len() < n {
		if c.run, err = column.Repeat(c.value, 0, n); err != nil {
			return nil, err
		}
	}
	return array.NewSlice(c.run, 0, int64(n)), nil
}
