// Package extsort sorts canonical batches of any total size within a memory budget.
//
// Each batch is sorted as it comes, while it is in the processor's cache. Whenever the budget runs out,
// the batches are merged into a run in a temporary file, and in the end the runs are merged. A merge cuts
// its input into ranges of keys and sorts each by itself, so every step uses all cores. The sort is stable.
package extsort

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/memory"
)

// Key is a column to sort by. NaN is the greatest number, and text goes by its bytes.
type Key struct {
	Column int
	rowkey.Order
}

// Sort streams the rows of in, ordered by keys, within the budget of ctx. The first Next reads all of in.
// The result takes over the caller's reference to in.
func Sort(ctx context.Context, in array.RecordReader, keys []Key) array.RecordReader {
	ctx, _ = memory.Ensure(ctx, 0)
	schema := in.Schema()
	sorter := NewSorter(ctx, withKeyField(schema))
	sorter.result = schema
	var sorted array.RecordReader
	return column.NewReader(schema, func() (arrow.Record, error) {
		if sorted == nil {
			if err := addAll(ctx, sorter, in, keys); err != nil {
				return nil, err
			}
			sorted = sorter.Finish()
		}
		return column.Pull(sorted)
	}, func() {
		sorter.Close()
		in.Release()
	})
}

func withKeyField(schema *arrow.Schema) *arrow.Schema {
	return arrow.NewSchema(append(schema.Fields(), arrow.Field{Type: arrow.BinaryTypes.Binary}), nil)
}

func addAll(ctx context.Context, s *Sorter, in array.RecordReader, keys []Key) error {
	for in.Next() {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		rec, err := withRowKeys(s.schema, in.Record(), keys)
		if err != nil {
			return err
		}
		err = s.Add(rec)
		rec.Release()
		if err != nil {
			return err
		}
	}
	return in.Err()
}

func withRowKeys(keyed *arrow.Schema, rec arrow.Record, keys []Key) (arrow.Record, error) {
	values, orders := make([]arrow.Array, len(keys)), make([]rowkey.Order, len(keys))
	for i, key := range keys {
		values[i], orders[i] = rec.Column(key.Column), key.Order
	}
	encoded, err := rowkey.Encode(values, orders, int(rec.NumRows()))
	if err != nil {
		return nil, err
	}
	rowKeys, err := column.FromStrings(arrow.BinaryTypes.Binary, encoded, nil)
	if err != nil {
		return nil, err
	}
	return array.NewRecord(keyed, append(slices.Clone(rec.Columns()), rowKeys), rec.NumRows()), nil
}
