package splice

import (
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/format/parquet/encode"
)

// Group is a row group that is ready for a file. It travels to the writer in a stream of batches, and so keeps
// its place among the rows around it. As a batch it has one row, which only tells its partition.
type Group struct {
	arrow.Record
	Format *encode.Schema
	Chunks []encode.Chunk // one for each leaf

	loaded decode.LoadedGroup // has the bytes of the copied chunks
	refs   atomic.Int64
}

func newGroup(label arrow.Record, format *encode.Schema, loaded decode.LoadedGroup, leaves int) *Group {
	label.Retain()
	g := &Group{Record: label, Format: format, Chunks: make([]encode.Chunk, leaves), loaded: loaded}
	g.refs.Store(1)
	return g
}

// Retain adds a reference.
func (g *Group) Retain() { g.refs.Add(1) }

// Release gives a reference up. The chunks go with the last.
func (g *Group) Release() {
	if g.refs.Add(-1) == 0 {
		g.Record.Release()
		g.loaded.Release()
	}
}

// Footprint is the size of the chunks.
func (g *Group) Footprint() (bytes int64) {
	for i := range g.Chunks {
		bytes += int64(len(g.Chunks[i].Bytes()))
	}
	return bytes
}
