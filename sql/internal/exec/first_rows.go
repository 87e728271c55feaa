package exec

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/rowstore"
)

// firstRows runs a window of which only each partition's first row is wanted, as in a de-duplication. A hash table
// finds those rows with no sort. Whenever it fills the budget, what it has found goes on to the ordinary window.
func (w *windowLayout) firstRows(ctx context.Context, in source, emit sink) error {
	sorter := extsort.NewSorter(ctx, w.stored)
	defer sorter.Close()
	toSorter := func(rec arrow.Record) error { return w.prefixPartition(ctx, rec, sorter.Add) }
	found, overflowed := newLeaders(ctx), false
	defer func() { found.close() }()
	err := in(ctx, func(rec arrow.Record) error {
		if found.keys.len() > 0 && !found.keys.hasRoom(rec) {
			if err := found.each(ctx, w.stored.NumFields(), toSorter); err != nil {
				return err
			}
			found.close()
			found, overflowed = newLeaders(ctx), true
		}
		return found.add(rec)
	})
	if err != nil {
		return err
	}
	// A few rows cost nothing to sort, and people read them more easily so.
	if overflowed || found.keys.len() <= rowstore.BatchRows {
		if err := found.each(ctx, w.stored.NumFields(), toSorter); err != nil {
			return err
		}
		found.close()
		return w.runSorted(ctx, sorter, emit)
	}
	return found.each(ctx, w.passed, func(rec arrow.Record) error {
		n := int(rec.NumRows())
		return emit.columns(w.schema, append(slices.Clone(rec.Columns()), int32Array(slices.Repeat([]int32{1}, n))), n)
	})
}

// leaders keeps the row that sorts first in each partition. Its batches end in the partition's key and the sort key.
type leaders struct {
	keys *keySet
	best []leader // by the number of the partition's key
	held []arrow.Record
}

// leader is a row with the start of its sort key, which settles most comparisons.
type leader struct {
	high, low uint64
	at        column.Place
}

func newLeaders(ctx context.Context) *leaders { return &leaders{keys: newKeySet(openAccount(ctx))} }

func (l *leaders) add(rec arrow.Record) error {
	nextNew := int32(l.keys.len())
	ids, _ := l.keys.add(keysAt(rec, 2))
	l.best = extend(l.keys.mem, l.best, l.keys.len())
	chunk, orders := len(l.held), keysAt(rec, 1)
	rec.Retain()
	l.held = append(l.held, rec)
	leading := make([]int32, 0, len(ids))
	for row, id := range ids {
		if row%blockKeys == 0 {
			warm(l.best, ids[row:min(row+blockKeys, len(ids))])
		}
		from, to := int(orders.Offsets[row]), int(orders.Offsets[row+1])
		next := leader{rowkey.Word(orders.Data, from, to), rowkey.Word(orders.Data, from+8, to), column.PlaceOf(chunk, row)}
		if id == nextNew {
			nextNew++
		} else if best := &l.best[id]; next.high > best.high || next.high == best.high && !l.breaksTie(next, *best) {
			continue
		}
		l.best[id], leading = next, append(leading, int32(row))
	}
	leading = slices.DeleteFunc(leading, func(row int32) bool { return l.best[ids[row]].at.Row() != int(row) })
	if len(leading) < len(ids)/2 {
		kept, err := copyRows(rec, rec.Schema(), leading)
		if err != nil {
			return err
		}
		rec.Release()
		l.held[chunk] = kept
		for i, row := range leading {
			l.best[ids[row]].at = column.PlaceOf(chunk, i)
		}
	}
	l.keys.mem.Add(column.Footprint(l.held[chunk]))
	return nil
}

// breaksTie reports whether a row sorts before an earlier one whose key has the same first word.
func (l *leaders) breaksTie(next, best leader) bool {
	key := func(at column.Place) []byte { return keysAt(l.held[at.Chunk()], 1).At(at.Row()) }
	if order := cmp.Compare(next.low, best.low); order != 0 || len(key(next.at)) <= 16 {
		return order < 0
	}
	return bytes.Compare(key(next.at), key(best.at)) < 0
}

// each gives the first columns of the leading rows, in their order in the input. It lets go of the batches as it does.
func (l *leaders) each(ctx context.Context, columns int, emit sink) error {
	if len(l.held) == 0 {
		return nil
	}
	leads := make([][]bool, len(l.held))
	for i, rec := range l.held {
		leads[i] = make([]bool, rec.NumRows())
	}
	for _, best := range l.best {
		leads[best.at.Chunk()][best.at.Row()] = true
	}
	schema := arrow.NewSchema(l.held[0].Schema().Fields()[:columns], nil)
	rows := rowstore.InParallel(ctx, schema, batchBytes(ctx), func() (rowstore.Copy, error) {
		if len(l.held) == 0 {
			return nil, io.EOF
		}
		rec, isLeading := l.held[0], leads[0]
		l.held[0], l.held, leads = nil, l.held[1:], leads[1:]
		return func() (arrow.Record, error) {
			defer l.keys.mem.Add(-column.Footprint(rec))
			defer rec.Release()
			rows := slices.DeleteFunc(sequence(0, len(isLeading)), func(row int32) bool { return !isLeading[row] })
			return copyRows(rec, schema, rows)
		}, nil
	})
	defer rows.Release()
	return drain(ctx, rows, emit)
}

// copyRows makes a batch of some rows of the first columns of rec.
func copyRows(rec arrow.Record, schema *arrow.Schema, rows []int32) (arrow.Record, error) {
	arrays, err := takePooled(rec.Columns()[:schema.NumFields()], rows)
	defer release(arrays)
	if err != nil {
		return nil, err
	}
	return array.NewRecord(schema, arrays, int64(len(rows))), nil
}

// close may be called again.
func (l *leaders) close() {
	for _, rec := range l.held {
		rec.Release()
	}
	l.held, l.best = nil, nil
	l.keys.hashTable = hashTable{}
	l.keys.mem.Close()
}
