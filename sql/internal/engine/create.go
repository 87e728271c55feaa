package engine

import (
	"context"
	"errors"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/internal/warehouse"
	"github.com/skeplake/skep/sql/internal/ddl"
	"github.com/skeplake/skep/sql/internal/plan"
	"github.com/skeplake/skep/table"
)

func (r *run) createTable(stmt *syntax.CreateTable) (err error) {
	home := r.warehouse
	if stmt.Temporary {
		if home, err = r.temporaryHome(r.name(stmt.Table).Database); err != nil {
			return withCode(stmt.Table.Pos, err)
		}
	}
	if stmt.IfNotExists || stmt.OrReplace {
		switch _, err := home.Table(r.ctx, r.name(stmt.Table)); {
		case err == nil && stmt.OrReplace:
			return r.replaceTable(home, stmt)
		case err == nil:
			return nil
		case stmt.OrReplace && !isMissing(err):
			return at(stmt.Table.Pos, err)
		}
	}
	def, p, err := r.planCreate(stmt)
	if err == nil {
		err = r.create(home, stmt, def, p)
	}
	if stmt.IfNotExists && errors.Is(err, table.ErrExists) {
		return nil
	}
	return err
}

// planCreate returns the new table's definition and, for AS SELECT, the plan of its rows.
func (r *run) planCreate(stmt *syntax.CreateTable) (def table.Definition, p *plan.Plan, err error) {
	switch {
	case stmt.Query != nil:
		if p, err = r.plan(stmt.Query, nil); err == nil {
			def, err = ddl.FromQuery(stmt, p.Schema())
		}
	case stmt.Like != nil:
		def, err = r.like(*stmt.Like)
	default:
		def, err = ddl.Listed(stmt)
	}
	if err == nil {
		def, err = ddl.Complete(def, stmt)
	}
	return def, p, err
}

// like returns the definition that LIKE copies. A view gives the columns that its query has now.
func (r *run) like(name syntax.TableName) (table.Definition, error) {
	source, err := r.open(name)
	if err == nil {
		return ddl.Like(source.snapshot.Definition()), nil
	}
	if !errors.Is(err, warehouse.ErrIsView) {
		return table.Definition{}, err
	}
	all, opts := selectAll(&syntax.TableRef{TableName: name}, nil), r.planOptions()
	opts.Strict = false // no row is read
	p, err := plan.Build(r.ctx, all, opts)
	if err != nil {
		return table.Definition{}, err
	}
	return ddl.FromQuery(&syntax.CreateTable{Query: all}, p.Schema())
}

func (r *run) create(home *warehouse.Warehouse, stmt *syntax.CreateTable, def table.Definition, p *plan.Plan) error {
	name, pos := r.name(stmt.Table), stmt.Table.Pos
	if p == nil {
		result, err := home.Declare(r.ctx, name, def, stmt.Location)
		r.notes = append(r.notes, result.Notes...)
		return withCode(pos, err)
	}
	creation, err := home.BeginCreate(r.ctx, name, def, stmt.Location)
	if err != nil {
		return withCode(pos, err)
	}
	defer creation.Abort()
	if err := r.writeFirstRows(creation, p, pos); err != nil {
		return err
	}
	result, err := creation.Commit(r.ctx)
	return at(pos, r.report(display(name), result, err))
}

// rowWriter is a transaction, or a table in the making.
type rowWriter interface {
	Write(context.Context, array.RecordReader, table.WriteOptions) error
	Changes() ([]table.Change, error)
}

// writeFirstRows writes the rows of AS SELECT.
func (r *run) writeFirstRows(to rowWriter, p *plan.Plan, pos syntax.Pos) error {
	rows, err := r.start(p)
	if err != nil {
		return err
	}
	defer rows.Release()
	if err := to.Write(r.ctx, conform.Lasting(rows), r.writeOptions()); err != nil {
		return r.writeError(pos, err)
	}
	if files := r.files[r.copied]; files != nil {
		files.sampled = false // every row has fitted
	}
	return at(pos, r.checkKeys(to))
}

func (r *run) dropTable(stmt *syntax.DropTable) error {
	name := r.name(stmt.Table)
	return r.dropped(stmt.Table.Pos, stmt.IfExists, r.home(name).DropTable(r.ctx, name))
}
