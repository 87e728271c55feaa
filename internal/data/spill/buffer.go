package spill

import (
	"context"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
)

// Buffer is a list of batches that is in memory as far as its budget allows, and otherwise on disk.
// It is not safe for concurrent use.
type Buffer struct {
	schema  *arrow.Schema
	account *memory.Account
	file    *File
	entries []entry
	dropped int // how many came before entries
	onDisk  int // how many of the first entries are there
}

// entry has either a batch or its block.
type entry struct {
	rec   arrow.Record
	block Block
}

// NewBuffer returns an empty list that draws on the budget of ctx. End it with Close.
func NewBuffer(ctx context.Context, schema *arrow.Schema) *Buffer {
	return &Buffer{schema: schema, account: memory.From(ctx).Account(), file: NewFile(ctx, schema)}
}

// Len is how many batches have been appended.
func (b *Buffer) Len() int { return b.dropped + len(b.entries) }

// Append retains rec as the last batch.
func (b *Buffer) Append(rec arrow.Record) error {
	rec.Retain()
	b.entries = append(b.entries, entry{rec: rec})
	b.account.Add(column.Footprint(rec))
	return b.makeRoom()
}

// makeRoom moves the oldest batches to disk while the buffer has more than its part of the budget.
func (b *Buffer) makeRoom() (err error) {
	for ; b.onDisk < len(b.entries)-1 && !b.account.Fits(0); b.onDisk++ {
		e := &b.entries[b.onDisk]
		if e.block, err = b.file.Write(e.rec); err != nil {
			return err
		}
		b.release(e)
	}
	return nil
}

func (b *Buffer) release(e *entry) {
	if e.rec != nil {
		b.account.Add(-column.Footprint(e.rec))
		e.rec.Release()
		e.rec = nil
	}
}

// Batch returns the batch with the given number, counting from 0, retained for the caller.
func (b *Buffer) Batch(i int) (arrow.Record, error) {
	if err := b.makeRoom(); err != nil {
		return nil, err
	}
	e := b.entries[i-b.dropped]
	if e.rec == nil {
		return b.file.Read(e.block)
	}
	e.rec.Retain()
	return e.rec, nil
}

// DropBefore forgets the batches whose numbers are below i. The others keep their numbers.
func (b *Buffer) DropBefore(i int) {
	for ; b.dropped < i; b.dropped++ {
		b.release(&b.entries[0])
		b.entries = b.entries[1:]
		b.onDisk = max(b.onDisk-1, 0)
	}
}

// Drain reads the batches for the last time, and closes the buffer when it is released.
func (b *Buffer) Drain() array.RecordReader {
	return column.NewReader(b.schema, func() (arrow.Record, error) {
		if len(b.entries) == 0 {
			return nil, io.EOF
		}
		defer b.DropBefore(b.dropped + 1)
		return b.Batch(b.dropped)
	}, b.Close)
}

// Close frees memory and disk space.
func (b *Buffer) Close() {
	b.DropBefore(b.Len())
	b.account.Close()
	b.file.Close()
}
