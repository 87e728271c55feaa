// Package querytest plans and runs queries over tables in memory, for the tests of plan and exec.
package querytest

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
	budget "github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/sql/internal/exec"
	"github.com/skeplake/skep/sql/internal/plan"
)

// DB is some tables, and the settings for queries on them.
type DB struct {
	Options plan.Options
	Memory  int64
	// Batches counts those that scans have given.
	Batches atomic.Int64

	t      testing.TB
	tables map[string]*table
	alloc  *memory.CheckedAllocator
}

// New returns a DB with no tables. The test fails if a query keeps a scanned
// batch for good, and a batch that is used after its release holds rubbish.
func New(t testing.TB) *DB {
	db := &DB{t: t, tables: map[string]*table{}, alloc: memory.NewCheckedAllocator(scribbler{memory.DefaultAllocator})}
	db.Options.Expr.Database = "default"
	db.Options.Table = func(_ context.Context, ref *syntax.TableRef) (plan.Table, error) {
		if found := db.tables[ref.Table]; found != nil {
			return found, nil
		}
		return nil, syntax.Errorf(ref.Pos, "no table %s", ref.Table).WithCode(syntax.CodeTableNotFound)
	}
	t.Cleanup(func() { db.alloc.AssertSize(t, 0) })
	return db
}

type scribbler struct{ memory.Allocator }

func (scribbler) Free(buf []byte) {
	for i := range buf {
		buf[i] = 0xa5
	}
}

// Define stores the result of a query as a table whose last columns, as many as keys, partition it.
func (db *DB) Define(name string, keys int, query string) {
	db.t.Helper()
	t := &table{db: db, name: name}
	err := db.Each(db.t.Context(), query, func(rec arrow.Record) {
		t.schema = rec.Schema()
		t.add(copyOf(db.t, rec), keys)
	})
	if err != nil || t.schema == nil {
		db.t.Fatalf("%s gave no rows: %v", query, err)
	}
	for _, field := range t.schema.Fields()[t.schema.NumFields()-keys:] {
		t.spec = append(t.spec, types.Field{Name: field.Name, Type: column.TypeOf(field)})
	}
	db.tables[name] = t
}

func copyOf(t testing.TB, rec arrow.Record) arrow.Record {
	arrays := make([]arrow.Array, rec.NumCols())
	for i, arr := range rec.Columns() {
		var err error
		if arrays[i], err = array.Concatenate([]arrow.Array{arr}, memory.DefaultAllocator); err != nil {
			t.Fatal(err)
		}
	}
	return array.NewRecord(rec.Schema(), arrays, rec.NumRows())
}

// Numbers defines a table whose BIGINT column n counts from 0.
func (db *DB) Numbers(name string, rows int) {
	t := &table{db: db, name: name, schema: arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)}
	numbers := make([]int64, rows)
	for i := range numbers {
		numbers[i] = int64(i)
	}
	for some := range slices.Chunk(numbers, 1000) {
		t.add(array.NewRecord(t.schema, []arrow.Array{column.FromValues(arrow.PrimitiveTypes.Int64, some, nil)}, -1), 0)
	}
	db.tables[name] = t
}

// Plan plans a query.
func (db *DB) Plan(query string) (*plan.Plan, error) {
	statement, err := syntax.ParseStatement(query)
	if err != nil {
		return nil, err
	}
	return plan.Build(db.t.Context(), statement.(*syntax.Query), db.Options)
}

// Each runs a query and lends visit each batch.
func (db *DB) Each(ctx context.Context, query string, visit func(arrow.Record)) error {
	p, err := db.Plan(query)
	if err != nil {
		return err
	}
	ctx, _ = budget.Ensure(ctx, db.Memory)
	rows, err := exec.Run(ctx, p)
	if err != nil {
		return err
	}
	defer rows.Release()
	for rows.Next() {
		visit(rows.Record())
	}
	return rows.Err()
}

// Rows runs a query and prints each row with blanks between its values.
func (db *DB) Rows(query string) (lines []string, err error) {
	err = db.Each(db.t.Context(), query, func(rec arrow.Record) {
		lines = append(lines, columntest.BatchLines(rec, " ")...)
	})
	return lines, err
}

// Want checks the rows of a query, given with "; " between them. Unless it has
// ORDER BY or SORT BY after its last parenthesis, they are sorted as text first.
func (db *DB) Want(query, want string) {
	db.t.Helper()
	rows, err := db.Rows(query)
	if end := query[strings.LastIndex(query, ")")+1:]; !strings.Contains(end, "order by") && !strings.Contains(end, "sort by") {
		slices.Sort(rows)
	}
	if got := strings.Join(rows, "; "); err != nil || got != want {
		db.t.Errorf("%s\n got: %s (error: %v)\nwant: %s", query, got, err, want)
	}
}

type table struct {
	db      *DB
	name    string
	schema  *arrow.Schema
	spec    partition.Spec
	batches []batch
}

type batch struct {
	arrow.Record
	key partition.Key
}

// add stores the rows of a partitioned table each by itself.
func (t *table) add(rec arrow.Record, keys int) {
	if keys == 0 {
		t.batches = append(t.batches, batch{Record: rec})
		return
	}
	for row := range rec.NumRows() {
		b := batch{Record: rec.NewSlice(row, row+1)}
		for _, arr := range b.Columns()[len(b.Columns())-keys:] {
			b.key = append(b.key, column.KeyText(arr, 0))
		}
		t.batches = append(t.batches, b)
	}
}

func (t *table) Name() string                  { return t.name }
func (t *table) Schema() *arrow.Schema         { return t.schema }
func (t *table) PartitionSpec() partition.Spec { return t.spec }

func (t *table) Keys() (keys []partition.Key) {
	for _, b := range t.batches {
		keys = append(keys, b.key)
	}
	slices.SortFunc(keys, slices.Compare)
	return slices.CompactFunc(keys, slices.Equal)
}

func (t *table) Scan(_ context.Context, columns []types.Field, where predicate.Predicate) (array.RecordReader, error) {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = t.schema.Field(t.schema.FieldIndices(c.Name)[0])
	}
	schema, rest := arrow.NewSchema(fields, nil), slices.DeleteFunc(slices.Clone(t.batches), func(b batch) bool { return !where.MayMatchKey(t.spec, b.key) })
	return column.NewReader(schema, func() (arrow.Record, error) {
		if len(rest) == 0 {
			return nil, io.EOF
		}
		next := rest[0]
		rest = rest[1:]
		t.db.Batches.Add(1)
		return t.lend(next, schema)
	}, nil), nil
}

func (t *table) Extent(where predicate.Predicate) plan.Extent {
	return plan.Extent{Partitions: slices.DeleteFunc(slices.Clone(t.Keys()), func(key partition.Key) bool { return !where.MayMatchKey(t.spec, key) })}
}

// lend copies columns into the checked allocator, as slices at an odd offset.
func (t *table) lend(b batch, schema *arrow.Schema) (arrow.Record, error) {
	arrays := make([]arrow.Array, schema.NumFields())
	for i, field := range schema.Fields() {
		arr := b.Column(t.schema.FieldIndices(field.Name)[0])
		padded, err := array.Concatenate([]arrow.Array{column.Nulls(arr.DataType(), 3), arr}, t.db.alloc)
		if err != nil {
			return nil, err
		}
		arrays[i] = array.NewSlice(padded, 3, int64(padded.Len()))
		padded.Release()
		defer arrays[i].Release()
	}
	return array.NewRecord(schema, arrays, b.NumRows()), nil
}
