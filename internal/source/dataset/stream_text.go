package dataset

import (
	"cmp"
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/concat"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/unpack"
	"github.com/skeplake/skep/internal/memory"
)

// This file makes the tasks of a stream that read text, one for each chunk of a large file.
// One task reads several small files, of any format.

func (s *stream) openText(c *converter) error {
	chunks, done, err := c.file.chunks(s.data)
	if err != nil {
		return err
	}
	s.finish = done
	s.next = func(ctx context.Context) (column.Task, error) {
		chunk, err := chunks.Next()
		if err != nil {
			return nil, err
		}
		column.Reserve(ctx, c.footprint(chunk))
		return s.task(c, func(d delivery) error { return d.deliverChunk(chunk) }), nil
	}
	return nil
}

// width is how many flat columns the file's rows take.
func (c *converter) width() int { return max(len(c.sources), len(c.file.feeds)) + c.leaves }

func (c *converter) footprint(chunk *cells.Chunk) int64 {
	return chunk.Footprint(c.width()) + c.file.tokenFootprint(chunk)
}

// deliverChunk releases the chunk.
func (d delivery) deliverChunk(chunk *cells.Chunk) error {
	c := d.converter
	defer c.file.streamSkipped.add(chunk)
	if d.aside != nil {
		chunk.SetAside = func(text []byte, fault *cells.Error) error { return d.aside.add(text, fault) }
	}
	return c.file.parse(chunk, c.width(), func(g *cells.Grid) error {
		columns, err := c.gridColumns(g)
		if err != nil {
			return err
		}
		return d.deliver(textRows{c, g, columns})
	})
}

// isQueued reports whether the file is to be fetched ahead of its turn.
func (f *file) isQueued() bool { return f.copy == nil && f.Remote() }

// smallFiles returns how many of the first files one task is to read from start to end. The stream opens, reads and
// decompresses any other file on its one goroutine.
func smallFiles(files []*filePlan) (n int) {
	const (
		mostFiles         = 128
		largestCompressed = 4 << 20 // whose batches a task can mostly hold until its turn
	)
	var size int64
	for _, f := range files[:min(len(files), mostFiles)] {
		size += f.Size
		isSmall := size <= cells.ChunkSize || n == 0 && f.isCompressed && size <= largestCompressed
		mayBeLong := f.isCompressed || !f.isText()
		if !isSmall || f.isQueued() || mayBeLong && len(f.files) == 1 || !f.isText() && f.copy != nil {
			break
		}
		n++
	}
	return n
}

// readSmallFiles makes the task for the next n files.
func (s *stream) readSmallFiles(n int) column.Task {
	held := new(heldBatches)
	var taskCtx context.Context
	tasks := make([]column.Task, n)
	for i, fp := range s.waiting[:n] {
		tasks[i] = s.task(nil, func(d delivery) error { return s.readWhole(taskCtx, fp, d, held) })
	}
	s.waiting = s.waiting[n:]
	return func(ctx context.Context, emit func(arrow.Record) error) (err error) {
		taskCtx = ctx
		*held = heldBatches{emit: emit, pool: s.pool, limit: heldLimit(ctx)}
		for _, task := range tasks {
			if err = task(ctx, held.add); err != nil {
				break
			}
		}
		return cmp.Or(held.flush(), err)
	}
}

// readWhole delivers all rows of a file.
func (s *stream) readWhole(ctx context.Context, fp *filePlan, d delivery, held *heldBatches) (err error) {
	data, err := fp.open(ctx)
	if err != nil {
		return err
	}
	defer data.Close()
	data.Object = counted{data.Object, &s.read}
	if d.converter, err = s.converterFor(fp); err != nil {
		return err
	}
	if !fp.isText() {
		return d.deliverStored(ctx, data, held)
	}
	chunks, done, err := fp.chunks(data)
	if err != nil {
		return err
	}
	defer done()
	for last := false; !last; {
		chunk, err := chunks.Next()
		if err != nil {
			return data.Fault(err)
		}
		last = chunk.Last
		if err := d.reserve(ctx, d.footprint(chunk)+unpack.Footprint+held.size); err != nil {
			chunk.Release()
			return err
		}
		if err := cmp.Or(d.deliverChunk(chunk), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// reserve is [column.Reserve] for the next part of a whole file. A small file may expand to any number of bad rows,
// so those count too.
func (d delivery) reserve(ctx context.Context, size int64) error {
	rejected, err := d.aside.passOn()
	if err == nil {
		column.Reserve(ctx, size+rejected)
	}
	return err
}

// heldBatches keeps those of a task, so that it can go on before its turn, and joins the small ones.
type heldBatches struct {
	emit        func(arrow.Record) error
	pool        *column.Pool
	batches     []arrow.Record
	size, limit int64
}

func heldLimit(ctx context.Context) int64 {
	return min(memory.From(ctx).Limit()/32, 32<<20)
}

// add takes over a batch.
func (h *heldBatches) add(rec arrow.Record) error {
	h.batches, h.size = append(h.batches, rec), h.size+column.Footprint(rec)
	if h.size < h.limit {
		return nil
	}
	return h.flush()
}

func (h *heldBatches) flush() error {
	batches, size := h.batches, h.size
	h.batches, h.size = nil, 0
	if len(batches) > 1 && size < int64(len(batches))*cells.ChunkSize/8 {
		joined, err := concat.Records(batches, h.pool)
		release(batches)
		if err != nil {
			return err
		}
		return h.emit(joined)
	}
	for i, rec := range batches {
		if err := h.emit(rec); err != nil {
			release(batches[i+1:])
			return err
		}
	}
	return nil
}

func release(batches []arrow.Record) {
	for _, rec := range batches {
		rec.Release()
	}
}
