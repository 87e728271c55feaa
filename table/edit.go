package table

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/format/deletionvector"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/manifest"
)

// RowEdit gathers the rows that [Tx.EditRows] is to delete, update and insert, in any order and number. What
// exceeds the memory budget waits on local disk. Its methods borrow their batches, and are safe for concurrent use.
//
// A stored row is named by its [FileColumn] and [PositionColumn], as [Tx.Scan] gives them. Naming one twice is an
// error. New rows are matched and cast as in [Tx.Write], and a [*ValueError] counts from the start of its batch.
type RowEdit struct {
	view    *Snapshot // the table as the transaction had left it when the edit began
	columns []conform.Column
	static  staticValues
	opts    WriteOptions

	mu         sync.Mutex
	conformers []*conform.Conformer // one for each schema that has come
	setters    []setter             // the same for Set
	marks      *marks
	patches    *patchStores // nil if updated rows cannot keep their places
	newRows    *newRows
	feed       *editFeed // nil unless the table has the change data feed
	counts     RowCounts
	progress   Progress
}

// EditRows changes single rows. It calls gather, which finds them with [Tx.Scan] and tells the edit what becomes
// of them, and then rewrites the files that hold such a row, or gives them deletion vectors if the table has
// delta.enableDeletionVectors=true. The operation names the commit in the history: DELETE, UPDATE or MERGE.
// It cannot overwrite, upsert or add columns through opts.
//
// The transaction must not change otherwise until the call returns. After an error, Commit fails.
func (tx *Tx) EditRows(ctx context.Context, operation string, opts WriteOptions, gather func(*RowEdit) error) error {
	if opts.Mode != Append || opts.AddColumns || opts.changesRows() {
		return tx.fail(errors.New("an edit of rows cannot overwrite, upsert or add columns"))
	}
	ctx, _ = memory.Ensure(ctx, opts.Memory)
	return tx.editRows(ctx, operation, nil, opts, gather)
}

// editRows is every change of single rows. given are the columns of the rows that will come, if they are known.
// The caller has put its budget into ctx.
func (tx *Tx) editRows(ctx context.Context, operation string, given []arrow.Field, opts WriteOptions, gather func(*RowEdit) error) error {
	var e *RowEdit
	err := tx.edit(func() error {
		if err := tx.admit(ctx, given, opts); err != nil || tx.skipped {
			return err
		}
		columns, static, err := tx.layout.targets(opts.Partition)
		if err != nil {
			return err
		}
		partitions := tx.pending.partitions(nil)
		e = &RowEdit{
			view: tx.view(), columns: columns, static: static, opts: opts,
			marks: newMarks(ctx, partitions), newRows: newNewRows(ctx, tx.layout, partitions, opts.MaxPartitions),
			feed: tx.newEditFeed(ctx, partitions, opts),
		}
		if tx.keepsPlaces() {
			e.patches = newPatchStores(ctx)
		}
		return nil
	})
	if e == nil {
		return tx.fail(err)
	}
	defer e.marks.close()
	defer e.patches.close()
	defer e.newRows.close()
	defer e.feed.close()
	if err := gather(e); err != nil {
		return tx.fail(err)
	}
	return tx.fail(tx.edit(func() error { return tx.applyWithFeed(ctx, operation, e) }))
}

// Delete removes the stored rows that a batch names. Its other columns are ignored.
func (e *RowEdit) Delete(rows arrow.Record) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	runs, err := e.marks.named(rows)
	if err != nil {
		return err
	}
	e.counts.RowsDeleted += rows.NumRows()
	return e.marks.addRuns(runs)
}

// Update replaces the stored rows that a batch names by the rows that its other columns make, which move if their
// partition keys differ. A column that it lacks becomes NULL. Leave derived keys out, and they are computed anew.
func (e *RowEdit) Update(rows arrow.Record) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	runs, err := e.marks.named(rows)
	if err != nil {
		return err
	}
	return e.update(runs, rows)
}

// update is Update for stored rows that are named apart from their new values.
func (e *RowEdit) update(runs []namedRows, rows arrow.Record) error {
	e.counts.RowsUpdated += rows.NumRows()
	updates, err := e.feed.updating(runs)
	if err != nil {
		return err
	}
	conformed, err := e.conformed(rows)
	if err != nil {
		return err
	}
	defer conformed.Release()
	l := e.view.layout
	if e.patches != nil && len(runs) == 1 && areAllIn(conformed.Columns()[l.dataColumns():], runs[0].file.Key) {
		e.report(conformed)
		if err := e.patches.add(runs, l.dataIndexes(), conformed.Columns()[:l.dataColumns()]); err != nil {
			return err
		}
		return e.feed.addNew(conformed, updates)
	}
	if err := e.marks.addRuns(runs); err != nil {
		return err
	}
	return e.addConformed(conformed, updates)
}

// Insert adds the rows of a batch.
func (e *RowEdit) Insert(rows arrow.Record) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.counts.RowsInserted += rows.NumRows()
	conformed, err := e.conformed(rows)
	if err != nil {
		return err
	}
	defer conformed.Release()
	return e.addConformed(conformed, nil)
}

