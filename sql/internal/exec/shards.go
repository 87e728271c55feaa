package exec

import (
	"context"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowstore"
	"github.com/skeplake/skep/internal/memory"
)

// shardCount does not depend on the cores, so neither does the order of the groups.
const shardCount = 64

// Tests lower these.
var (
	// cachedKeys is about how many keys a table may have and stay in the cache that the cores share.
	cachedKeys = 200_000
	// pieceRows is how many rows one core puts in the order of the shards.
	pieceRows = 16 << 10
)

// shards are the tables among which a pass divides, by hash, the keys that its first table does not have.
// Rows wait until there are many, and then a core gives one table all of its rows, while that is in the cache.
type shards struct {
	pass   *keyPass
	tables [shardCount]*keyTable // nil until one is needed
	spare  chan *keyTable        // finished tables, whose memory serves the next

	schema  *arrow.Schema
	waiting *rowstore.Store // each batch is in the order of the shards
	starts  []shardStarts   // of each batch
	fed     [shardCount]int // how many of the batches each table has had its rows of
	size    int64           // of waiting
}

// shardStarts has the first row of each shard in a batch, and then the number of rows.
type shardStarts [shardCount + 1]int32

func newShards(pass *keyPass, schema *arrow.Schema) *shards {
	return &shards{pass: pass, spare: make(chan *keyTable, shardCount), schema: schema, waiting: rowstore.New(schema)}
}

// add takes the rows of rec whose keys the first table does not have. It returns that table's number for each key.
func (s *shards) add(rec arrow.Record) ([]int32, error) {
	ids, keys := make([]int32, rec.NumRows()), keysAt(rec, 1)
	n := (len(ids) + pieceRows - 1) / pieceRows
	pieces, starts := make([]arrow.Record, n), make([]shardStarts, n)
	err := spreadOver(rec.Columns(), len(ids), n, func(i int) (err error) {
		first := i * pieceRows
		some := ids[first:min(first+pieceRows, len(ids))]
		s.pass.first.keys.findFrom(keys, first, some)
		var rows []int32
		if rows, starts[i] = s.orderByShard(keys, first, some); len(rows) > 0 {
			pieces[i], err = s.copyRows(len(rows), func(c int) (arrow.Array, error) { return copies.Take(rec.Column(c), rows) })
		}
		return err
	})
	for i, piece := range pieces {
		if piece == nil {
			continue
		}
		s.waiting.Add(piece)
		s.starts = append(s.starts, starts[i])
		size := column.Footprint(piece)
		s.size += size
		s.pass.mem.Add(size)
		piece.Release()
	}
	return ids, err
}

// orderByShard returns, shard by shard, the rows whose number is none. ids has the numbers from row first on.
func (s *shards) orderByShard(keys column.Strings, first int, ids []int32) (rows []int32, starts shardStarts) {
	const noShard = shardCount
	var counts [shardCount + 1]int32
	shardOf := make([]uint8, len(ids))
	for i, id := range ids {
		shard := noShard
		if id == none {
			shard = partitionOf(keys.At(first+i), s.pass.overflow.depth, shardCount)
		}
		shardOf[i] = uint8(shard)
		counts[shard]++
	}
	for shard := range shardCount {
		starts[shard+1] = starts[shard] + counts[shard]
	}
	rows = make([]int32, len(ids))
	next := starts
	for i, shard := range shardOf {
		rows[next[shard]] = int32(first + i)
		next[shard]++
	}
	return rows[:starts[noShard]], starts
}

// copyRows makes a batch of the arrays that copyColumn makes, for the caller to release.
func (s *shards) copyRows(rows int, copyColumn func(c int) (arrow.Array, error)) (_ arrow.Record, err error) {
	arrays := make([]arrow.Array, s.schema.NumFields())
	defer release(arrays)
	for c := range arrays {
		if arrays[c], err = copyColumn(c); err != nil {
			return nil, err
		}
	}
	return array.NewRecord(s.schema, arrays, int64(rows)), nil
}

