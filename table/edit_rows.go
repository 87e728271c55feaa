package table

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/manifest"
	"github.com/skeplake/skep/writer"
)

// newRows are the rows that an edit inserts, and those that it updates as they are to be. They are
// sorted by partition, so that each round of the rewrite can take its own.
type newRows struct {
	layout *layout
	queue  *extsort.Queue
	// numbers orders the partitions, by key ID: the table's own, and then new ones as they come.
	numbers map[string]uint32
	// touched has the numbers of the partitions that got rows, by the row key of their values.
	touched map[string]uint32
	limit   int   // of touched
	given   int64 // how many rows the latest stream of among has taken
}

func newNewRows(ctx context.Context, l *layout, partitions []manifest.Partition, limit int) *newRows {
	n := &newRows{
		layout: l, queue: extsort.NewQueue(ctx, l.schema),
		numbers: map[string]uint32{}, touched: map[string]uint32{}, limit: cmp.Or(limit, writer.DefaultMaxPartitions),
	}
	for i, p := range partitions {
		n.numbers[p.Key.ID()] = uint32(i)
	}
	return n
}

func (n *newRows) close() { n.queue.Close() }

// add borrows a batch that has the layout's schema.
func (n *newRows) add(rec arrow.Record) error {
	keys := rec.Columns()[n.layout.dataColumns():]
	encoded, err := rowkey.Encode(keys, nil, int(rec.NumRows()))
	if err != nil {
		return err
	}
	ranks := make([]extsort.Rank, rec.NumRows())
	for row := range ranks {
		number, known := n.touched[string(encoded.At(row))]
		if !known {
			if number, err = n.touch(keys, row); err != nil {
				return err
			}
			n.touched[string(encoded.At(row))] = number
		}
		ranks[row].Major = number
	}
	return n.queue.Add(rec, ranks)
}

// touch returns the number of a partition that gets its first row.
func (n *newRows) touch(keys []arrow.Array, row int) (uint32, error) {
	if len(n.touched) == n.limit {
		return 0, &TooManyPartitionsError{Limit: n.limit}
	}
	key := keyAt(keys, row)
	if _, err := n.layout.spec.Dir(key); err != nil {
		return 0, &ValueError{Column: strings.Join(n.layout.keyNames(), ", "), Row: int64(row), Err: err}
	}
	if _, known := n.numbers[key.ID()]; !known {
		n.numbers[key.ID()] = uint32(len(n.numbers))
	}
	return n.numbers[key.ID()], nil
}

// among takes over stored rows, which have the layout l and are in the order of their partitions, and puts the new rows
// of each partition after its own. It ends with those of the partitions whose numbers are below end.
func (n *newRows) among(stored array.RecordReader, l *layout, end uint32) array.RecordReader {
	n.given = 0
	var waiting arrow.Record // the batch of stored, until the new rows before it have gone
	return column.NewReader(stored.Schema(), func() (arrow.Record, error) {
		if waiting == nil && stored.Next() {
			waiting = stored.Record()
		}
		if err := stored.Err(); err != nil {
			return nil, err
		}
		if waiting == nil {
			return n.nextBelow(l, end)
		}
		rec, err := n.nextBelow(l, n.numbers[keyAt(waiting.Columns()[l.dataColumns():], 0).ID()])
		if err != io.EOF { //nolint:errorlint // Only a bare EOF is the end.
			return rec, err
		}
		rec, waiting = waiting, nil
		rec.Retain()
		return rec, nil
	}, stored.Release)
}

// nextBelow returns a batch of the rows of the partitions whose numbers are below end, or io.EOF.
func (n *newRows) nextBelow(l *layout, end uint32) (arrow.Record, error) {
	if end == 0 {
		return nil, io.EOF
	}
	rec, _, err := n.queue.Next(extsort.Rank{Major: end - 1})
	if err != nil {
		return nil, err
	}
	n.given += rec.NumRows()
	return l.withoutRowIDs(rec), nil
}

func keyAt(keys []arrow.Array, row int) Key {
	key := make(Key, len(keys))
	for i, arr := range keys {
		key[i] = column.KeyText(arr, row)
	}
	return key
}

// areAllIn reports whether some rows, of which these are the partition columns, all have one key.
func areAllIn(keys []arrow.Array, key Key) bool {
	if len(keys) == 0 {
		return true
	}
	encoded, err := rowkey.EncodeExact(keys, keys[0].Len())
	if err != nil || !slices.Equal(keyAt(keys, 0), key) {
		return false
	}
	for row := range keys[0].Len() {
		if !bytes.Equal(encoded.At(row), encoded.At(0)) {
			return false
		}
	}
	return true
}
