package load

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/table"
)

// errTableAppeared asks for another attempt, on the table that now exists.
var errTableAppeared = errors.New("the table was created meanwhile")

// attempts runs attempt again after a late row has changed the plan, after the table
// has appeared or got other columns, after another load has taken some of an incremental one's files,
// and after another writer has changed the rows that the load changes.
func (l *loader) attempts(ctx context.Context, attempt func() error) error {
	if err := l.parseAllKeys(); err != nil {
		return err
	}
	for appeared := false; ; {
		if err := l.findTableAndFiles(ctx); err != nil {
			return err
		}
		switch err := attempt(); {
		case errors.Is(err, dataset.ErrRevise):
			if learned, surveyErr := l.data.Revise(ctx); surveyErr != nil || !learned {
				return cmp.Or(surveyErr, err)
			}
		case errors.Is(err, errTableAppeared) && !appeared:
			appeared = true
		case l.lostRows(ctx, err), l.columnsChanged(ctx, err), l.Incremental && l.lostFiles(ctx, err):
		default:
			return err
		}
	}
}

// findTableAndFiles reads the log while it lists the files of an incremental load, since both grow with each night.
func (l *loader) findTableAndFiles(ctx context.Context) error {
	if !l.Incremental || l.Write.Txn.AppID != "" { // a load that its id skips needs no files
		return l.findTable(ctx)
	}
	var listing sync.WaitGroup
	var listErr error
	listing.Go(func() { listErr = l.listFiles(ctx) })
	err := l.findTable(ctx)
	listing.Wait()
	return cmp.Or(err, listErr)
}

// columnsChanged reports whether err is the conflict of an append with a change to the table's columns, as when
// loads side by side each give a column its type. Rows that can be read again are then fitted to the new ones.
func (l *loader) columnsChanged(ctx context.Context, err error) bool {
	if _, ok := errors.AsType[*table.ConflictError](err); !ok || l.Write.Mode != table.Append || l.changesRows() {
		return false
	}
	planned := l.snapshot
	return l.canStartAgain(ctx) && !l.snapshot.Schema().Equal(planned.Schema())
}

// canStartAgain looks the table up anew, and reports whether it is the same one and the rows can be read again.
func (l *loader) canStartAgain(ctx context.Context) bool {
	planned := l.snapshot
	return planned != nil && l.data != nil && l.data.CanReadAgain() && l.findTable(ctx) == nil && l.snapshot != nil &&
		l.snapshot.Created().Equal(planned.Created())
}

// lostFiles reports whether err is a conflict, after which other files are due.
func (l *loader) lostFiles(ctx context.Context, err error) bool {
	if _, ok := errors.AsType[*table.ConflictError](err); !ok || l.findTable(ctx) != nil || l.snapshot == nil {
		return false
	}
	changed, err := l.chooseFiles(ctx)
	return changed || errors.Is(err, ErrInputChanged)
}
