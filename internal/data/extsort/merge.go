package extsort

import (
	"bytes"
	"cmp"
	"container/heap"
	"io"
	"sort"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/rowstore"
	"github.com/skeplake/skep/internal/data/spill"
)

// merger divides sorted runs into ranges of keys that each fill a batch. It looks at few rows to do so,
// by advancing in steps through whichever run's next step ends first. Other goroutines sort and copy each range.
type merger struct {
	schema *arrow.Schema
	pool   *column.Pool
	limit  int64 // of a batch's bytes
	wanted int64 // how many more rows
	runs   []*cursor
	active steps // nil before the first batch
	// held, if each run is one batch in memory, views them all, which is too dear to do for each range of a wide table.
	held *rowstore.Columns
}

// cursor is a place in a run.
type cursor struct {
	run  int
	rest spill.Run

	batch arrow.Record // nil once the run has ended
	keys  column.Strings
	sizes []int64 // running totals of what the rows take while they are sorted and copied

	// The rows of batch from from to row are in the present range, as are all in taken. The next step is up to end.
	from, row, end int
	last           []byte // the key of that step's last row
	taken          []piece
}

func (c *cursor) start(batch arrow.Record) {
	c.batch, c.keys, c.sizes = batch, keysOf(batch), make([]int64, batch.NumRows()+1)
	c.from, c.row = 0, 0
	for row := range c.sizes {
		c.sizes[row] = int64(row) * (rowstore.FieldBytes*batch.NumCols() + rowkey.SortBytes)
	}
	for _, arr := range batch.Columns() {
		for row, bound := range column.ValueBounds(arr) {
			c.sizes[row] += int64(bound)
		}
	}
}

// size is that of the rows from row up to end.
func (c *cursor) size(end int) int64 { return c.sizes[end] - c.sizes[c.row] }

// footprint is what the cursor and its batch take.
func (c *cursor) footprint() int64 { return column.Footprint(c.batch) + 8*int64(len(c.sizes)) }

// planStep chooses a next step of at most limit bytes or one row, unless the run has ended.
func (c *cursor) planStep(limit int64) error {
	if c.batch == nil || c.row == int(c.batch.NumRows()) {
		c.cut()
		if len(c.rest.Blocks) == 0 {
			*c = cursor{run: c.run, taken: c.taken}
			return nil
		}
		batch, err := c.rest.File.Read(c.rest.Blocks[0])
		if err != nil {
			return err
		}
		c.rest.Blocks = c.rest.Blocks[1:]
		c.start(batch)
	}
	n := int64(len(c.keys.Offsets) - 1 - c.row)
	for size := c.size(c.row + int(n)); size > limit && n > 1; size = c.size(c.row + int(n)) {
		n = max(n*limit/size*7/8, 1)
	}
	c.end = c.row + int(n)
	c.last = c.keys.At(c.end - 1)
	return nil
}

// cut moves the batch's rows that are in the present range to taken.
func (c *cursor) cut() {
	if c.row > c.from {
		c.taken = append(c.taken, piece{c.batch, c.from, c.row, c.run})
	}
	c.from = c.row
}

// compare orders a key of one run and a key of another. The earlier run wins a tie, which keeps the sort stable.
func compare(a []byte, runOfA int, b []byte, runOfB int) int {
	return cmp.Or(bytes.Compare(a, b), runOfA-runOfB)
}

// steps is a heap of the runs that have rows left, by the ends of their next steps.
type steps []*cursor

func (s steps) Len() int           { return len(s) }
func (s steps) Less(i, j int) bool { return compare(s[i].last, s[i].run, s[j].last, s[j].run) < 0 }
func (s steps) Swap(i, j int)      { s[i], s[j] = s[j], s[i] }
func (s *steps) Push(c any)        { *s = append(*s, c.(*cursor)) }

func (s *steps) Pop() any {
	*s = (*s)[:len(*s)-1]
	return nil
}

// stepBytes leaves half of a batch for the steps that are under way in all runs when a range ends.
func (m *merger) stepBytes() int64 { return m.limit / 2 / int64(len(m.runs)+1) }

func (m *merger) start() error {
	m.active = steps{}
	for i, c := range m.runs {
		c.run = i
		if err := c.planStep(m.stepBytes()); err != nil {
			return err
		}
		if c.batch != nil {
			heap.Push(&m.active, c)
		}
	}
	return nil
}

// next picks the rows of one batch.
func (m *merger) next() (rowstore.Copy, error) {
	if m.active == nil {
		if err := m.start(); err != nil {
			return nil, err
		}
	}
	if len(m.active) == 0 || m.wanted <= 0 {
		return nil, io.EOF
	}
	if err := m.extendRange(); err != nil {
		return nil, err
	}
	var pieces []piece
	for _, c := range m.runs {
		c.cut()
		pieces, c.taken = append(pieces, c.taken...), nil
	}
	wanted := m.wanted
	for _, p := range pieces {
		m.wanted -= int64(p.to - p.from)
	}
	return func() (arrow.Record, error) {
		switch {
		case len(pieces) == 1:
			return pieces[0].first(m.schema, wanted), nil
		case m.held == nil:
			return sortPieces(m.pool, m.schema, pieces, wanted)
		default:
			return m.held.Gather(m.pool, order(pieces, wanted, func(i int) int { return pieces[i].run }))
		}
	}, nil
}

// extendRange takes whole steps until they make half a batch, and then all rows that come before the last of those.
func (m *merger) extendRange() error {
	var last []byte
	var lastRun int
	first, alone := m.active[0], true
	for size := int64(0); size < m.limit/2 && len(m.active) > 0; {
		// Rows that came in order need no second copy if their range ends with their batch.
		if alone && len(first.taken) > 0 {
			break
		}
		c := m.active[0]
		alone = alone && c == first
		size += c.size(c.end)
		c.row, last, lastRun = c.end, c.last, c.run
		switch err := c.planStep(m.stepBytes()); {
		case err != nil:
			return err
		case c.batch == nil:
			heap.Pop(&m.active)
		default:
			heap.Fix(&m.active, 0)
		}
	}
	for _, c := range m.active {
		c.row += sort.Search(c.end-1-c.row, func(i int) bool { return compare(c.keys.At(c.row+i), c.run, last, lastRun) >= 0 })
	}
	return nil
}
