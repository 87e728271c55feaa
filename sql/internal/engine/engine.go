// Package engine carries out parsed statements against a warehouse.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skeplake/skep/internal/format/parquet/encode"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/warehouse"
	"github.com/skeplake/skep/sql/internal/dfs"
	"github.com/skeplake/skep/sql/internal/keys"
	"github.com/skeplake/skep/sql/internal/settings"
	"github.com/skeplake/skep/table"
)

// Options start an Engine. Only Settings is needed.
type Options struct {
	Database string
	Settings *settings.Store
	DryRun   bool
	Progress func(table.Progress)
	Logger   *slog.Logger
}

// Engine is the state that outlives a statement. It is safe for concurrent use.
type Engine struct {
	opts      Options
	warehouse *warehouse.Warehouse
	temporary temporaries
	added     additions
	current   atomic.Pointer[string] // the database
}

// Outcome is what a statement returned and committed.
type Outcome struct {
	Rows   array.RecordReader
	Kind   Kind
	Writes []Write
	Notes  []string
}

// Write is one commit.
type Write struct {
	Table string
	table.Result
}

// Kind says what rows are.
type Kind int

// The kinds, which package sql documents.
const (
	Table Kind = iota
	Text
	PartitionSizes
)

// Open opens a warehouse, and checks that it has the first database.
func Open(ctx context.Context, location string, opts Options) (*Engine, error) {
	w, err := warehouse.Open(ctx, location, warehouse.Options{DryRun: opts.DryRun})
	if err != nil {
		return nil, err
	}
	e := &Engine{opts: opts, warehouse: w}
	database := strings.ToLower(cmp.Or(opts.Database, warehouse.DefaultDatabase))
	e.current.Store(&database)
	if database != warehouse.DefaultDatabase {
		if _, err := w.Database(ctx, database); err != nil {
			return nil, errors.Join(withCode(syntax.Pos{}, err), w.Close())
		}
	}
	return e, nil
}

// Close closes the warehouse and deletes the temporary tables.
func (e *Engine) Close() error { return errors.Join(e.temporary.close(), e.warehouse.Close()) }

// Database returns the current database.
func (e *Engine) Database() string { return *e.current.Load() }

// run is one statement under way, with the settings and the snapshots that it sees throughout.
type run struct {
	*Engine
	ctx      context.Context
	settings settings.Values
	expr     expr.Options
	tables   map[warehouse.Name]*openTable
	views    map[warehouse.Name]*warehouse.View
	files    map[*syntax.TableRef]*fileTable
	copied   *syntax.TableRef // the files that createFromFiles reads
	shared   map[*syntax.TableRef]*sharedSource
	writes   []Write
	notes    []string
	logged   []string // the tables that the statement has given a log
	unset    keys.Unset
}

// Execute runs a statement. A fault that is at some place in it is a [*syntax.Error].
func (e *Engine) Execute(ctx context.Context, stmt syntax.Statement, args []any, unset keys.Unset) (Outcome, error) {
	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	r := &run{Engine: e, unset: unset, settings: e.opts.Settings.Values(), tables: map[warehouse.Name]*openTable{}}
	r.ctx, _ = memory.Ensure(ctx, r.settings.Memory) // one budget for the statement's scans, operators and writes
	defer r.closeShared()
	r.expr = expr.Options{Lenient: r.settings.Lenient, Now: time.Now(), Database: e.Database()}
	for i, arg := range args {
		param, err := expr.Value(arg)
		if err != nil {
			return Outcome{}, fmt.Errorf("parameter %d: %w", i+1, err)
		}
		r.expr.Params = append(r.expr.Params, param)
	}
	outcome, err := r.ask(stmt)
	outcome.Rows = r.finishFiles(outcome.Rows)
	outcome.Writes, outcome.Notes = r.writes, r.notes
	return outcome, r.withNewLogs(err)
}

// ask runs the statements that return rows, and hands the others on.
func (r *run) ask(stmt syntax.Statement) (Outcome, error) {
	switch stmt := stmt.(type) {
	case *syntax.Query:
		return r.query(stmt)
	case *syntax.Explain:
		return r.explain(stmt)
	case *syntax.Set:
		return r.set(stmt)
	case *syntax.ShowDatabases:
		return r.showDatabases(stmt)
	case *syntax.ShowTables:
		return r.showTables(stmt)
	case *syntax.ShowFunctions:
		return r.showFunctions(stmt)
	case *syntax.ShowColumns:
		return r.showColumns(stmt)
	case *syntax.ShowPartitions:
		return r.showPartitions(stmt)
	case *syntax.ShowCreateTable:
		return r.showCreateTable(stmt)
	case *syntax.ShowProperties:
		return r.showProperties(stmt)
	case *syntax.Describe:
		return r.describe(stmt)
	case *syntax.DescribeDatabase:
		return r.describeDatabase(stmt)
	case *syntax.DescribeFunction:
		return r.describeFunction(stmt)
	case *syntax.History:
		return r.history(stmt)
	case *syntax.Vacuum:
		return r.vacuum(stmt)
	case *syntax.Resources:
		return r.resources(stmt)
	case *syntax.ListFiles:
		return r.listFiles(stmt)
	}
	return Outcome{}, r.change(stmt)
}

