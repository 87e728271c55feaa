package table

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/deletionvector"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/format/parquet/encode"
	"github.com/skeplake/skep/internal/format/parquet/splice"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/manifest"
)

// A row group with so many stored bytes or rows gains little from being merged with its neighbours.
const (
	goodGroupBytes = 2 << 20
	goodGroupRows  = 256 << 10
)

// groupsInHand is how many row groups the rewrite of one file may hold, however full the budget is.
const groupsInHand = 3

// newSplicer returns nil if the round's files have to be written from their rows.
func (r *round) newSplicer() (*splice.Splicer, error) {
	l, _ := r.tx.identified(r.to)
	how, columns := l.writerOptions(r.opts), l.fileColumns()
	if r.opts.encodesAll || r.from.layout != r.to || len(l.rowIDs)+len(how.SortedBy) > 0 || how.KeysInFiles ||
		len(columns) < l.dataColumns() {
		return nil, nil
	}
	return splice.New(columns, encode.Options{Compression: how.Compression, V2Encodings: how.V2Encodings})
}

// survivors streams what the round's files are to keep, in their order: batches of rows, and row groups that are spliced.
func (r *round) survivors(ctx context.Context) (array.RecordReader, error) {
	sc, err := r.from.newScan(ScanOptions{})
	if err != nil {
		return nil, err
	}
	splicer, err := r.newSplicer()
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{} // by key ID
	for _, file := range r.files {
		sizes[file.Key.ID()] += file.Size
	}
	files := r.files
	return column.Ordered(ctx, sc.schema, sc.order(), func(context.Context) (column.Task, error) {
		if len(files) == 0 {
			return nil, io.EOF
		}
		file := files[0]
		files = files[1:]
		w := &fileRewrite{edit: r.edit, splicer: splicer, goodBytes: goodGroupBytes}
		if r.edit != nil { // which need not leave row groups better than it finds them, as long as few are small
			w.goodBytes = min(w.goodBytes, sizes[file.Key.ID()]/2)
		}
		return func(ctx context.Context, emit func(arrow.Record) error) (err error) {
			if w.fileScan, err = sc.newFileScan(file, emit); err != nil {
				return err
			}
			return sc.table.withParquet(ctx, file, func(parquet *decode.File) error { return w.run(ctx, parquet) })
		}, nil
	}), nil
}

// fileRewrite passes on what one file is to keep.
type fileRewrite struct {
	*fileScan
	edit      *RowEdit        // or nil
	splicer   *splice.Splicer // or nil
	goodBytes int64           // a smaller row group is merged with its neighbours
}

func (w *fileRewrite) run(ctx context.Context, parquet *decode.File) error {
	if w.layout.stored.Mapping == manifest.MappedByID {
		parquet.MatchByID()
	}
	if err := w.checkWhole(parquet); err != nil {
		return err
	}
	all, err := w.findChanges(ctx, parquet.Rows())
	if err != nil {
		return err
	}
	if w.splicer != nil && !w.splicer.Accepts(parquet) {
		w.splicer = nil
	}
	if parquet.RowGroups() == 1 {
		return w.runGroup(ctx, parquet, 0, all)
	}
	// The stream below always works on its first row group, and has others ready. So a file that is not
	// the next to be written waits here until the budget has room for those.
	groupBytes := w.file.Size / int64(max(parquet.RowGroups(), 1))
	if len(all.patches) > 0 { // their columns are held decoded, which may be far larger
		groupBytes = max(groupBytes, column.BatchBytes(memory.From(ctx)))
	}
	column.Reserve(ctx, groupsInHand*groupBytes)
	next := 0
	groups := column.Ordered(ctx, w.schema, column.OrderedOptions{Batches: 2}, func(context.Context) (column.Task, error) {
		if next == parquet.RowGroups() {
			return nil, io.EOF
		}
		group := next
		next++
		return func(ctx context.Context, emit func(arrow.Record) error) (err error) {
			own := *w
			if own.fileScan, err = w.newFileScan(w.file, emit); err != nil {
				return err
			}
			own.deleted = w.deleted
			return own.runGroup(ctx, parquet, group, all)
		}, nil
	})
	return column.EachBatch(groups, func(rec arrow.Record) error {
		rec.Retain()
		return w.emit(rec)
	})
}

// runGroup splices a row group if it is of a good size and loses no row, and otherwise passes on its rows.
func (w *fileRewrite) runGroup(ctx context.Context, parquet *decode.File, group int, all patcher) error {
	from, to := parquet.FirstRow(group), parquet.FirstRow(group+1)
	patches := all.within(from, to)
	if len(patches.patches) == 0 && w.deleted.HasAll(from, to) {
		return nil
	}
	isGood := parquet.GroupSize(group) >= w.goodBytes || to-from >= goodGroupRows
	if w.splicer != nil && isGood && !w.deleted.HasAny(from, to) {
		if err := w.spliceGroup(ctx, parquet, group, patches); !errors.Is(err, splice.ErrTooLarge) {
			return err
		}
	}
	return w.readGroup(ctx, parquet, group, patches)
}

// findChanges sets w.deleted to all the rows that the file loses, and returns the patches of the others.
func (w *fileRewrite) findChanges(ctx context.Context, storedRows int64) (p patcher, err error) {
	if w.deleted, err = w.table.deletedRows(ctx, w.file, storedRows); err != nil || w.edit == nil {
		return p, err
	}
	p = patcher{path: w.file.Path, patches: w.edit.marks.of(w.file).patches, deleted: w.deleted}
	if p.leaving, err = w.edit.marks.vector(w.file, p.deleted); err != nil {
		return p, err
	}
	w.deleted = new(deletionvector.Vector)
	w.deleted.AddAll(p.deleted)
	w.deleted.AddAll(p.leaving)
	return p, p.checkInside(storedRows)
}

func (w *fileRewrite) readGroup(ctx context.Context, parquet *decode.File, group int, patches patcher) error {
	w.position = parquet.FirstRow(group)
	if len(patches.patches) == 0 {
		return parquet.ReadGroup(ctx, group, w.stored, w.accept)
	}
	limit := int64(column.ReadBatchBytes(ctx, w.stored.NumFields()))
	return parquet.ReadGroup(ctx, group, w.stored, func(rec arrow.Record) error {
		defer rec.Release()
		for first, end := w.position, w.position+rec.NumRows(); w.position < end; {
			piece := rec.NewSlice(w.position-first, patches.cut(w.position, end, limit)-first)
			changed, err := patches.apply(w.position, w.layout.dataIndexes(), piece)
			piece.Release()
			if err == nil {
				err = w.accept(changed)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *fileRewrite) spliceGroup(ctx context.Context, parquet *decode.File, group int, patches patcher) error {
	position := parquet.FirstRow(group)
	edit := splice.Edit{Columns: patches.columns(), Bytes: patches.bytes()}
	edit.Apply = func(columns []int, stored arrow.Record) (arrow.Record, error) {
		first := position
		position += stored.NumRows()
		return patches.apply(first, columns, stored)
	}
	var arrays []arrow.Array
	for _, field := range w.layout.dataFields() {
		arrays = append(arrays, column.Nulls(field.Type, 1))
	}
	for _, key := range w.keys {
		arrays = append(arrays, key.value)
	}
	label := array.NewRecord(w.schema, arrays, 1)
	defer label.Release()
	spliced, err := w.splicer.Splice(ctx, parquet, group, edit, label)
	if err != nil {
		return err
	}
	return w.emit(spliced)
}
