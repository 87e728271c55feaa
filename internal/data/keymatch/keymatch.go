// Package keymatch decides what changes by key do to stored rows: which change of each key counts, and
// whether it inserts, replaces or deletes a row, or comes too late. It sees only keys, and no other values.
//
// The changes go into a hash table, and the stored rows are looked up in it. If the table exceeds the
// budget, both sides are dealt out to disk by the hash of their keys, and each part is matched alone.
package keymatch

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/zeebo/xxh3"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/spill"
	"github.com/skeplake/skep/internal/memory"
)

// Both sides start with a key, and a version that says which of two rows is the later. Both come from rowkey.Encode.
var (
	// ChangeSchema then has the change's number, whether it deletes, and a bitmap of the columns that it lacks.
	// Changes come in the order of their numbers, and their bitmaps have one size.
	ChangeSchema = schemaOf(arrow.BinaryTypes.Binary, arrow.BinaryTypes.Binary,
		arrow.PrimitiveTypes.Int64, arrow.FixedWidthTypes.Boolean, arrow.BinaryTypes.Binary)
	// StoredSchema then has the number of the row's file, and its position there.
	StoredSchema = schemaOf(arrow.BinaryTypes.Binary, arrow.BinaryTypes.Binary, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64)
)

const (
	keyColumn = iota
	versionColumn
	numberColumn
	deletesColumn
	lacksColumn

	fileColumn, positionColumn = numberColumn, deletesColumn
)

func schemaOf(types ...arrow.DataType) *arrow.Schema {
	fields := make([]arrow.Field, len(types))
	for i, t := range types {
		fields[i].Type = t
	}
	return arrow.NewSchema(fields, nil)
}

// Action is what a change does.
type Action uint8

// A change that deletes a key which is not stored does nothing, and has no outcome.
const (
	Insert  Action = iota
	Replace        // the stored row, which may have the same values
	Delete
	Stale // the stored row has a later version, and stays
)

// Outcome is what the change that counts for a key does, once for each stored row that has the key.
type Outcome struct {
	Action   Action
	File     int32 // of the stored row, unless there is none
	Position int64
	Change   int64
}

// Source starts one side's rows from their beginning.
type Source func() array.RecordReader

// Matcher holds the rules of a match.
type Matcher struct {
	// Versioned allows several changes of one key. The one with the greatest version counts, and of equals the last.
	Versioned bool
	// Changes, if not 0, is how many there are, so that the table need not grow.
	Changes int64
	// Report borrows some outcomes. They come in no order.
	Report func([]Outcome) error
}

// RepeatError reports two changes of one key that have no versions.
type RepeatError struct{ First, Second int64 }

func (e *RepeatError) Error() string {
	return fmt.Sprintf("changes %d and %d have the same key", e.First, e.Second)
}

// PartialError reports a change that counts and lacks a column, though an earlier change of its key has it.
type PartialError struct {
	Change int64
	Column int
}

func (e *PartialError) Error() string {
	return fmt.Sprintf("change %d lacks column %d, which an earlier one has", e.Change, e.Column)
}

// Match reads stored once and changes at most twice, within the budget of ctx.
func (m Matcher) Match(ctx context.Context, changes, stored Source) error {
	account := memory.From(ctx).Account()
	defer account.Close()
	return m.match(ctx, account, changes, stored, 0)
}

func (m Matcher) match(ctx context.Context, account *memory.Account, changes, stored Source, depth uint64) error {
	t, err := m.build(account, changes)
	if err != nil {
		return err
	}
	if t != nil {
		if err := column.EachBatch(stored(), t.probe); err != nil {
			return err
		}
		return t.finish()
	}
	account.Set(0)
	m.Changes = 0
	changeParts, closeChanges, err := deal(ctx, ChangeSchema, changes, depth)
	defer closeChanges()
	if err != nil {
		return err
	}
	storedParts, closeStored, err := deal(ctx, StoredSchema, stored, depth)
	defer closeStored()
	sourceOf := func(run spill.Run) Source { return func() array.RecordReader { return run.Reader(ctx) } }
	for i := 0; i < len(changeParts) && err == nil; i++ {
		if len(changeParts[i].Blocks) > 0 {
			err = m.match(ctx, account, sourceOf(changeParts[i]), sourceOf(storedParts[i]), depth+1)
		}
	}
	return err
}

// fewKeys are kept in memory whatever the budget, so that dealing comes to an end.
const fewKeys = 512

// build returns nil if the changes do not fit into the account.
func (m Matcher) build(account *memory.Account, changes Source) (*winners, error) {
	if !account.Fits(perKey * m.Changes) { // they may still have few keys
		m.Changes = 0
	}
	t, rows := newWinners(m), changes()
	defer rows.Release()
	for rows.Next() {
		if err := t.add(rows.Record()); err != nil {
			return nil, err
		}
		account.Set(t.size())
		if len(t.changes) > fewKeys && !account.Fits(0) {
			return nil, nil
		}
	}
	return t, rows.Err()
}

// deal spreads rows over parts on disk, by a hash of their keys that the seed chooses.
func deal(ctx context.Context, schema *arrow.Schema, rows Source, seed uint64) (_ []spill.Run, closeParts func(), err error) {
	n := spill.FanOut(memory.From(ctx))
	parts := spill.NewPartitions(ctx, schema, n)
	err = column.EachBatch(rows(), func(rec arrow.Record) error {
		keys := column.StringsOf(rec.Column(keyColumn))
		return parts.Add(rec, func(row int) (int, bool) { return int(xxh3.HashSeed(keys.At(row), seed) % uint64(n)), true })
	})
	if err != nil {
		return nil, parts.Close, err
	}
	runs, err := parts.Finish()
	return runs, parts.Close, err
}
