package decode

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
)

const (
	batchRows = 64 << 10

	smallestRead   = 64 << 10
	localReadAhead = 1 << 20
	largestGap     = 256 << 10 // unwanted bytes that are cheaper to read than to skip

	parallelBytes = 512 << 10 // a smaller row group is decoded on one core
)

// limits is what one row group may take of the budget, in bytes.
type limits struct {
	batch     int64
	readAhead int64 // of all columns together
	pages     int64 // the pages and dictionaries of all columns; past it, columns spill
	onePage   int64 // a larger page is decompressed into a temporary file
}

func limitsOf(ctx context.Context, columns int) limits {
	batch := int64(column.ReadBatchBytes(ctx, columns))
	pages := max(memory.From(ctx).Limit()/4, 8<<20)
	return limits{batch: batch, readAhead: batch * 3 / 2, pages: pages, onePage: pages / 4}
}

// decodedSize is the footer's word on the size of the chunk's pages, kept within reason.
func (c *chunk) decodedSize() int64 { return min(max(c.uncompressed, c.size, 1), 1<<40) }

func (g *rowGroup) decodedSize() (size int64) {
	for i := range g.chunks {
		size += g.chunks[i].decodedSize()
	}
	return size
}

// groupReader joins the columns of one row group into batches.
type groupReader struct {
	plan        *plan
	leaves      []*cursor // for each of the plan's
	cursors     []*cursor // the same, largest first, so that it is not left for last
	limits      limits
	firstRow    int64 // in the file
	taken, left int64 // rows of the group

	stored, decoded int64 // the bytes of its pages, in the file and decompressed
	batchRows       int64
	batchSize       int64 // the most bytes that a batch takes, unless one row is larger
	workers         int

	held   atomic.Int64 // the bytes of pages and dictionaries in memory
	excess atomic.Int64 // see [cursor.excess]
	spill  spillFile
}

func (f *File) newGroupReader(ctx context.Context, index int, p *plan) *groupReader {
	group, limits := &f.groups[index], limitsOf(ctx, max(len(p.columns), len(p.leaves)))
	if f.source.isLocal {
		limits.readAhead = min(limits.readAhead, localReadAhead)
	}
	g := &groupReader{
		plan: p, leaves: make([]*cursor, len(p.leaves)), limits: limits, workers: 1,
		firstRow: group.firstRow, left: group.rows,
	}
	var fixedBytes, textBytes int64 // of a row; nested values count as text
	for _, c := range p.columns {
		if c.parts == nil {
			fixedBytes += int64(nullSize(c.want))
		}
	}
	for i, leaf := range p.leaves {
		chunk := &group.chunks[leaf.field.leaf]
		c := newCursor(leaf, newPageReader(&f.source, chunk), group, limits)
		c.options, c.allExcess = p.options, &g.excess
		switch {
		case c.isNested():
			textBytes += int64(c.rowSize())
		case c.width > 16:
			fixedBytes += int64(c.width)
		case arrow.IsBaseBinary(leaf.want.ID()):
			textBytes += int64(max(c.textPerRow, c.width))
		}
		g.leaves[i] = c
		g.stored += chunk.size
		g.decoded += chunk.decodedSize()
	}
	g.cursors = slices.Clone(g.leaves)
	g.batchRows = min(group.rows, batchRows, limits.batch/(fixedBytes+textBytes+1)+1)
	g.batchSize = g.batchRows * fixedBytes
	if max(g.decoded, min(group.rows, batchRows)*(fixedBytes+textBytes)) > parallelBytes {
		g.workers = runtime.GOMAXPROCS(0)
	}
	slices.SortFunc(g.cursors, func(a, b *cursor) int {
		return cmp.Compare(b.pages.chunk.decodedSize(), a.pages.chunk.decodedSize())
	})
	g.shareOut(group.rows > g.batchRows)
	return g
}

// shareOut divides the limits among the columns by their size.
func (g *groupReader) shareOut(manyBatches bool) {
	for _, c := range g.cursors {
		chunk := c.pages.chunk
		c.pages.onePage = g.limits.onePage
		c.pages.readSize = max(smallestRead, int64(float64(g.limits.readAhead)*float64(chunk.size)/float64(g.stored+1)))
		c.budget = max(2*int(g.limits.batch)/len(g.cursors), 2*c.rowSize()*int(g.batchRows))
		if c.width == 0 || c.isNested() {
			g.batchSize += int64(c.budget)
		}
		// A column that is more than one core's share has other cores decompress for it.
		if manyBatches && g.workers > 1 {
			c.pages.ahead = min(int(int64(g.workers)*chunk.decodedSize()/g.decoded), 4)
		}
	}
}