// conformed fits new rows to the table.
func (e *RowEdit) conformed(rows arrow.Record) (arrow.Record, error) {
	c, err := e.conformerFor(rows.Schema())
	if err != nil {
		return nil, err
	}
	conformed, err := c.Batch(rows, 0)
	return conformed, asValueError(err)
}

func (e *RowEdit) report(rows arrow.Record) {
	if e.opts.Progress != nil {
		e.progress = Progress{Rows: e.progress.Rows + rows.NumRows(), Bytes: e.progress.Bytes + column.Size(rows)}
		e.opts.Progress(e.progress)
	}
}

// addConformed keeps new rows for the rewrite. updates are as in [editFeed.addNew].
func (e *RowEdit) addConformed(rows arrow.Record, updates []changeID) error {
	e.report(rows)
	if err := e.newRows.add(rows); err != nil {
		return err
	}
	return e.feed.addNew(rows, updates)
}

func (e *RowEdit) conformerFor(schema *arrow.Schema) (*conform.Conformer, error) {
	for _, c := range e.conformers {
		if c.Given().Equal(schema) {
			return c, nil
		}
	}
	c, err := e.newConformer(schema, e.columns)
	if err == nil {
		e.conformers = append(e.conformers, c)
	}
	return c, err
}

func (e *RowEdit) newConformer(schema *arrow.Schema, targets []conform.Column) (*conform.Conformer, error) {
	return conform.New(schema, targets, conform.Options{Policy: castPolicies[e.opts.Cast], Unknown: func(name string) error {
		if isPlaceColumn(name) {
			return nil
		}
		_, err := e.view.layout.index(name)
		return err
	}})
}

func isPlaceColumn(name string) bool { return name == FileColumn || name == PositionColumn }

// apply makes what an edit has gathered part of the transaction.
func (tx *Tx) apply(ctx context.Context, operation string, e *RowEdit) error {
	if e.counts == (RowCounts{}) && !e.marks.any() {
		if tx.change.Operation == "" { // a Txn or a record of inputs is committed all the same
			tx.nameEdit(operation)
		}
		return nil
	}
	if tx.layout != e.view.layout || !tx.pending.hasAll(e.marks.partitions) {
		return errors.New("the transaction was changed while its rows were being edited")
	}
	if tx.base != nil && e.marks.any() {
		if err := tx.base.state.CheckRowRemoval(); err != nil {
			return err
		}
	}
	partitions, err := tx.removeMarked(ctx, e)
	if err != nil {
		return err
	}
	opts := e.opts
	opts.Progress, opts.MaxPartitions = nil, len(e.newRows.numbers)+1 // newRows has held them to the caller's limit
	if err := tx.rewrite(ctx, e.view, partitions, opts, e); err != nil {
		return err
	}
	tx.pending.count(e.counts)
	tx.nameEdit(operation)
	return nil
}

// removeMarked decides, file by file, how the marked rows leave the table. A file that loses all its rows is
// removed unread. The others get a deletion vector if the table asks for that, or else are returned by partition,
// to be rewritten without those rows.
func (tx *Tx) removeMarked(ctx context.Context, e *RowEdit) (toRewrite [][]*manifest.File, err error) {
	var toMark []*manifest.File
	writesVectors := tx.writesVectors()
	for _, p := range e.marks.partitions {
		var files []*manifest.File
		for _, file := range p.Files {
			marked := e.marks.of(file)
			if !marked.isChanged() {
				continue
			}
			rows, err := e.view.countRows(ctx, file)
			if err != nil {
				return nil, err
			}
			marked.storedRows = rows + file.DeletedRows()
			tx.pending.editOf(file.Key).edited = true
			switch {
			case marked.whole:
				e.counts.RowsDeleted += rows
			case len(marked.patches) > 0:
				files = append(files, file)
				continue
			case marked.count < rows && writesVectors && takesVector(file, marked.storedRows):
				toMark = append(toMark, file)
				continue
			case marked.count < rows:
				files = append(files, file)
				continue
			default:
				if _, _, err := e.rowsLeaving(ctx, file); err != nil { // they must be so many different rows
					return nil, err
				}
			}
			tx.pending.remove(file)
		}
		toRewrite = append(toRewrite, files)
	}
	return toRewrite, tx.giveVectors(ctx, e, toMark)
}

// rowsLeaving returns the rows of a file that the edit has marked, and those that had been deleted before.
func (e *RowEdit) rowsLeaving(ctx context.Context, file *manifest.File) (marked, earlier *deletionvector.Vector, err error) {
	t := e.view.table
	if earlier, err = t.deletedRows(ctx, file, e.marks.of(file).storedRows); err != nil {
		return nil, nil, t.inFile(ctx, file, err)
	}
	marked, err = e.marks.vector(file, earlier)
	return marked, earlier, err
}

// nameEdit describes an edit in the words of other Delta writers.
func (tx *Tx) nameEdit(operation string) {
	switch name := tx.change.Operation; {
	case tx.base == nil:
		tx.nameWrite(Append)
	case operation == writeOperation:
		tx.nameWrite(OverwriteTouched)
	case slices.Contains([]string{manifest.OperationDelete, manifest.OperationUpdate, manifest.OperationMerge}, name) && name != operation:
		tx.change.Operation = manifest.OperationMerge
	default:
		tx.change.Operation = cmp.Or(operation, manifest.OperationMerge)
	}
}
