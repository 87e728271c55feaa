package extsort

import (
	"bytes"
	"context"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/rowstore"
	"github.com/skeplake/skep/internal/data/spill"
	"github.com/skeplake/skep/internal/memory"
)

// Sorter is [Sort] for a caller that pushes batches and makes its own keys:
// the last column of each batch is a binary one from [rowkey.Encode].
type Sorter struct {
	ctx     context.Context
	schema  *arrow.Schema
	result  *arrow.Schema // with or without the keys
	account *memory.Account
	wanted  int64  // how many of the first rows
	cutoff  []byte // once that many are known, the key of the last

	// In memory, rows wait in unsorted until they make a batch. That is sorted in the background, and is then a run.
	rows         int64
	unsorted     []piece
	unsortedCost int64
	sorting      errgroup.Group
	held         []*cursor

	file *spill.File
	runs []spill.Run

	finished bool
	output   array.RecordReader
	inMemory bool
}

// NewSorter starts a sort within the budget of ctx. End it with Close.
func NewSorter(ctx context.Context, schema *arrow.Schema) *Sorter {
	ctx, budget := memory.Ensure(ctx, 0)
	s := &Sorter{
		ctx: ctx, schema: schema, result: schema, account: budget.Account(), wanted: math.MaxInt64,
		file: spill.NewFile(ctx, schema),
	}
	s.sorting.SetLimit(rowstore.CopiesAtOnce(budget, s.batchBytes()))
	return s
}

// KeepFirst says, before any Add, that only the first n rows are wanted, where n is positive.
// The sorter then holds about twice that many at most.
func (s *Sorter) KeepFirst(n int64) { s.wanted = n }

// DropKeys says, before Finish, that the result is wanted without its last column.
func (s *Sorter) DropKeys() {
	s.result = arrow.NewSchema(s.schema.Fields()[:s.schema.NumFields()-1], nil)
}

func (s *Sorter) keepsAll() bool { return s.wanted == math.MaxInt64 }

func (s *Sorter) batchBytes() int64 { return column.BatchBytes(s.account.Budget()) }

// cost is what a batch takes until it has been sorted: itself, its copy and the order.
func cost(rec arrow.Record) int64 { return 2*column.Footprint(rec) + rowkey.SortBytes*rec.NumRows() }

// runCost is the cost at which unsorted rows become a run. It grows under a large budget, since
// a merge looks at every run for each batch that it makes.
func (s *Sorter) runCost() int64 {
	const largest = 512 << 20
	return min(max(2*s.batchBytes(), s.account.Held()/128), largest)
}

// Add takes the rows of rec, which it may retain.
func (s *Sorter) Add(rec arrow.Record) error {
	largest := max(min(s.account.Budget().Limit()/8, 8*s.batchBytes()), s.batchBytes())
	return inParts(rec, (2*column.Size(rec)+rowkey.SortBytes*rec.NumRows())/largest+1, s.addPart)
}

