package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/data/spill"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/sql/internal/ddl"
	"github.com/skeplake/skep/sql/internal/exec"
	"github.com/skeplake/skep/sql/internal/plan"
	"github.com/skeplake/skep/table"
)

// rowChange is a DELETE, UPDATE or MERGE, checked and planned.
type rowChange struct {
	*plan.Change
	stmt   *syntax.Change
	target *numberedTable
}

func (r *run) planChange(stmt *syntax.Change) (*rowChange, error) {
	t, err := r.open(stmt.Target.TableName)
	if err != nil {
		return nil, err
	}
	r.noteStrays(t)
	c := &rowChange{stmt: stmt, target: newNumberedTable(t)}
	target := plan.Target{Table: c.target, Derived: map[string]bool{}, CanSet: t.snapshot.CanSet}
	for key := range ddl.Derivations(t.snapshot.Definition()) {
		target.Derived[key] = true
	}
	c.Change, err = plan.BuildChange(r.ctx, stmt, target, r.planOptions())
	return c, err
}

func (r *run) changeRows(stmt *syntax.Change) error {
	c, err := r.planChange(stmt)
	if err == nil && c.target.adopted() { // the plan must number the files that the log will have
		if err = at(stmt.Target.Pos, r.giveLog(c.target.openTable)); err == nil {
			c, err = r.planChange(stmt)
		}
	}
	if err != nil {
		return err
	}
	tx, err := r.begin(c.target.openTable, stmt.Target.Pos)
	if err != nil {
		return err
	}
	defer tx.Abort()
	if partitions, whole := c.WholePartitions(); whole && stmt.Verb == syntax.DeleteRows {
		err = tx.Delete(r.ctx, partitions)
	} else {
		opts := r.writeOptions()
		opts.Cast = r.castPolicy()
		opts.MaxPartitions += len(c.target.all()) // the settings guard against many new ones
		err = tx.EditRows(r.ctx, string(stmt.Verb), opts, func(edit *table.RowEdit) error { return c.gather(r.ctx, edit) })
	}
	if value, ok := errors.AsType[*table.ValueError](err); ok { // its row is one of some batch
		err = fmt.Errorf("column %s: %w", value.Column, value.Err)
	}
	if err != nil {
		return r.writeError(stmt.Target.Pos, err)
	}
	if err := r.checkKeys(tx); err != nil {
		return at(stmt.Target.Pos, err)
	}
	markReads([]*transaction{tx}, c.Reads())
	return r.commit(tx)
}

// gather tells an edit of every row that changes.
func (c *rowChange) gather(ctx context.Context, edit *table.RowEdit) error {
	if c.Find == nil {
		return c.update(ctx, c.Steps[0], edit)
	}
	found := newFoundRows(ctx, c, edit)
	defer found.close()
	if err := c.find(ctx, found); err != nil {
		return err
	}
	if err := found.checkMatchedOnce(ctx); err != nil {
		return err
	}
	for i, step := range c.Steps {
		if step.Plan == nil || !found.has(i) {
			continue
		}
		step.Rows.Open = func(ctx context.Context) (array.RecordReader, error) { return found.open(ctx, i) }
		var err error
		if step.Verb == syntax.InsertRows {
			err = eachBatch(ctx, step.Plan, edit.Insert)
		} else {
			err = c.update(ctx, step, edit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// find reads the source once. If its keys can rule out files of the target, it is kept until they are all known.
func (c *rowChange) find(ctx context.Context, found *foundRows) error {
	switch source := c.Source; {
	case source == nil:
	case len(source.Keys) == 0:
		source.Rows.Open = func(ctx context.Context) (array.RecordReader, error) { return exec.Run(ctx, source.Plan) }
	default:
		batches := spill.NewBuffer(ctx, source.Plan.Schema())
		defer batches.Close()
		matching, err := keepSource(ctx, source, batches)
		if err != nil {
			return err
		}
		c.Narrow(matching)
		source.Rows.Open = func(context.Context) (array.RecordReader, error) { return batches.Drain(), nil }
	}
	return eachBatch(ctx, c.Find, found.add)
}

// keepSource reads a source into a buffer. It returns a predicate that is true of every row of the target that has a match.
func keepSource(ctx context.Context, source *plan.Source, batches *spill.Buffer) (predicate.Predicate, error) {
	covers := map[int]*predicate.Cover{}
	for i, key := range source.Keys {
		covers[i] = predicate.NewCover(types.Field{Name: key.Test.Column, Type: key.Test.Type})
	}
	err := eachBatch(ctx, source.Plan, func(rec arrow.Record) error {
		for i, cover := range covers {
			// Whether a failure counts is for the join to say, since another condition may drop the row first.
			if values, err := source.Keys[i].Value.Eval(rec); err != nil || cover.Add(values) != nil {
				delete(covers, i)
			}
		}
		return batches.Append(rec)
	})
	var matching []predicate.Predicate
	for i, cover := range covers {
		matching = append(matching, cover.Predicate().Map(func(test predicate.Predicate) predicate.Predicate {
			if test.Op == predicate.IsNull && !source.Keys[i].NullsMatch {
				return predicate.Or()
			}
			test.Fields = source.Keys[i].Test.Fields
			return test
		}))
	}
	return predicate.And(matching...), err
}

// eachBatch runs a plan, and lends f its batches.
func eachBatch(ctx context.Context, p *plan.Plan, f func(arrow.Record) error) error {
	rows, err := exec.Run(ctx, p)
	if err != nil {
		return err
	}
	return column.EachBatch(rows, f)
}

var changeHeads = map[syntax.Verb]string{
	syntax.DeleteRows: "Delete from ", syntax.UpdateRows: "Update ", syntax.MergeRows: "Merge into ",
}

func (r *run) explainChange(stmt *syntax.Change) ([]string, error) {
	c, err := r.planChange(stmt)
	if err != nil {
		return nil, err
	}
	lines := []string{changeHeads[stmt.Verb] + c.target.Name()}
	section := func(title string, p *plan.Plan) {
		if lines = append(lines, "  "+title); p != nil {
			lines = append(lines, indented(indented(p.Explain()))...)
		}
	}
	if _, whole := c.WholePartitions(); whole && stmt.Verb == syntax.DeleteRows {
		section("Remove whole files, unread", c.Find)
		return lines, nil
	}
	title := "Find the rows"
	if c.Source != nil {
		section("Read the source, once", c.Source.Plan)
		var names []string
		for _, key := range c.Source.Keys {
			names = append(names, strings.Join(append([]string{key.Test.Column}, key.Test.Fields...), "."))
		}
		if names != nil {
			title += ", in the files that may have the source's " + strings.Join(names, ", ")
		}
	}
	if c.Find != nil {
		section(title, c.Find)
	}
	for _, step := range c.Steps {
		if title = string(step.Verb); c.Source != nil {
			title = "WHEN " + string(step.Match) + " THEN " + title
			if step.Condition != nil {
				title += ", if " + syntax.Format(step.Condition)
			}
		}
		section(title, step.Plan)
	}
	section("Rewrite the files that hold a changed row", nil)
	return lines, nil
}