// preload reads the chunks that fit their share of the read-ahead, neighbours in one request.
func (g *groupReader) preload(s *source, run *span) error {
	if run != nil && !s.isLocal && len(g.cursors) > 0 {
		w, err := s.loadRun(*run)
		for _, c := range g.cursors {
			c.pages.window, c.pages.preloaded = w, true
		}
		g.held.Add(run.end - run.start)
		return err
	}
	var whole []*pageReader
	for _, c := range g.cursors {
		if c.pages.chunk.size <= c.pages.readSize {
			whole = append(whole, &c.pages)
		}
	}
	slices.SortFunc(whole, func(a, b *pageReader) int { return cmp.Compare(a.offset, b.offset) })
	for len(whole) > 0 && g.held.Load() < g.limits.pages/2 {
		start, end, n := whole[0].offset, whole[0].offset, 0
		for ; n < len(whole) && whole[n].offset <= end+largestGap && end-start <= g.limits.readAhead; n++ {
			end = max(end, whole[n].offset+whole[n].chunk.size)
		}
		w, err := s.load(start, end, nil)
		if err != nil {
			return err
		}
		for _, pages := range whole[:n] {
			w.buf.Retain()
			pages.window, pages.preloaded = w, true
		}
		w.release()
		g.held.Add(end - start)
		whole = whole[n:]
	}
	return nil
}

// next returns the next batch, or io.EOF.
func (g *groupReader) next(ctx context.Context) (arrow.Record, error) {
	switch {
	case g.left == 0:
		return nil, io.EOF
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	// Columns whose values are large deliver the rows of a batch in several parts.
	rows := int(min(g.left, g.batchRows-g.taken%g.batchRows))
	if err := g.fill(ctx, rows); err != nil {
		return nil, err
	}
	return g.take(rows)
}

// fill gives every column some pending rows, at most rows.
func (g *groupReader) fill(ctx context.Context, rows int) error {
	var next atomic.Int64
	errs := make([]error, len(g.cursors))
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(errs)); i = next.Add(1) - 1 {
			if c := g.cursors[i]; c.ready == 0 {
				errs[i] = g.fillColumn(ctx, c, rows)
			}
		}
	}
	var others sync.WaitGroup
	for range g.workersThatFit() - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	return cmp.Or(errs...)
}

// workersThatFit is how many columns can open a page at once, each holding it both compressed and not.
func (g *groupReader) workersThatFit() int {
	largest := int64(1)
	for _, c := range g.cursors {
		if c.done == 0 { // only the footer tells of its pages so far
			largest = max(largest, min(c.pages.chunk.decodedSize(), g.limits.onePage))
		}
		largest = max(largest, c.counted)
	}
	return min(g.workers, len(g.cursors), int(g.limits.pages/(2*largest)))
}

// fillColumn also spills the column, if the group's pages have passed their limit and it holds enough to matter.
func (g *groupReader) fillColumn(ctx context.Context, c *cursor, rows int) error {
	if err := c.fill(rows); err != nil || c.spilled != nil {
		return err
	}
	if c.done == c.group.rows {
		c.releasePages() // so that the next column gets their memory while it is in the cache
	}
	average := g.limits.pages / int64(len(g.cursors))
	if g.recount(c) <= g.limits.pages || c.counted < average/4 {
		return nil
	}
	defer g.recount(c)
	return c.spillRest(ctx, &g.spill, g.batchRows, int(min(average/4, smallestRead)))
}

// recount brings the column's part of g.held up to date, and returns the total.
func (g *groupReader) recount(c *cursor) int64 {
	before := c.counted
	c.counted = c.held()
	return g.held.Add(c.counted - before)
}

// take makes a batch of the rows that every column has ready, at most rows.
func (g *groupReader) take(rows int) (arrow.Record, error) {
	for _, c := range g.cursors {
		rows = min(rows, c.ready)
	}
	arrays := make([]arrow.Array, len(g.plan.columns))
	defer column.ReleaseAll(arrays)
	for i, c := range g.plan.columns {
		if c.field == nil {
			arrays[i] = column.Nulls(c.want, rows)
			continue
		}
		var err error
		if arrays[i], _, err = g.assemble(c, rows); err != nil {
			return nil, explain(err, c.field, g.firstRow+g.taken)
		}
	}
	g.taken += int64(rows)
	g.left -= int64(rows)
	return array.NewRecord(g.plan.schema, arrays, int64(rows)), nil
}

func (g *groupReader) close() {
	for _, c := range g.cursors {
		c.close()
	}
	g.spill.close()
}
