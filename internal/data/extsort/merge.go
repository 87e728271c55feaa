package extsort

import (
	"bytes"
	"cmp"
	"container/heap"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowstore"
	"github.com/skeplake/skep/internal/data/spill"
)

// mergeAll streams the rows of all runs in order. If the budget cannot hold
// a block of each, it first merges neighbouring runs into longer ones.
func (s *Sorter) mergeAll() (array.RecordReader, error) {
	// A merge needs little, so give up the share that was claimed for sorting.
	s.account.Close()
	s.account = s.account.Budget().Account()
	for s.mergeable(s.runs) < len(s.runs) {
		if err := s.mergePass(); err != nil {
			return nil, err
		}
	}
	return s.merge(s.runs, s.batchBytes()), nil
}

func (s *Sorter) mergePass() error {
	rest, old := s.runs, s.file
	defer old.Close()
	s.runs, s.file = nil, spill.NewFile(s.ctx, s.schema)
	for len(rest) > 0 {
		n, merged := s.mergeable(rest), spill.Run{File: s.file}
		if err := merged.AppendAll(s.merge(rest[:n], s.blockBytes())); err != nil {
			return err
		}
		s.runs = append(s.runs, merged)
		rest = rest[n:]
	}
	return nil
}

// mergeable returns how many of the first runs can be merged at once. That is two at least.
func (s *Sorter) mergeable(runs []spill.Run) int {
	room := s.account.Budget().Limit() / 4
	for n, run := range runs {
		if room -= largestBlock(run); room < 0 && n >= 2 {
			return n
		}
	}
	return len(runs)
}

func largestBlock(run spill.Run) (size int64) {
	for _, block := range run.Blocks {
		size = max(size, block.Size)
	}
	return size
}

// merge streams the rows of runs in batches of about limit bytes. One goroutine
// finds their order, and others copy them.
func (s *Sorter) merge(runs []spill.Run, limit int64) array.RecordReader {
	m := &merger{schema: s.schema, limit: limit}
	var size int64
	for i, run := range runs {
		m.unstarted = append(m.unstarted, &cursor{run: i, rest: run})
		size += largestBlock(run)
	}
	s.account.Set(size)
	return rowstore.InParallel(s.ctx, s.schema, limit, m.next)
}

// cursor is the next row of a run.
type cursor struct {
	run  int
	rest spill.Run

	batch arrow.Record
	keys  column.Strings
	sizes [][]int32 // the [column.ValueBounds] of the batch's columns that have any
	row   int
	key   []byte

	chunk  int // the batch's number among the sources of the batch being made
	listed bool
}

// advance moves to the next row, if there is one.
func (c *cursor) advance() (more bool, err error) {
	if c.row++; c.row >= len(c.keys.Offsets)-1 {
		if len(c.rest.Blocks) == 0 {
			return false, nil
		}
		if err := c.load(); err != nil {
			return false, err
		}
	}
	c.key = c.keys.At(c.row)
	return true, nil
}

func (c *cursor) load() (err error) {
	if c.batch, err = c.rest.File.Read(c.rest.Blocks[0]); err != nil {
		return err
	}
	c.rest.Blocks = c.rest.Blocks[1:]
	c.keys, c.row, c.listed = keysOf(c.batch), 0, false
	c.sizes = c.sizes[:0]
	for _, arr := range c.batch.Columns() {
		if bounds := column.ValueBounds(arr); bounds != nil {
			c.sizes = append(c.sizes, bounds)
		}
	}
	return nil
}

func (c *cursor) valueBytes() (size int64) {
	for _, offsets := range c.sizes {
		size += int64(offsets[c.row+1] - offsets[c.row])
	}
	return size
}

// merger is a heap of the runs that have rows left.
type merger struct {
	schema    *arrow.Schema
	limit     int64
	unstarted []*cursor
	cursors   []*cursor
}

func (m *merger) Len() int      { return len(m.cursors) }
func (m *merger) Swap(i, j int) { m.cursors[i], m.cursors[j] = m.cursors[j], m.cursors[i] }
func (m *merger) Push(c any)    { m.cursors = append(m.cursors, c.(*cursor)) }

func (m *merger) Pop() any {
	m.cursors = m.cursors[:len(m.cursors)-1]
	return nil
}

// Less puts the earlier run first among equal keys, which keeps the sort stable.
func (m *merger) Less(i, j int) bool {
	a, b := m.cursors[i], m.cursors[j]
	return cmp.Or(bytes.Compare(a.key, b.key), a.run-b.run) < 0
}

func (m *merger) start() error {
	for _, c := range m.unstarted {
		if more, err := c.advance(); err != nil {
			return err
		} else if more {
			heap.Push(m, c)
		}
	}
	m.unstarted = nil
	return nil
}

// next picks the rows of one batch.
func (m *merger) next() (rowstore.Copy, error) {
	if err := m.start(); err != nil {
		return nil, err
	}
	if m.Len() == 0 {
		return nil, io.EOF
	}
	for _, c := range m.cursors {
		c.listed = false
	}
	var sources []arrow.Record
	var places []column.Place
	fixedBytes := int64(rowstore.FieldBytes * m.schema.NumFields())
	for size := int64(0); m.Len() > 0 && len(places) < rowstore.BatchRows && size < m.limit; {
		c := m.cursors[0]
		if !c.listed {
			c.chunk, c.listed = len(sources), true
			sources = append(sources, c.batch)
		}
		places = append(places, column.PlaceOf(c.chunk, c.row))
		size += fixedBytes + c.valueBytes()
		switch more, err := c.advance(); {
		case err != nil:
			return nil, err
		case more:
			heap.Fix(m, 0)
		default:
			heap.Pop(m)
		}
	}
	return func() (arrow.Record, error) { return rowstore.Gather(m.schema, sources, places) }, nil
}
