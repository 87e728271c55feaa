package table

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/manifest"
)

// Delete removes the rows of which a predicate is true, in one commit. See [Tx.Delete].
func (t *Table) Delete(ctx context.Context, where Predicate) (Result, error) {
	return t.update(ctx, func(tx *Tx) error { return tx.Delete(ctx, where) })
}

// Delete removes the rows of which a predicate is true; the zero value is true of all. It rewrites only the
// files that lose some of their rows. One whose partition or statistics show that it loses all is not read.
// After an error, Commit fails.
func (tx *Tx) Delete(ctx context.Context, where Predicate) error {
	ctx, _ = memory.Ensure(ctx, 0)
	return tx.editRows(ctx, manifest.OperationDelete, nil, WriteOptions{}, func(e *RowEdit) error {
		return tx.deleteWhere(ctx, e, where)
	})
}

// deleteWhere tells an edit to delete the rows of which a caller's predicate is true.
func (tx *Tx) deleteWhere(ctx context.Context, e *RowEdit, where Predicate) error {
	l := e.view.layout
	files, _, err := l.selectFiles(e.marks.partitions, where)
	if err != nil {
		return err
	}
	spared, err := l.bind(predicate.NotTrue(where))
	if err != nil {
		return err
	}
	matcher := manifest.NewMatcher(spared, l.stored, l.properties)
	for _, file := range files {
		e.marks.of(file).whole = !matcher.MayMatch(file)
	}
	return tx.eachBatch(ctx, ScanOptions{
		Columns: []string{FileColumn, PositionColumn}, Where: where,
		Files: func(file File) bool { return !e.marks.byPath[file.Path].whole },
	}, e.Delete)
}

// eachBatch lends f the batches of a [Tx.Scan].
func (tx *Tx) eachBatch(ctx context.Context, opts ScanOptions, f func(arrow.Record) error) error {
	rows, err := tx.Scan(ctx, opts)
	if err != nil {
		return err
	}
	return column.EachBatch(rows, f)
}
