// Package rowstore holds canonical batches in memory, and copies any of their rows out
// again in batches of a bounded size. Sorts and joins keep their rows in it.
package rowstore

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
)

// MaxRows is the most rows that a store can number. Spill before there are more.
const MaxRows = math.MaxInt32

// Store holds batches as they came, and numbers their rows from 0. Reading is safe for concurrent use.
type Store struct {
	schema  *arrow.Schema
	batches []arrow.Record
	columns []column.Chunks
	starts  []int32 // of each batch, and then the number of rows
	coarse  []int32 // the batch of every row whose number is a multiple of coarseStep
	widest  int64   // no row has more bytes
}

const coarseStep = 256

// New returns an empty store.
func New(schema *arrow.Schema) *Store {
	s := &Store{schema: schema, columns: make([]column.Chunks, schema.NumFields()), starts: []int32{0}}
	for i := range s.columns {
		s.columns[i] = column.NewChunks(schema.Field(i).Type)
	}
	return s
}

// Len is the number of rows.
func (s *Store) Len() int { return int(s.starts[len(s.starts)-1]) }

// Batches returns the batches as they were added. They stay the store's.
func (s *Store) Batches() []arrow.Record { return s.batches }

// Add retains rec, which starts with the store's columns, until Clear.
func (s *Store) Add(rec arrow.Record) {
	rec.Retain()
	end := s.Len() + int(rec.NumRows())
	for len(s.coarse)*coarseStep < end {
		s.coarse = append(s.coarse, int32(len(s.batches)))
	}
	s.batches = append(s.batches, rec)
	s.starts = append(s.starts, int32(end))
	var widest int64
	for i := range s.columns {
		s.columns[i].Add(rec.Column(i))
		widest += FieldBytes + largestValue(rec.Column(i))
	}
	s.widest = max(s.widest, widest)
}

func largestValue(arr arrow.Array) int64 {
	var largest int32
	bounds := column.ValueBounds(arr)
	for row := 1; row < len(bounds); row++ {
		largest = max(largest, bounds[row]-bounds[row-1])
	}
	return int64(largest)
}

// Clear releases all batches. The store can be used again.
func (s *Store) Clear() {
	for _, rec := range s.batches {
		rec.Release()
	}
	*s = *New(s.schema)
}

// Locate returns the place of a row, whose chunk is the number of its batch.
func (s *Store) Locate(row int32) column.Place {
	batch := s.coarse[row/coarseStep]
	for s.starts[batch+1] <= row {
		batch++
	}
	return column.PlaceOf(int(batch), int(row-s.starts[batch]))
}

// RowAt is the inverse of Locate.
func (s *Store) RowAt(at column.Place) int { return int(s.starts[at.Chunk()]) + at.Row() }