func (r *run) change(stmt syntax.Statement) error {
	switch stmt := stmt.(type) {
	case *syntax.Insert:
		return r.insert(stmt)
	case *syntax.Change:
		return r.changeRows(stmt)
	case *syntax.MakeFolders:
		return at(stmt.Pos, dfs.MakeFolders(r.ctx, r.warehouse, stmt))
	case *syntax.PutFiles:
		return at(stmt.Pos, dfs.Put(r.ctx, r.warehouse, stmt))
	case *syntax.Load:
		return r.load(stmt)
	case *syntax.Reset:
		return r.opts.Settings.Reset(stmt.Keys)
	case *syntax.Use:
		return r.use(stmt)
	case *syntax.CreateDatabase:
		return r.createDatabase(stmt)
	case *syntax.AlterDatabase:
		return r.alterDatabase(stmt)
	case *syntax.DropDatabase:
		return r.dropDatabase(stmt)
	case *syntax.CreateFunction:
		return r.createFunction(stmt)
	case *syntax.DropFunction:
		return r.dropFunction(stmt)
	case *syntax.CreateView:
		return r.createView(stmt)
	case *syntax.RenameView:
		return r.renameView(stmt)
	case *syntax.SetViewProperties:
		return r.alterViewProperties(stmt)
	case *syntax.DropView:
		return r.dropView(stmt)
	case *syntax.CreateTable:
		if ref := copiedFiles(stmt.Query); ref != nil {
			return r.createFromFiles(stmt, ref)
		}
		return r.createTable(stmt)
	case *syntax.DropTable:
		return r.dropTable(stmt)
	case *syntax.RenameTable:
		return r.renameTable(stmt)
	case *syntax.AddConstraint:
		return r.addConstraint(stmt)
	case *syntax.DropConstraint:
		return r.dropConstraint(stmt)
	case *syntax.AddColumns:
		return r.addColumns(stmt)
	case *syntax.RenameColumn:
		return r.renameColumn(stmt)
	case *syntax.DropColumns:
		return r.dropColumns(stmt)
	case *syntax.AlterColumnType:
		return r.alterColumnType(stmt)
	case *syntax.ChangeColumn:
		return r.changeColumn(stmt)
	case *syntax.ReplaceColumns:
		return r.replaceColumns(stmt)
	case *syntax.PartitionColumns:
		return r.checkPartitionColumns(stmt)
	case *syntax.SetLayout:
		return r.setLayout(stmt)
	case *syntax.SetProperties:
		return r.setProperties(stmt)
	case *syntax.UnsetProperties:
		return r.unsetProperties(stmt)
	case *syntax.AddPartitions:
		return r.addPartitions(stmt)
	case *syntax.DropPartitions:
		return r.dropPartitions(stmt)
	case *syntax.RenamePartition:
		return r.renamePartition(stmt)
	case *syntax.ExchangePartitions:
		return r.exchangePartitions(stmt)
	case *syntax.Truncate:
		return r.truncate(stmt)
	case *syntax.Refresh:
		return r.refresh(stmt)
	case *syntax.Restore:
		return r.restore(stmt)
	case *syntax.Optimize:
		return r.optimize(stmt)
	case *syntax.Convert:
		return r.convert(stmt)
	case *syntax.Generate:
		return r.generate(stmt)
	}
	return errors.New("SOURCE, EXIT and QUIT belong in a script")
}

func (r *run) set(stmt *syntax.Set) (Outcome, error) {
	store := r.opts.Settings
	switch {
	case stmt.Key == "":
		return text(store.All())
	case stmt.Value != nil:
		err := store.Set(stmt.Key, *stmt.Value)
		if store.Values().ParquetVersion == "v2" && r.settings.ParquetVersion != "v2" {
			r.notes = append(r.notes, encode.V2Warning)
		}
		return Outcome{}, at(stmt.KeyPos, err)
	}
	if value, ok := store.Get(stmt.Key); ok {
		return text([]string{stmt.Key + "=" + value})
	}
	if err := settings.CheckName(stmt.Key); err != nil {
		return Outcome{}, at(stmt.KeyPos, err)
	}
	return text([]string{stmt.Key + " is undefined"})
}