// feedIfDue gives the tables the waiting rows, unless those may wait for more.
func (s *shards) feedIfDue(ctx context.Context, emit sink) error {
	// One table never waits. Its keys are a sample that tells how many there are in all.
	if err := s.feed(ctx, 0, emit); err != nil {
		return err
	}
	if s.mayWait(ctx, shardCount*s.tables[0].keys.len()) {
		return nil
	}
	return s.inParallel(ctx, emit, s.feed)
}

// mayWait reports whether the rows may wait for another batch: while they take about as
// much memory as tables of so many keys would, and leave those room.
func (s *shards) mayWait(ctx context.Context, keys int) bool {
	mem := s.pass.mem
	return s.size < 4*batchBytes(ctx) ||
		s.waiting.Len() < min(2*keys, rowstore.MaxRows/2) && 3*s.size < mem.Allowance()-mem.Held()
}

// feed gives a shard's table its waiting rows, in their order.
func (s *shards) feed(ctx context.Context, shard int, emit sink) error {
	if s.tables[shard] == nil {
		select {
		case s.tables[shard] = <-s.spare:
		default:
			s.tables[shard] = s.pass.newTable()
		}
	}
	from, count := s.fed[shard], 0
	s.fed[shard] = len(s.starts)
	for batch := from; batch < len(s.starts); batch++ {
		count += int(s.starts[batch][shard+1] - s.starts[batch][shard])
	}
	buffer := memory.Buffer(placeBytes * count)
	defer memory.Recycle(buffer)
	places := column.Reinterpret[column.Place](buffer)[:0]
	for batch := from; batch < len(s.starts); batch++ {
		for row := s.starts[batch][shard]; row < s.starts[batch][shard+1]; row++ {
			places = append(places, column.PlaceOf(batch, int(row)))
		}
	}
	return s.give(ctx, s.tables[shard], rowstore.Selection{Store: s.waiting, Places: places}, emit)
}

// give copies rows into batches for a table.
func (s *shards) give(ctx context.Context, table *keyTable, rows rowstore.Selection, emit sink) error {
	for rows.Len() > 0 {
		some := rows.Slice(0, rowstore.Fitting(batchBytes(ctx), rows))
		rec, err := s.copyRows(some.Len(), func(c int) (arrow.Array, error) { return some.Column(&copies, c) })
		if err != nil {
			return err
		}
		err = s.pass.addTo(ctx, table, rec, emit)
		rec.Release()
		if err != nil {
			return err
		}
		rows = rows.Slice(some.Len(), rows.Len())
	}
	return nil
}

// finish ends each table as soon as it has its last rows, so that its results are used while others are made.
func (s *shards) finish(ctx context.Context, emit sink) error {
	return s.inParallel(ctx, emit, func(ctx context.Context, shard int, emit sink) error {
		if err := s.feed(ctx, shard, emit); err != nil {
			return err
		}
		table := s.tables[shard]
		if err := table.finish(ctx, emit); err != nil {
			return err
		}
		s.tables[shard] = nil
		s.spare <- table
		return nil
	})
}

// inParallel calls work for each shard on all cores, emits the results in order, and then drops the waiting rows.
func (s *shards) inParallel(ctx context.Context, emit sink, work func(ctx context.Context, shard int, emit sink) error) error {
	defer s.dropWaiting()
	next, opts := 0, column.OrderedOptions{Batches: 4 * batchesAhead}
	results := column.Ordered(ctx, nil, opts, func(context.Context) (column.Task, error) {
		if next == shardCount {
			return nil, io.EOF
		}
		shard := next
		next++
		// The work may start the overflow, which outlives the task's context.
		return func(_ context.Context, give func(arrow.Record) error) error { return work(ctx, shard, retaining(give)) }, nil
	})
	defer results.Release()
	return drain(ctx, results, emit)
}

func (s *shards) dropWaiting() {
	s.waiting.Clear()
	s.pass.mem.Add(-s.size)
	s.starts = nil
	clear(s.fed[:])
	s.size = 0
}
