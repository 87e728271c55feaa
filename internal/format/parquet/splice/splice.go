// Package splice carries row groups from a file that skep wrote into a new one. It copies the column chunks whose
// values stay the same, once their pages have passed their checksums, and encodes only the others.
package splice

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/format/parquet/encode"
	"github.com/skeplake/skep/internal/memory"
)

// Splicer makes row groups for the files of one write. It is safe for concurrent use.
type Splicer struct {
	columns []types.Field
	leaves  []types.Leaf
	format  *encode.Schema
	model   *decode.File // such a file, without rows
}

// New returns a splicer for files that have some columns.
func New(columns []types.Field, opts encode.Options) (_ *Splicer, err error) {
	s := &Splicer{columns: columns, leaves: types.Leaves(columns)}
	if s.format, err = encode.NewSchema(columns, s.leaves, opts); err != nil {
		return nil, err
	}
	var empty bytes.Buffer
	if err := s.format.NewFile().WriteFooter(&empty); err != nil {
		return nil, err
	}
	s.model, err = decode.Open(bytes.NewReader(empty.Bytes()), int64(empty.Len()))
	return s, err
}

// Accepts reports whether a file has exactly the splicer's columns, so that its row groups may be spliced.
func (s *Splicer) Accepts(file *decode.File) bool { return file.IsLike(s.model) }

// Edit changes values of a row group.
type Edit struct {
	// Columns lists those that may change, by their indexes.
	Columns []int
	// Bytes is about the size of the new values.
	Bytes int64
	// Apply borrows the next rows of some columns, among which are those, and returns them as they are to be.
	// A column whose values stay the same keeps its array.
	Apply func(columns []int, stored arrow.Record) (arrow.Record, error)
}

// ErrTooLarge says that a row group would take too much memory. Its rows can be streamed instead.
var ErrTooLarge = errors.New("the row group is too large to splice")

// maxBytes bounds a row group under any budget. An edit that makes values
// longer could otherwise take a column past what its 32-bit offsets can reach.
const maxBytes = 128 << 20

// Splice makes a row group of one in a file that s accepts. The result has the columns of label, which it retains.
// It calls [column.Reserve].
func (s *Splicer) Splice(ctx context.Context, file *decode.File, group int, edit Edit, label arrow.Record) (*Group, error) {
	// A column takes a few times its stored size while it is decoded, and then encoded.
	const decodedGrowth = 4
	size, limit := file.GroupSize(group), min(memory.From(ctx).Limit()/8, maxBytes)
	if max(size, edit.Bytes) > limit {
		return nil, ErrTooLarge
	}
	column.Reserve(ctx, size+size*decodedGrowth*int64(len(edit.Columns))/int64(len(s.columns)))
	loaded, err := file.LoadGroup(group)
	if err != nil {
		return nil, err
	}
	g := newGroup(label, s.format, loaded, len(s.leaves))
	stale := s.adopt(g)
	if len(stale)+len(edit.Columns) == 0 {
		return g, nil
	}
	// A task of its own keeps what the reader reserves from replacing the above.
	err = column.Each(ctx, 1, 1, func(ctx context.Context, _ int) error { return s.revise(ctx, g, stale, edit, limit) })
	if err != nil {
		g.Release()
		return nil, err
	}
	return g, nil
}

// adopt gives g the stored chunks, and returns the columns that have one which cannot be copied.
// Decoding those reports any damage.
func (s *Splicer) adopt(g *Group) (stale []int) {
	for i, leaf := range s.leaves {
		stored, ok := g.loaded.Chunk(i)
		if ok {
			g.Chunks[i], ok = s.format.Adopt(i, stored)
		}
		if !ok {
			stale = append(stale, leaf.Column)
		}
	}
	return stale
}

// revise encodes the stale columns anew, and those that an edit changes. Their values may take limit bytes.
func (s *Splicer) revise(ctx context.Context, g *Group, stale []int, edit Edit, limit int64) error {
	columns := slices.Compact(slices.Sorted(slices.Values(slices.Concat(stale, edit.Columns))))
	fields, changed := make([]types.Field, len(columns)), make([]bool, len(columns))
	for i, col := range columns {
		fields[i], changed[i] = s.columns[col], slices.Contains(stale, col)
	}
	var batches []arrow.Record
	defer func() {
		for _, rec := range batches {
			rec.Release()
		}
	}()
	err := g.loaded.ReadGroup(ctx, 0, column.ArrowSchema(fields), func(stored arrow.Record) error {
		defer stored.Release()
		rec, err := edit.Apply(columns, stored)
		if err != nil {
			return err
		}
		for i, arr := range rec.Columns() {
			changed[i] = changed[i] || arr != stored.Column(i)
		}
		batches = append(batches, rec)
		if limit -= column.Size(rec); limit < 0 {
			return ErrTooLarge
		}
		return nil
	})
	if err != nil {
		return err
	}
	return column.Each(ctx, len(columns), runtime.GOMAXPROCS(0), func(_ context.Context, i int) error {
		if !changed[i] {
			return nil
		}
		arrays := make([]arrow.Array, len(batches))
		for k, rec := range batches {
			arrays[k] = rec.Column(i)
		}
		return s.encode(g, columns[i], arrays)
	})
}
