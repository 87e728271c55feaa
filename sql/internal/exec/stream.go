package exec

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowstore"
	"github.com/skeplake/skep/sql/internal/plan"
)

// sink borrows a batch, which has at least one row.
type sink func(arrow.Record) error

// source gives emit every batch of a stream, one at a time.
type source func(ctx context.Context, emit sink) error

// step turns one batch into any number. It may be called concurrently.
type step func(ctx context.Context, rec arrow.Record, emit sink) error

// columns emits a batch of n rows, unless n is zero.
func (emit sink) columns(schema *arrow.Schema, arrays []arrow.Array, n int) error {
	if n == 0 {
		return nil
	}
	rec := array.NewRecord(schema, arrays, int64(n))
	defer rec.Release()
	return emit(rec)
}

// slice emits some rows of rec without copying them.
func (emit sink) slice(rec arrow.Record, from, to int64) error {
	if from == to {
		return nil
	}
	part := rec.NewSlice(from, to)
	defer part.Release()
	return emit(part)
}

// take emits some rows of rec, which are in ascending order.
func (emit sink) take(rec arrow.Record, rows []int32) error {
	if len(rows) == 0 {
		return nil
	}
	arrays, err := takePooled(rec.Columns(), rows)
	defer release(arrays)
	if err != nil {
		return err
	}
	return emit.columns(rec.Schema(), arrays, len(rows))
}

// stream is a source and the steps that are yet to be applied to it.
type stream struct {
	columns []*plan.Column // nil if its reader knows them by place
	source  source
	steps   []step
	busy    bool // whether the steps do enough to be worth other cores
}

func newStream(columns []*plan.Column, from source) stream {
	return stream{columns: columns, source: from}
}

func (s stream) then(columns []*plan.Column, busy bool, next step) stream {
	return stream{columns: columns, source: s.source, steps: append(slices.Clip(s.steps), next), busy: s.busy || busy}
}

// each is the source of the finished batches.
func (s stream) each(ctx context.Context, emit sink) error {
	if s.busy {
		return inParallel(ctx, s.source, s.apply, emit)
	}
	return s.source(ctx, func(rec arrow.Record) error { return s.apply(ctx, rec, emit) })
}

func (s stream) apply(ctx context.Context, rec arrow.Record, emit sink) error {
	for _, next := range slices.Backward(s.steps) {
		after := emit
		emit = func(rec arrow.Record) error { return next(ctx, rec, after) }
	}
	return emit(rec)
}

// coalesce merges runs of tiny batches, which would cost more to hold than their rows do.
func coalesce(in source, schema *arrow.Schema) source {
	const tinyRows, longestRun = 64, 128
	return func(ctx context.Context, emit sink) error {
		held, tinyBytes := rowstore.New(schema), batchBytes(ctx)/16
		defer held.Clear()
		var size int64
		flush := func() error {
			if held.Len() == 0 {
				return nil
			}
			merged, err := held.Select(sequence(0, held.Len())).Record()
			if err != nil {
				return err
			}
			held.Clear()
			size = 0
			return emit(merged)
		}
		err := in(ctx, func(rec arrow.Record) error {
			if rec.NumRows() < tinyRows && column.Size(rec) < tinyBytes {
				held.Add(rec)
				if size += column.Size(rec); len(held.Batches()) < longestRun && size < 16*tinyBytes {
					return nil
				}
				return flush()
			}
			if err := flush(); err != nil {
				return err
			}
			return emit(rec)
		})
		if err != nil {
			return err
		}
		return flush()
	}
}

// inParallel applies work to the batches of in on all cores, and emits the results in order.
func inParallel(ctx context.Context, in source, work step, emit sink) error {
	ctx, cancel := context.WithCancel(ctx)
	batches := reader(ctx, nil, in)
	opts := column.OrderedOptions{Batches: batchesAhead, Stop: batches.Release}
	results := column.Ordered(ctx, nil, opts, func(ctx context.Context) (column.Task, error) {
		rec, err := column.PullForTask(ctx, batches)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context, give func(arrow.Record) error) error {
			defer rec.Release()
			return work(ctx, rec, retaining(give))
		}, nil
	})
	defer results.Release()
	defer cancel() // first, since Release waits for a Pull that may be far from its next batch
	return drain(ctx, results, emit)
}

// batchesAhead is how many batches a parallel task may make before the first of them is read.
const batchesAhead = 4

// reader runs a source on a goroutine of its own, from the first Next until Release.
func reader(ctx context.Context, schema *arrow.Schema, from source) array.RecordReader {
	started := false
	return column.Ordered(ctx, schema, column.OrderedOptions{Tasks: 2}, func(context.Context) (column.Task, error) {
		if started {
			return nil, io.EOF
		}
		started = true
		return func(ctx context.Context, give func(arrow.Record) error) error { return from(ctx, retaining(give)) }, nil
	})
}

// retaining adapts a consumer that takes batches over.
func retaining(give func(arrow.Record) error) sink {
	return func(rec arrow.Record) error {
		rec.Retain()
		return give(rec)
	}
}

func drain(ctx context.Context, rows array.RecordReader, emit sink) error {
	for ctx.Err() == nil && rows.Next() {
		if rows.Record().NumRows() == 0 {
			continue
		}
		if err := emit(rows.Record()); err != nil {
			return err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return rows.Err()
}
