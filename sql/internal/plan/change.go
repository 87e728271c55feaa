package plan

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// RowIDColumn is the first column of a change's target, a BIGINT that tells its rows apart.
const RowIDColumn = "(row)"

// Target is the table that a statement changes.
type Target struct {
	// Table has a RowIDColumn.
	Table
	// Derived has the names of the keys that the table computes.
	Derived map[string]bool
	// CanSet, if not nil, reports whether some columns can be updated without the others.
	CanSet func(columns ...string) bool
}

// Change is a DELETE, UPDATE or MERGE that is ready to run. Find reads only what it takes to tell which
// rows change. The plan of each step then makes the new rows of those that Find has given it.
type Change struct {
	// Find gives the RowIDColumn, which is NULL in a row of the source alone. In a MERGE there follow the
	// index of the row's step, and the columns that the steps carry. A pair of rows that no step accepts
	// has the number of steps for an index, and any other such row NULL.
	// It is nil in a partial UPDATE, whose step reads few columns, and so finds its rows itself.
	Find  *Plan
	Steps []*Step
	// Source is nil but for a MERGE.
	Source *Source

	target *Scan
}

// The places of Find's first columns.
const (
	FoundRowID = iota
	FoundStep
)

// Step is one clause.
type Step struct {
	*syntax.ChangeClause
	// Plan gives the columns that the table does not derive. It is nil for a delete. In an update the
	// RowIDColumn comes first, and last come the stored values of the columns whose indexes are in Assigned.
	Plan     *Plan
	Assigned []int
	// IsPartial says that Plan gives only the assigned columns.
	IsPartial bool
	// Rows feeds Plan the target's columns that Stored names, and then those of Find's that Carried lists.
	Rows    *Feed
	Stored  []string
	Carried []int
}

// Feed is a [Table] that stands for the rows of an earlier plan. Whoever runs the plans sets Open.
type Feed struct {
	Open func(context.Context) (array.RecordReader, error)

	name string
}

// BuildChange plans a statement. A fault in it is a [*syntax.Error].
func BuildChange(ctx context.Context, stmt *syntax.Change, target Target, opts Options) (*Change, error) {
	b := &changeBuilder{builder: &builder{ctx: ctx, opts: opts, binder: binder{opts.Expr}}, stmt: stmt, table: target}
	var err error
	if b.env, err = b.env.with(stmt.With); err != nil {
		return nil, err
	}
	b.target = b.scan(target.Table, stmt.Target)
	b.change = &Change{target: b.target.node.Op.(*Scan)}
	if stmt.Source != nil {
		return b.change, b.merge()
	}
	c := b.clause("", b.target.node, b.target.fields)
	if err := c.filter("WHERE", stmt.Clauses[0].Condition); err != nil {
		return nil, err
	}
	if written := stmt.Clauses[0]; b.isPartial(written) {
		return b.change, b.planStep(b.addStep(written), c.node, b.target.fields, nil)
	}
	if err := b.steps(); err != nil {
		return nil, err
	}
	b.change.Find, err = b.finish(b.push(c.node, nil), b.target.fields[:1])
	return b.change, err
}

// changeBuilder plans one [Change].
type changeBuilder struct {
	*builder
	stmt   *syntax.Change
	table  Target
	env    environment
	change *Change

	target, source relation // as Find reads them
	carried        []field  // of source
}

func (b *changeBuilder) clause(name string, node *Node, fields []field) *clause {
	return &clause{builder: b.builder, name: name, env: b.env, node: node, scope: newScope(fields, nil), known: newKnownValues()}
}

// visible returns those of the target's and the source's fields that a clause has values for.
func visible(match syntax.Match, target, source []field) []field {
	switch match {
	case syntax.NotMatched:
		return source
	case syntax.NotMatchedBySource:
		return target
	}
	return slices.Concat(target, source)
}

// Reads lists the scans of all the plans.
func (c *Change) Reads() (reads []Read) {
	if c.Find != nil {
		reads = c.Find.Reads()
	}
	if c.Source != nil {
		reads = append(reads, c.Source.Plan.Reads()...)
	}
	for _, step := range c.Steps {
		if step.Plan != nil {
			reads = append(reads, step.Plan.Reads()...)
		}
	}
	return reads
}

// WholePartitions returns the partitions of a change that is for all their rows, and for no others.
func (c *Change) WholePartitions() (_ predicate.Predicate, ok bool) {
	return c.target.Where, c.Find != nil && c.Find.Root.Op == c.target
}

// fed returns a relation that reads a new feed, with columns like those of some fields.
func fed(name string, like []field) (relation, *Feed) {
	feed := &Feed{name: name}
	op := &Scan{Table: feed}
	fields := each(like, func(f field) field {
		f.column = &Column{Name: f.name, Type: f.column.Type}
		op.Columns = append(op.Columns, f.column)
		return f
	})
	return relation{node: &Node{Op: op}, fields: fields}, feed
}

// stillRead returns the indexes of those of a feed's fields that its scan reads once the plan is finished.
func stillRead(op *Scan, fields []field) (indexes []int) {
	read := setOf(op.Columns)
	for i, f := range fields {
		if read[f.column] {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Name says what the rows are.
func (f *Feed) Name() string { return f.name }

// Schema is not needed, since the plan knows the columns.
func (*Feed) Schema() *arrow.Schema { return nil }

// PartitionSpec is empty.
func (*Feed) PartitionSpec() partition.Spec { return nil }

// Keys is empty.
func (*Feed) Keys() []partition.Key { return nil }

// Extent is empty.
func (*Feed) Extent(predicate.Predicate) Extent { return Extent{} }

// Scan calls Open.
func (f *Feed) Scan(ctx context.Context, _ []types.Field, _ predicate.Predicate) (array.RecordReader, error) {
	return f.Open(ctx)
}
