package arrowipc

import (
	"context"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
)

const (
	sliceRows = 64 << 10

	tinyRows  = 4 << 10 // batches below both of these are joined
	tinyBytes = 256 << 10
	joinBytes = 2 << 20

	// decompressorSize is what a decoder holds for a frame of the usual levels.
	decompressorSize = 2 << 20
)

// limits is what a reader may take of the budget, in bytes.
type limits struct {
	slice        int // what a slice of a large batch aims at
	maxSlice     int // a slice with more text is halved
	joined       int // what small batches are joined to
	resident     int // a larger batch stays on disk
	dictionaries int // all together; more text waits on disk
}

func limitsOf(ctx context.Context, columns int) limits {
	slice := column.ReadBatchBytes(ctx, columns)
	return limits{
		slice: slice, maxSlice: 2 * slice, joined: min(slice, joinBytes), resident: min(4*slice, 16<<20),
		dictionaries: int(memory.From(ctx).Limit() / 8),
	}
}

// needs is about the most memory that it takes to decode messages of these fields, one after another.
func (l limits) needs(messages []*message, fields []*wanted) int64 {
	size, copies, compressed := 0, len(messages) > 1, false
	for _, m := range messages {
		size += m.size()
		compressed = compressed || m.codec != uncompressed
	}
	for _, f := range fields {
		copies = copies || f.indexes != nil || f.values.layout == withViews || f.values.layout == listViews
	}
	needs := min(size, l.resident)
	if compressed {
		needs += l.resident + decompressorSize
	}
	if copies || size > l.resident {
		needs += l.maxSlice
	}
	return int64(needs)
}