// inParts lends f up to n slices of rec, none of them empty.
func inParts(rec arrow.Record, n int64, f func(arrow.Record) error) error {
	step := (rec.NumRows() + n - 1) / n
	for from := int64(0); from < rec.NumRows(); from += step {
		part := rec.NewSlice(from, min(from+step, rec.NumRows()))
		err := f(part)
		part.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) addPart(rec arrow.Record) (err error) {
	if s.cutoff != nil {
		if rec, err = s.beforeCutoff(rec); err != nil || rec.NumRows() == 0 {
			return err
		}
	}
	size := cost(rec)
	if !s.account.Fits(size) {
		if err := s.spill(); err != nil {
			return err
		}
	}
	rec.Retain()
	s.account.Add(size)
	s.unsorted = append(s.unsorted, piece{batch: rec, to: int(rec.NumRows())})
	s.rows += rec.NumRows()
	if s.unsortedCost += size; s.unsortedCost >= s.runCost() {
		s.sortInBackground()
	}
	if s.rows/2 >= s.wanted && s.account.Fits(s.account.Held()/2) {
		return s.dropUnwanted()
	}
	return nil
}

func (s *Sorter) beforeCutoff(rec arrow.Record) (arrow.Record, error) {
	var places []column.Place
	keys := keysOf(rec)
	for row := range int(rec.NumRows()) {
		if bytes.Compare(keys.At(row), s.cutoff) < 0 {
			places = append(places, column.PlaceOf(0, row))
		}
	}
	return rowstore.ColumnsOf(s.schema, rec).Gather(nil, places)
}

func (s *Sorter) cutOffAfter(sorted arrow.Record) {
	s.cutoff = bytes.Clone(keysOf(sorted).At(int(sorted.NumRows()) - 1))
}

// sortInBackground makes a run of the unsorted rows.
func (s *Sorter) sortInBackground() {
	pieces, size, run := s.unsorted, s.unsortedCost, new(cursor)
	s.unsorted, s.unsortedCost, s.held = nil, 0, append(s.held, run)
	s.sorting.Go(func() error {
		defer release(pieces)
		sorted, err := sortPieces(nil, s.schema, pieces, s.wanted)
		if err == nil {
			run.start(sorted)
			s.account.Add(run.footprint() - size)
		}
		return err
	})
}

func release(pieces []piece) {
	for _, p := range pieces {
		p.batch.Release()
	}
}

// mergeHeld hands the rows in memory over to a stream. The account still has them.
func (s *Sorter) mergeHeld(schema *arrow.Schema) (array.RecordReader, error) {
	if len(s.unsorted) > 0 {
		s.sortInBackground()
	}
	if err := s.sorting.Wait(); err != nil {
		return nil, err
	}
	batches := make([]arrow.Record, len(s.held))
	for i, run := range s.held {
		batches[i] = run.batch
	}
	runs, held := s.held, rowstore.ColumnsOf(schema, batches...)
	s.held, s.rows = nil, 0
	return s.merge(schema, runs, &held), nil
}

func (s *Sorter) merge(schema *arrow.Schema, runs []*cursor, held *rowstore.Columns) array.RecordReader {
	m := &merger{schema: schema, limit: 2 * s.batchBytes(), wanted: s.wanted, runs: runs, held: held}
	if !s.finished || schema != s.schema {
		m.pool = &copies
	}
	return rowstore.InParallel(s.ctx, schema, m.limit, m.next)
}

// dropUnwanted replaces the rows in memory, of which there are enough, by a copy of the wanted ones.
func (s *Sorter) dropUnwanted() error {
	wanted, err := s.mergeHeld(s.schema)
	if err != nil {
		return err
	}
	defer wanted.Release()
	defer s.account.Add(-s.account.Held())
	for wanted.Next() {
		rec, run := wanted.Record(), new(cursor)
		rec.Retain()
		run.start(rec)
		s.account.Add(run.footprint())
		s.held = append(s.held, run)
		if s.rows += rec.NumRows(); s.rows == s.wanted {
			s.cutOffAfter(rec)
		}
	}
	return wanted.Err()
}

// Finish returns the sorted rows, in batches that are on the Go heap if they have their keys.
// The reader closes the sorter when it ends or is released.
func (s *Sorter) Finish() array.RecordReader {
	s.finished = true
	return column.NewReader(s.result, s.next, s.Close)
}

func (s *Sorter) next() (arrow.Record, error) {
	var err error
	switch {
	case s.output == nil:
		err = s.startOutput()
	case s.inMemory && !s.account.Fits(0):
		err = s.spillUnread()
	}
	if err != nil {
		return nil, err
	}
	return column.Pull(s.output)
}

func (s *Sorter) startOutput() (err error) {
	if s.inMemory = len(s.runs) == 0; s.inMemory {
		s.output, err = s.mergeHeld(s.result)
		return err
	}
	if err := s.spill(); err != nil {
		return err
	}
	s.output, err = s.mergeAll()
	return err
}

// Close frees memory and disk space. It may be called again.
func (s *Sorter) Close() {
	if s.output != nil {
		s.output.Release()
		s.output = nil
	}
	_ = s.sorting.Wait() // nobody wants the rows any more
	release(s.unsorted)
	s.unsorted, s.held = nil, nil
	s.account.Close()
	s.file.Close()
}
