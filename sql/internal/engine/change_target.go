package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/sql/internal/plan"
	"github.com/skeplake/skep/table"
)

// A row's id is the number of its file, in the order of a scan, above these bits for its position.
// A join carries that at a tenth of the cost of the file's path.
const positionBits = 36

// rankOf puts an id into the first eight bytes of a rank, which a sort compares without a second look.
func rankOf(id int64) extsort.Rank {
	return extsort.Rank{Major: uint32(id >> 32), Minor: uint64(id) << 32}
}

func idOf(rank extsort.Rank) int64 { return int64(rank.Major)<<32 | int64(rank.Minor>>32) }

// numberedTable is the target of a change, with a [plan.RowIDColumn]. It is a plan.Table.
type numberedTable struct {
	*openTable
	files func() fileNumbers

	lastFile  int32
	lastPaths arrow.Array // repeats its path
}

type fileNumbers struct {
	paths  arrow.Array
	byPath map[string]int64
}

func newNumberedTable(t *openTable) *numberedTable {
	return &numberedTable{openTable: t, files: sync.OnceValue(func() fileNumbers {
		files := t.snapshot.Files()
		numbers := fileNumbers{texts("", files, func(f table.File) string { return f.Path }).values, map[string]int64{}}
		for i, file := range files {
			numbers.byPath[file.Path] = int64(i)
		}
		return numbers
	})}
}

var rowIDField = column.Field(plan.RowIDColumn, types.Of(types.BigInt))

func (t *numberedTable) Schema() *arrow.Schema {
	return arrow.NewSchema(append([]arrow.Field{rowIDField}, t.openTable.Schema().Fields()...), nil)
}

// Scan is asked for the row's id first, since every change needs it.
func (t *numberedTable) Scan(ctx context.Context, columns []types.Field, where table.Predicate) (array.RecordReader, error) {
	opts := table.ScanOptions{Where: where}
	for _, c := range columns[1:] {
		opts.Columns = append(opts.Columns, t.pathsOf(c)...)
	}
	return t.scanNumbered(ctx, opts)
}

// scanNumbered gives the ids of the rows before their columns.
func (t *numberedTable) scanNumbered(ctx context.Context, opts table.ScanOptions) (array.RecordReader, error) {
	opts.Columns = append([]string{table.FileColumn, table.PositionColumn}, opts.Columns...)
	rows, err := t.snapshot.Scan(ctx, opts)
	if err != nil {
		return nil, err
	}
	schema := arrow.NewSchema(append([]arrow.Field{rowIDField}, rows.Schema().Fields()[2:]...), nil)
	return column.NewReader(schema, func() (arrow.Record, error) {
		rec, err := column.Pull(rows)
		if err != nil {
			return nil, err
		}
		defer rec.Release()
		ids := slices.Clone(column.Values[int64](rec.Column(1)))
		if len(ids) > 0 { // the rows of a batch are of one file
			first := t.files().byPath[string(column.StringsOf(rec.Column(0)).At(0))] << positionBits
			for i := range ids {
				ids[i] |= first
			}
		}
		arrays := append([]arrow.Array{column.FromValues(rowIDField.Type, ids, nil)}, rec.Columns()[2:]...)
		return array.NewRecord(schema, arrays, rec.NumRows()), nil
	}, rows.Release), nil
}

// scanFiles reads some columns of the files with the given numbers.
func (t *numberedTable) scanFiles(ctx context.Context, columns []string, files map[int64]bool) (array.RecordReader, error) {
	isWanted := func(f table.File) bool { return files[t.files().byPath[f.Path]] }
	return t.scanNumbered(ctx, table.ScanOptions{Columns: columns, Files: isWanted})
}

// withPlaces lends f a batch with the file and the position of each row in place of its id, which is the first column.
func (t *numberedTable) withPlaces(rec arrow.Record, f func(arrow.Record) error) error {
	ids := column.Values[int64](rec.Column(0))
	files, positions := make([]int32, len(ids)), make([]int64, len(ids))
	for i, id := range ids {
		files[i], positions[i] = int32(id>>positionBits), id&(1<<positionBits-1)
	}
	paths, err := t.pathsOfFiles(files)
	if err != nil {
		return err
	}
	fields := []arrow.Field{{Name: table.FileColumn, Type: paths.DataType()}, {Name: table.PositionColumn, Type: rowIDField.Type}}
	placed := array.NewRecord(arrow.NewSchema(append(fields, rec.Schema().Fields()[1:]...), nil),
		append([]arrow.Array{paths, column.FromValues(rowIDField.Type, positions, nil)}, rec.Columns()[1:]...), rec.NumRows())
	defer placed.Release()
	return f(placed)
}

// pathsOfFiles returns the path for each number. Mostly they are of one file, as were those of the batch before.
func (t *numberedTable) pathsOfFiles(files []int32) (_ arrow.Array, err error) {
	if len(files) == 0 || slices.Min(files) != slices.Max(files) {
		return column.Take(t.files().paths, files)
	}
	if t.lastPaths == nil || t.lastFile != files[0] || t.lastPaths.Len() < len(files) {
		if t.lastPaths, err = column.Repeat(t.files().paths, int(files[0]), len(files)); err != nil {
			return nil, err
		}
		t.lastFile = files[0]
	}
	return array.NewSlice(t.lastPaths, 0, int64(len(files))), nil
}

// matchedTwice reports a row that has two matches, by its values in some columns.
func (t *numberedTable) matchedTwice(ctx context.Context, id int64, columns []string, pos syntax.Pos) error {
	if len(columns) == 0 {
		columns = column.Names(t.openTable.Schema())[:1]
	}
	rows, err := t.scanFiles(ctx, columns, map[int64]bool{id >> positionBits: true})
	if err != nil {
		return err
	}
	var key []string
	err = column.EachBatch(rows, func(rec arrow.Record) error {
		if row, found := slices.BinarySearch(column.Values[int64](rec.Column(0)), id); found {
			for i, name := range columns {
				key = append(key, name+"="+column.Show(rec.Column(i+1), row))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return syntax.Errorf(pos, "two rows of the source match the row of %s that has %s; "+
		"keep one for each key, for example by row_number()", t.Name(), abridge(key))
}
