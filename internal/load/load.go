// Package load is skep load: it takes files of any format into a table, which it creates if need be, in one commit.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/source"
	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/internal/warehouse"
	"github.com/skeplake/skep/table"
)

// Reading settles what files leave open.
type Reading = dataset.Options

// Options says how to read and how to write. The zero value appends.
type Options struct {
	Reading
	// PartitionBy holds lists of "column" or "name=expression", separated by
	// commas. For an existing table it is optional, and must match.
	PartitionBy []string
	// Properties are set on the table, in the same commit.
	Properties map[string]string
	// Partition holds "key=value" for the keys that have one value in all rows. It partitions a new table.
	Partition []string
	// Incremental leaves out the files that the table has.
	Incremental bool
	Write       table.WriteOptions
	Allowances
	// Widen lets a column take a wider type, in the same commit, if a value needs it.
	Widen bool
	// Rejects, if not empty, is the file that gets the rows which MaxErrors lets the load set aside.
	Rejects string
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Progress, if not nil, is told how many of the input's bytes were read. It
	// starts again if a late row changes a column's type.
	Progress func(done, total int64)
}

// Run loads the files that paths name. Reading, writing and uploads share one budget of opts.Write.Memory.
func Run(ctx context.Context, w *warehouse.Warehouse, name warehouse.Name, paths []string, opts Options) (Result, error) {
	ctx, _ = memory.Ensure(ctx, opts.Write.Memory)
	if opts.Incremental && opts.Write.Mode == table.OverwriteTouched {
		return Result{}, errors.New("with --incremental, --overwrite would replace the rows of earlier files with those of the new ones; " +
			"say what all the files replace, with --overwrite --partition KEY=VALUE or --overwrite-all")
	}
	l := &loader{Options: opts, warehouse: w, name: name, paths: paths}
	defer l.close()
	var result table.Result
	err := l.attempts(ctx, func() (err error) {
		result, err = l.attempt(ctx)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	return l.resultOf(result), nil
}

// Stage writes the files' rows for a later commit. An absent table is first
// created, empty, so that every process that stages for it agrees on its columns.
func Stage(ctx context.Context, w *warehouse.Warehouse, name warehouse.Name, paths []string, opts Options) (*table.Fragment, Result, error) {
	ctx, _ = memory.Ensure(ctx, opts.Write.Memory)
	l := &loader{Options: opts, warehouse: w, name: name, paths: paths}
	defer l.close()
	var fragment *table.Fragment
	err := l.attempts(ctx, func() error {
		if _, err := l.chooseFiles(ctx); err != nil {
			return err
		}
		if l.snapshot == nil {
			if _, err := l.create(ctx, false); err != nil {
				return err
			}
			return errTableAppeared
		}
		if err := l.checkPropertiesAreSet(ctx); err != nil {
			return err
		}
		if err := l.planForTable(ctx, false); err != nil {
			return err
		}
		return l.feed(ctx, func(rows array.RecordReader) (err error) {
			if fragment, err = l.table.Stage(ctx, rows, l.Write); err == nil {
				_, fragment.OpenEnded = l.data.OpenEnded()
				fragment.Inputs = l.records()
			}
			return err
		})
	})
	if err != nil {
		return nil, Result{}, err
	}
	return fragment, l.resultOf(table.Result{Rows: fragment.Rows}), nil
}

type loader struct {
	Options
	warehouse *warehouse.Warehouse
	name      warehouse.Name
	paths     []string

	keys     []key
	fixed    []fixedKey
	named    []*file // all that the paths name
	chosen   []*file // those to read
	notes    []string
	data     *dataset.Dataset
	plan     *dataset.Plan
	table    *warehouse.Table
	snapshot *table.Snapshot // nil if the table is absent
	races    int             // that the load has lost over its rows
}

func (l *loader) close() {
	if l.plan != nil {
		l.plan.Close()
	}
	if l.data != nil {
		l.data.Close()
	}
}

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
		if err := l.findTable(ctx); err != nil {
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

// attempt loads into the table as it was last found.
func (l *loader) attempt(ctx context.Context) (table.Result, error) {
	unchanged := table.Result{Version: -1}
	if l.snapshot != nil {
		unchanged.Version = l.snapshot.Version()
	}
	if l.snapshot != nil && l.Write.Txn.AppID != "" {
		var err error
		if unchanged.Skipped, err = l.snapshot.Skips(ctx, l.Write.Txn); err != nil {
			return unchanged, err
		} else if unchanged.Skipped {
			return unchanged, l.drainStdin(ctx)
		}
	}
	switch _, err := l.chooseFiles(ctx); {
	case err != nil || len(l.chosen) == 0:
		return unchanged, err
	case l.snapshot == nil:
		return l.create(ctx, true)
	}
	return l.write(ctx)
}

func (l *loader) findTable(ctx context.Context) (err error) {
	l.snapshot = nil
	if l.table, err = l.warehouse.Table(ctx, l.name); err == nil {
		l.snapshot, err = l.table.AsOpened(ctx)
	}
	if errors.Is(err, table.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return l.fixKeys(l.snapshot.PartitionBy())
}

func (l *loader) openData(ctx context.Context) (err error) {
	if l.data != nil {
		return nil
	}
	if err := l.checkRejectsFile(); err != nil {
		return err
	}
	// One who creates the table may lose a race, and then reads again for the winner's columns.
	use := dataset.Use{Once: l.snapshot != nil && !l.Widen && !l.changesRows()}
	if l.snapshot != nil {
		use.Columns = column.Names(l.snapshot.Schema())
	}
	l.data, err = dataset.Open(ctx, l.inputs(), l.Reading, use)
	return err
}

// create makes the table, with the rows or empty.
func (l *loader) create(ctx context.Context, withRows bool) (table.Result, error) {
	definition, err := l.defineTable(ctx, !withRows)
	if err != nil {
		return table.Result{}, err
	}
	definition.Properties = l.Properties
	creation, err := l.warehouse.BeginCreate(ctx, l.name, definition, "")
	if err != nil {
		return table.Result{}, lostRace(err)
	}
	defer creation.Abort()
	if withRows {
		if err := l.fill(ctx, creation.Tx); err != nil {
			return table.Result{}, err
		}
	}
	result, err := creation.Commit(ctx)
	return result, lostRace(err)
}

func lostRace(err error) error {
	if errors.Is(err, table.ErrExists) {
		return fmt.Errorf("%w: %w", errTableAppeared, err)
	}
	return err
}

// write adds the rows to the table that exists.
func (l *loader) write(ctx context.Context) (table.Result, error) {
	if err := l.planForTable(ctx, true); err != nil {
		return table.Result{}, err
	}
	tx, err := l.snapshot.Begin(ctx)
	if err != nil {
		return table.Result{}, err
	}
	defer tx.Abort()
	if err := l.changeTypes(ctx, tx); err != nil {
		return table.Result{}, err
	}
	if err := tx.SetProperties(l.Properties); err != nil {
		return table.Result{}, err
	}
	if err := l.fill(ctx, tx); err != nil {
		return table.Result{}, err
	}
	return tx.Commit(ctx)
}

// fill writes the rows, holds them against what the load allows, and records where they came from.
func (l *loader) fill(ctx context.Context, tx *table.Tx) error {
	var written int64
	opts, err := l.writeOptions()
	if err != nil {
		return err
	}
	opts.Progress = func(progress table.Progress) {
		if written = progress.Rows; l.Write.Progress != nil {
			l.Write.Progress(progress)
		}
	}
	if err := l.feed(ctx, func(rows array.RecordReader) error { return tx.Write(ctx, rows, opts) }); err != nil {
		return err
	}
	replaces := l.replaces() && l.snapshot != nil // a new table has nothing to replace
	if err := l.checkEmpty(written, replaces, opts.Txn); err != nil {
		return err
	}
	if pipe, openEnded := l.data.OpenEnded(); openEnded && !l.mayShrink(written) && replaces {
		if err := tx.RefuseShrink(ctx); err != nil {
			return explainShrink(err, cells.Printable(pipe)+" is")
		}
	}
	if written == 0 && !l.AllowEmpty {
		l.notes = append(l.notes, ErrEmpty.Error())
		return nil
	}
	if l.upserts() && !l.Incremental { // a record of its files alone is not worth a commit
		if changes, err := tx.Changes(); err != nil || len(changes) == 0 {
			return err
		}
	}
	return tx.RecordInputs(l.records()...)
}

// drainStdin spares the program that writes to it a broken pipe.
func (l *loader) drainStdin(ctx context.Context) error {
	if l.data != nil || l.Stdin == nil || !slices.Contains(l.paths, "-") {
		return nil
	}
	_, err := source.Copy(ctx, io.Discard, l.Stdin)
	return err
}

// feed gives the rows to write, and says where a value that the table refuses came from.
func (l *loader) feed(ctx context.Context, write func(array.RecordReader) error) error {
	rows := l.plan.Read(ctx, l.Progress)
	if l.plan.Schema().NumFields() == 0 { // empty files lack even the partition keys
		rows.Release()
		rows = column.NewReader(l.snapshot.Schema(), func() (arrow.Record, error) { return nil, io.EOF }, nil)
	}
	err := write(rows)
	rows.Release()
	if refusal, ok := errors.AsType[*table.ValueError](err); ok {
		if place, ok := l.plan.Locate(ctx, refusal.Row); ok {
			place.Column = refusal.Column
			return &cells.Error{Place: place, Err: refusal.Err}
		}
	}
	if repeat, ok := errors.AsType[*table.RepeatedKeyError](err); ok {
		return l.explainRepeat(ctx, repeat)
	}
	return l.saveRejects(err)
}
