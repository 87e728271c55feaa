package table

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/format/deletionvector"
	"github.com/skeplake/skep/manifest"
)

// editFeed makes a step of the transaction's feed from one edit. A nil one does nothing.
type editFeed struct {
	feed *txFeed
	step *feedStep
	keep func(changeBatch) error // in step
	// updated marks the rows that the edit patches, and those of its marked rows that are not deleted.
	updated *marks
	// sources numbers the files that lose rows by their paths, and the inserted rows under "".
	sources  map[string]uint64
	inserted int64
	applied  bool // feed has the step
}

// newEditFeed returns nil if the transaction needs no feed. The caller has put its budget into ctx.
func (tx *Tx) newEditFeed(ctx context.Context, partitions []manifest.Partition, opts WriteOptions) *editFeed {
	feed := tx.ensureFeed(ctx, opts)
	if feed == nil {
		return nil
	}
	step := &feedStep{layout: tx.layout}
	return &editFeed{
		feed: feed, step: step, keep: func(b changeBatch) error { return step.keep(ctx, feed.account, b) },
		updated: newMarks(ctx, partitions), sources: map[string]uint64{},
	}
}

func (f *editFeed) close() {
	if f == nil {
		return
	}
	f.updated.close()
	if !f.applied {
		f.step.close()
	}
}

func (f *editFeed) sourceOf(path string) uint64 {
	if _, known := f.sources[path]; !known {
		f.sources[path] = f.feed.sources
		f.feed.sources++
	}
	return f.sources[path]
}

// updating notes that some stored rows are updated, and returns the ids of those changes.
func (f *editFeed) updating(runs []namedRows) (ids []changeID, err error) {
	if f == nil {
		return nil, nil
	}
	for _, run := range runs {
		f.updated.add(f.updated.of(run.file), run.positions...)
		ids = append(ids, changeIDs(f.sourceOf(run.file.Path), run.positions, true)...)
	}
	return ids, f.updated.makeRoom(len(ids))
}

// addNew borrows rows that fit the table. They are the outcomes of some updates or, without those, inserted.
func (f *editFeed) addNew(rows arrow.Record, updates []changeID) error {
	if f == nil {
		return nil
	}
	if updates != nil {
		return f.keep(changeBatch{kind: postimage, rows: rows, ids: updates})
	}
	ids, source := make([]changeID, rows.NumRows()), f.sourceOf("")
	for i := range ids {
		ids[i] = newChangeID(source, f.inserted, false)
		f.inserted++
	}
	return f.keep(changeBatch{kind: insertedRow, rows: rows, ids: ids})
}

// applyWithFeed is [Tx.apply], and then completes the edit's step with the rows that it took away.
func (tx *Tx) applyWithFeed(ctx context.Context, operation string, e *RowEdit) error {
	f := e.feed
	if f == nil {
		return tx.apply(ctx, operation, e)
	}
	f.feed.catchUp(tx, tx.layout)
	if err := tx.apply(ctx, operation, e); err != nil {
		return err
	}
	var losing, partly []*manifest.File
	for _, p := range e.marks.partitions {
		for _, file := range p.Files {
			marked := e.marks.of(file)
			switch isEmptied := marked.whole || marked.count == marked.storedRows-file.DeletedRows(); {
			case !marked.isChanged():
				continue
			case isEmptied && f.updated.of(file).count == 0:
				f.step.deleted = append(f.step.deleted, file)
			default:
				partly = append(partly, file)
			}
			losing = append(losing, file)
		}
	}
	if err := f.keepOld(ctx, e, partly); err != nil {
		return err
	}
	f.feed.add(tx, f.step, losing)
	f.applied = true
	f.feed.files = byID(tx.pending.partitions(nil))
	f.feed.needsFiles = f.feed.needsFiles || len(partly) > 0
	return nil
}

// keepOld reads the marked and the patched rows of some files.
func (f *editFeed) keepOld(ctx context.Context, e *RowEdit, files []*manifest.File) error {
	for _, file := range files {
		f.updated.of(file).storedRows = e.marks.of(file).storedRows
	}
	none := new(deletionvector.Vector)
	marked := func(_ context.Context, file *manifest.File, _ int64) (*deletionvector.Vector, error) {
		changed, err := e.marks.vector(file, none)
		if err != nil || len(e.marks.of(file).patches) == 0 {
			return changed, err
		}
		patched, err := f.updated.vector(file, none)
		if err == nil {
			changed.AddAll(patched)
		}
		return changed, err
	}
	var updated *deletionvector.Vector // of the file that has the index current
	current := -1
	return e.view.eachOfFiles(ctx, files, marked, func(i int, rows arrow.Record, positions []int64) (err error) {
		if i != current {
			if updated, err = f.updated.vector(files[i], none); err != nil {
				return err
			}
			current = i
		}
		all, source := changeBatch{kind: deletedRow, rows: rows, ids: make([]changeID, len(positions))}, f.sourceOf(files[i].Path)
		for row, position := range positions {
			all.ids[row] = newChangeID(source, position, updated.Has(position))
		}
		return all.regroup(func(id changeID) (isUpdate, keep bool) { return id.isUpdate(), true }, f.keep)
	})
}
