package rowstore

import (
	"context"
	"io"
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

// Column copies one column of the rows.
func (s Selection) Column(i int) (arrow.Array, error) { return s.Store.columns[i].Gather(s.Places) }

// Record copies the rows. The batch is on the Go heap, so it may be left to the garbage collector.
func (s Selection) Record() (arrow.Record, error) {
	return gather(s.Store.schema, s.Store.columns, s.Places)
}

// Gather is [Selection.Record] for rows of batches that are in no store.
func Gather(schema *arrow.Schema, batches []arrow.Record, places []column.Place) (arrow.Record, error) {
	columns := New(schema).columns
	for i := range columns {
		for _, rec := range batches {
			columns[i].Add(rec.Column(i))
		}
	}
	return gather(schema, columns, places)
}

func gather(schema *arrow.Schema, columns []column.Chunks, places []column.Place) (arrow.Record, error) {
	arrays := make([]arrow.Array, len(columns))
	for i := range columns {
		var err error
		if arrays[i], err = columns[i].Gather(places); err != nil {
			return nil, err
		}
	}
	return array.NewRecord(schema, arrays, int64(len(places))), nil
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

// Reader streams the given rows in batches of about limit bytes, copying them on all cores.
// The store must not change until the reader has been released.
func (s *Store) Reader(ctx context.Context, rows []int32, limit int64) array.RecordReader {
	// Sizing each row costs cache misses, which is worth it only if the widest would make batches small.
	const fairRows = 512
	sure := int(min(limit/(s.widest+1), BatchRows))
	return InParallel(ctx, s.schema, limit, func() (Copy, error) {
		if len(rows) == 0 {
			return nil, io.EOF
		}
		n := min(sure, len(rows))
		if sure < fairRows {
			n = Fitting(limit, s.Select(rows[:min(fairRows, len(rows))]))
		}
		some := rows[:n]
		rows = rows[n:]
		return func() (arrow.Record, error) { return s.Select(some).Record() }, nil
	})
}

// Copy makes one batch.
type Copy func() (arrow.Record, error)

// InParallel streams, in order, the batches of the copies that next returns until io.EOF. It runs
// as many at once as there are cores, and as the budget of ctx allows for batches of about size bytes.
func InParallel(ctx context.Context, schema *arrow.Schema, size int64, next func() (Copy, error)) array.RecordReader {
	tasks := min(max(memory.From(ctx).Limit()/16/size, 2), int64(runtime.GOMAXPROCS(0)+1))
	opts := column.OrderedOptions{Tasks: int(tasks)}
	return column.Ordered(ctx, schema, opts, func(context.Context) (column.Task, error) {
		makeBatch, err := next()
		if err != nil {
			return nil, err
		}
		return column.OneBatch(makeBatch), nil
	})
}
