package extsort

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"sort"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
)

// Rank is a row's place in a [Queue], such as the number of a file and a position in it.
type Rank struct {
	Major uint32
	Minor uint64
}

const rankBytes = 4 + 8

func (r Rank) appendTo(key []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(key, r.Major), r.Minor)
}

// Queue takes rows in any order, and then gives them back by rank, as far as its reader has
// come. That lets the reader walk beside another stream that is in the same order.
type Queue struct {
	schema *arrow.Schema
	sorter *Sorter
	sorted array.RecordReader // nil while rows come in
	taken  int                // of the rows of its batch
}

// NewQueue returns an empty queue within the budget of ctx. End it with Close.
func NewQueue(ctx context.Context, schema *arrow.Schema) *Queue {
	return &Queue{schema: schema, sorter: NewSorter(ctx, withKeyField(schema))}
}

// Add takes the rows of rec, which it may retain, with a rank for each. No Add may follow a Next.
func (q *Queue) Add(rec arrow.Record, ranks []Rank) error {
	if len(ranks) == 0 {
		return nil
	}
	keys := column.Strings{Offsets: make([]int32, len(ranks)+1), Data: make([]byte, 0, len(ranks)*rankBytes)}
	for row, rank := range ranks {
		keys.Data = rank.appendTo(keys.Data)
		keys.Offsets[row+1] = int32(len(keys.Data))
	}
	keyColumn, err := column.FromStrings(arrow.BinaryTypes.Binary, keys, nil)
	if err != nil {
		return err
	}
	keyed := array.NewRecord(q.sorter.schema, append(slices.Clone(rec.Columns()), keyColumn), rec.NumRows())
	defer keyed.Release()
	return q.sorter.Add(keyed)
}

// Next returns some of the next rows whose ranks are at most through, and those ranks, or else io.EOF.
// The batch may be left to the garbage collector.
func (q *Queue) Next(through Rank) (arrow.Record, []Rank, error) {
	if q.sorted == nil {
		q.sorted = q.sorter.Finish()
	}
	for q.sorted.Record() == nil || q.taken == int(q.sorted.Record().NumRows()) {
		q.taken = 0
		if !q.sorted.Next() {
			return nil, nil, cmp.Or(q.sorted.Err(), io.EOF)
		}
	}
	rec, first, limit := q.sorted.Record(), q.taken, through.appendTo(nil)
	keys := keysOf(rec)
	n := sort.Search(int(rec.NumRows())-first, func(i int) bool { return bytes.Compare(keys.At(first+i), limit) > 0 })
	if n == 0 {
		return nil, nil, io.EOF
	}
	q.taken += n
	ranks := make([]Rank, n)
	for i := range ranks {
		key := keys.At(first + i)
		ranks[i] = Rank{Major: binary.BigEndian.Uint32(key), Minor: binary.BigEndian.Uint64(key[4:])}
	}
	part := rec.NewSlice(int64(first), int64(q.taken))
	defer part.Release()
	return array.NewRecord(q.schema, part.Columns()[:q.schema.NumFields()], int64(n)), ranks, nil
}

// Each lends f all that [Queue.Next] has through a rank.
func (q *Queue) Each(through Rank, f func(arrow.Record, []Rank) error) error {
	for {
		rec, ranks, err := q.Next(through)
		if err == io.EOF { //nolint:errorlint // Only a bare EOF is the end.
			return nil
		}
		if err == nil {
			err = f(rec, ranks)
		}
		if err != nil {
			return err
		}
	}
}

// Close frees memory and disk space. It may be called again.
func (q *Queue) Close() { q.sorter.Close() }
