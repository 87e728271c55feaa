package exec

import (
	"context"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"

	"github.com/skeplake/skep/internal/data/spill"
	"github.com/skeplake/skep/internal/memory"
)

// partitionOf returns which of n partitions a key belongs to. depth counts how often
// the rows have been partitioned before, so that each time parts them anew.
func partitionOf(key []byte, depth, n int) int {
	return int(xxh3.HashSeed(key, uint64(depth)) >> 32 * uint64(n) >> 32)
}

// fromRun is the source of a run's rows.
func fromRun(run spill.Run) source {
	return func(ctx context.Context, emit sink) error {
		rows := run.Reader(ctx)
		defer rows.Release()
		blocks := func(ctx context.Context, emit sink) error { return drain(ctx, rows, emit) }
		return coalesce(blocks, rows.Schema())(ctx, emit)
	}
}

// overflow has, in partitions on disk, the rows whose keys found no room in a pass.
type overflow struct {
	depth int
	mu    sync.Mutex
	parts *spill.Partitions // nil until a table is full
}

// add takes the rows of rec whose number is none. Calls may run concurrently.
func (o *overflow) add(ctx context.Context, rec arrow.Record, ids []int32) error {
	keys, fanOut := keysAt(rec, 1), spill.FanOut(memory.From(ctx))
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.parts == nil {
		o.parts = spill.NewPartitions(ctx, rec.Schema(), fanOut)
	}
	return o.parts.Add(rec, func(row int) (int, bool) {
		if ids[row] != none {
			return 0, false
		}
		return partitionOf(keys.At(row), o.depth, fanOut), true
	})
}

// each calls work for each partition that has rows.
func (o *overflow) each(work func(rows source) error) error {
	if o.parts == nil {
		return nil
	}
	runs, err := o.parts.Finish()
	if err != nil {
		return err
	}
	for _, run := range runs {
		if len(run.Blocks) == 0 {
			continue
		}
		if err := work(fromRun(run)); err != nil {
			return err
		}
	}
	return nil
}

func (o *overflow) close() {
	if o.parts != nil {
		o.parts.Close()
	}
}
