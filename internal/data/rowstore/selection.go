package rowstore

import (
	"context"
	"runtime"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
)

const (
	// BatchRows is the most rows in a batch that is copied out.
	BatchRows = 8192
	// FieldBytes is what any value counts for in the size of such a batch, besides its [column.Chunks.ValueSize].
	FieldBytes = 8
)

// Selection is some rows of a store, in any order. [column.Nowhere] is a row of NULLs.
type Selection struct {
	Store  *Store
	Places []column.Place
}

// Select returns the rows with the given numbers.
func (s *Store) Select(rows []int32) Selection {
	places := make([]column.Place, len(rows))
	for i, row := range rows {
		places[i] = s.Locate(row)
	}
	return Selection{s, places}
}

// Len is the number of rows.
func (s Selection) Len() int { return len(s.Places) }

// Slice returns the rows from from up to, but without, to.
func (s Selection) Slice(from, to int) Selection { return Selection{s.Store, s.Places[from:to]} }

// Column copies one column of the rows, into a pool as [column.Pool.Take] does.
func (s Selection) Column(pool *column.Pool, i int) (arrow.Array, error) {
	return pool.Gather(&s.Store.columns[i], s.Places)
}

// Record copies the rows. The batch is on the Go heap, so it may be left to the garbage collector.
func (s Selection) Record() (arrow.Record, error) {
	return Columns{s.Store.schema, s.Store.columns}.Gather(nil, s.Places)
}

// Columns is a view of batches that are in no store, for copying their rows.
type Columns struct {
	schema *arrow.Schema
	chunks []column.Chunks
}

// ColumnsOf views batches that start with the columns of schema. It does not retain them.
func ColumnsOf(schema *arrow.Schema, batches ...arrow.Record) Columns {
	columns := New(schema).columns
	for i := range columns {
		for _, rec := range batches {
			columns[i].Add(rec.Column(i))
		}
	}
	return Columns{schema, columns}
}

// Gather is [Selection.Record] for any places. With a pool, the batch is in that.
func (c Columns) Gather(pool *column.Pool, places []column.Place) (arrow.Record, error) {
	arrays := make([]arrow.Array, len(c.chunks))
	for i := range c.chunks {
		var err error
		if arrays[i], err = pool.Gather(&c.chunks[i], places); err != nil {
			return nil, err
		}
		if pool != nil {
			defer arrays[i].Release()
		}
	}
	return array.NewRecord(c.schema, arrays, int64(len(places))), nil
}

// Fitting returns how many of the first rows of selections, side by side, make a
// batch of about limit bytes. It is at least one, if they have any.
func Fitting(limit int64, selections ...Selection) int {
	n, widest := min(selections[0].Len(), BatchRows), int64(0)
	for _, s := range selections {
		widest += s.Store.widest
	}
	if widest*int64(n) <= limit {
		return n
	}
	for i := range n {
		for _, s := range selections {
			for c := range s.Store.columns {
				limit -= FieldBytes + int64(s.Store.columns[c].ValueSize(s.Places[i]))
			}
		}
		if limit <= 0 {
			return i + 1
		}
	}
	return n
}

// Copy makes one batch.
type Copy func() (arrow.Record, error)

// CopiesAtOnce is how many batches of about size bytes to make at a time: enough for all cores, if the budget allows.
func CopiesAtOnce(budget *memory.Budget, size int64) int {
	return int(min(max(budget.Limit()/16/size, 2), int64(runtime.GOMAXPROCS(0)+1)))
}

// InParallel streams, in order, the batches of about size bytes of the copies that next returns until io.EOF.
func InParallel(ctx context.Context, schema *arrow.Schema, size int64, next func() (Copy, error)) array.RecordReader {
	opts := column.OrderedOptions{Tasks: CopiesAtOnce(memory.From(ctx), size)}
	return column.Ordered(ctx, schema, opts, func(context.Context) (column.Task, error) {
		makeBatch, err := next()
		if err != nil {
			return nil, err
		}
		return column.OneBatch(makeBatch), nil
	})
}
