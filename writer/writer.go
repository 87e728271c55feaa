package writer

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/blobstore"
	partitions "github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/format/parquet/splice"
	"github.com/skeplake/skep/internal/memory"
)

// File is a finished data file.
type File struct {
	// Path is relative to the store.
	Path       string
	Key        Key
	Size, Rows int64
	// Columns describes the columns that the file holds, in the schema's order. In place of
	// a nested column it has each of its leaves, depth first. A leaf counts a NULL for each of its own,
	// for each NULL that stands in the place of one of its parents, and for each empty list or map above it.
	Columns []ColumnStats
}

type (
	// Key identifies a partition: for each partition column its value as text, or "" for NULL.
	Key = partitions.Key
	// ColumnStats describes one column of a file: its count of NULLs and, unless it has a NaN, its Min and Max.
	ColumnStats = stats.Column

	partitionSpec = partitions.Spec
)

// TooManyPartitionsError reports rows that touch more than [Options.MaxPartitions] partitions.
type TooManyPartitionsError struct{ Limit int }

func (e *TooManyPartitionsError) Error() string {
	return fmt.Sprintf("the rows touch more than %d partitions", e.Limit)
}

var errEnded = errors.New("the writer is closed")

// Writer writes one set of files. End it with Close or Abort. It is safe for
// concurrent use, though calls take turns.
type Writer struct {
	// The first failure, on any goroutine, is the cause that ends ctx.
	ctx  context.Context
	fail context.CancelCauseFunc

	mu        sync.Mutex
	ended     bool
	limits    *limits
	account   *memory.Account
	arena     *arena
	codebooks []*codebook // by vector

	// Rows pass through these in turn.
	input     input
	intake    intake
	directory directory
	buffer    buffer
	output    *output

	partitions             []*partition // that the rows stored so far have
	large                  []*partition // that have rows enough for a small row group, and may keep their files open
	blocks                 int          // stored so far
	early                  []*partition // that are due to write a small row group
	earlyBytes             int          // that the arena must hold for [Writer.planEarly]
	openFiles              int          // partitions whose files stay open
	passed                 int          // if rows are grouped, how many partitions are behind the newest row
	grouped, held, retains bool
	overhead               meter // what the writer holds that no spill frees

	// The rows that are being handed to the output.
	fragments []fragment
	segments  []segment
}

// New starts a write of rows that have the given schema. Cancelling ctx fails it.
func New(ctx context.Context, store blobstore.Store, arrowSchema *arrow.Schema, opts Options) (*Writer, error) {
	return newWriter(ctx, storeTarget{store.NewBatch(), store}, arrowSchema, opts)
}

func newWriter(ctx context.Context, to target, arrowSchema *arrow.Schema, opts Options) (*Writer, error) {
	schema, err := newSchema(arrowSchema, opts)
	if err != nil {
		return nil, err
	}
	ctx, budget := memory.Ensure(ctx, opts.Memory)
	limits, err := newLimits(opts, budget.Limit(), schema, to.isLocal())
	if err != nil {
		return nil, err
	}
	w := &Writer{limits: limits, grouped: opts.Grouped, held: opts.Held, retains: opts.Retains, account: budget.Account()}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	w.earlyBytes = limits.earlyBytes
	w.overhead, w.intake.counted = meter{account: w.account}, meter{account: w.account}
	w.arena = newArena(w.account, limits.slabBytes, opts.Held)
	w.codebooks = newCodebooks(schema, limits, w.account)
	w.input = input{schema: schema, checked: make([]arrow.DataType, len(schema.fields))}
	w.directory = directory{spec: schema.keyFields, limit: limits.partitions, byKey: map[string]int32{}}
	w.resetJoined()
	w.output = newOutput(w, to, schema, opts.SpillDir)
	return w, nil
}

// Write adds the rows of rec, which must have the schema's names and types, and does not use rec after it
// returns, except as [Options.Held] and [Options.Retains] allow. After an error the write cannot go on.
func (w *Writer) Write(rec arrow.Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	var err error
	if group, ok := rec.(*splice.Group); ok {
		err = w.writeSpliced(group)
	} else {
		err = w.write(rec)
	}
	if err != nil {
		w.fail(err)
		w.intake.discard() // later pieces may still be reading rec
	}
	return context.Cause(w.ctx)
}

// Close writes the remaining rows and returns the files, which are durable. No
// rows means no files. After an error all files have been removed.
func (w *Writer) Close() ([]File, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return nil, context.Cause(w.ctx)
	}
	if err := w.finish(); err != nil {
		w.fail(err)
		return nil, errors.Join(context.Cause(w.ctx), w.end(false))
	}
	var files []File
	for _, p := range w.partitions {
		files = append(files, p.files...)
	}
	return files, w.end(true)
}

func (w *Writer) finish() error {
	if err := w.storeAll(); err != nil {
		return err
	}
	w.arena.drain()
	for _, p := range w.partitions {
		if p.isDone() {
			continue
		}
		if err := w.flush(p, true); err != nil {
			return err
		}
	}
	if err := w.output.wait(); err != nil || len(w.partitions) == 0 {
		return err
	}
	// Giving memory back takes a while, and the sync only waits for the disk.
	var freeing sync.WaitGroup
	defer freeing.Wait()
	freeing.Go(w.arena.close)
	return w.output.target.Sync(w.ctx)
}

// Abort removes all that was written, even if the context has ended. It does
// nothing after Close. A file that cannot be removed is left for a vacuum.
func (w *Writer) Abort() {
	w.fail(errEnded)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ended {
		_ = w.end(false)
	}
}

// end stops the workers and frees memory and spill. Its error is about files that should be gone.
func (w *Writer) end(keepFiles bool) error {
	w.ended = true
	w.fail(errEnded)
	w.intake.discard()
	w.output.stop()
	w.arena.close()
	w.account.Close()
	if keepFiles {
		return nil
	}
	return w.output.remove(w.partitions)
}
