// Package exec runs plans over Arrow batches.
//
// Operators push borrowed batches to their consumers. Those that keep no state between
// batches are fused and run on all cores. The others hold rows within the budget of the
// context, and beyond it use the disk in one of two ways: sorts and windows through
// package extsort, and groupings and joins by partitioning their input on its keys.
package exec

import (
	"cmp"
	"context"
	"errors"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/sql/internal/plan"
)

// Run returns the rows of p, within the memory budget of ctx. Nothing is read before the first Next.
func Run(ctx context.Context, p *plan.Plan) (array.RecordReader, error) {
	ctx, _ = memory.Ensure(ctx, 0)
	c := &compiler{}
	rows := c.project(c.node(p.Root), refs(p.Result), p.Schema())
	if c.err != nil {
		return nil, c.err
	}
	return reader(ctx, p.Schema(), rows.each), nil
}

// compiler turns nodes into streams. It keeps the first error for the end.
type compiler struct{ err error }

// node returns a stream that has at least the Output of n.
func (c *compiler) node(n *plan.Node) stream {
	switch op := n.Op.(type) {
	case *plan.Scan:
		return newStream(op.Columns, scan(op))
	case *plan.Values:
		return newStream(op.Columns, values(op))
	case *plan.Filter:
		return c.filter(n, op)
	case *plan.Compute:
		return c.compute(n, op)
	case *plan.Expand:
		return c.expand(n, op)
	case *plan.Unnest:
		return c.unnest(n, op)
	case *plan.Join:
		return c.join(n, op)
	case *plan.Aggregate:
		return c.aggregate(n, op)
	case *plan.Window:
		return c.window(n, op)
	case *plan.Sort:
		return c.sort(n, op)
	case *plan.Limit:
		in := c.node(n.Inputs[0])
		return newStream(in.columns, limit(in.each, op))
	default:
		return c.union(n, op.(*plan.Union))
	}
}

func (c *compiler) compile(s *plan.Scalar, index map[*plan.Column]int) expr.Expr {
	compiled, err := s.Compile(index)
	c.err = cmp.Or(c.err, err)
	return compiled
}

func scan(op *plan.Scan) source {
	fields, schema := make([]types.Field, len(op.Columns)), schemaOf(op.Columns)
	for i, c := range op.Columns {
		fields[i] = types.Field{Name: c.Name, Type: c.Type}
	}
	return func(ctx context.Context, emit sink) error {
		rows, err := op.Table.Scan(ctx, fields, op.Where)
		if err != nil {
			return err
		}
		defer rows.Release()
		return drain(ctx, rows, func(rec arrow.Record) error {
			arrays := make([]arrow.Array, len(fields))
			for i, arr := range rec.Columns() {
				arrays[i] = column.Narrow(arr, schema.Field(i).Type)
				defer arrays[i].Release()
			}
			return emit.columns(schema, arrays, int(rec.NumRows()))
		})
	}
}

func values(op *plan.Values) source {
	const batchRows = 1024
	schema := schemaOf(op.Columns)
	return func(ctx context.Context, emit sink) (err error) {
		for from := 0; from < op.Len() && ctx.Err() == nil; from += batchRows {
			to, arrays := min(from+batchRows, op.Len()), make([]arrow.Array, len(op.Columns))
			for c := range arrays {
				if arrays[c], err = op.Column(c, from, to); err != nil {
					return err
				}
			}
			if err := emit.columns(schema, arrays, to-from); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	}
}

func limit(in source, op *plan.Limit) source {
	return func(ctx context.Context, emit sink) error {
		skip, wanted := op.Offset, op.Count
		if wanted == 0 {
			return nil
		}
		enough := errors.New("the limit is reached") // its own, so that nested limits tell theirs apart
		err := in(ctx, func(rec arrow.Record) error {
			from := min(skip, rec.NumRows())
			n := min(wanted, rec.NumRows()-from)
			skip, wanted = skip-from, wanted-n
			if err := emit.slice(rec, from, from+n); err != nil || wanted > 0 {
				return err
			}
			return enough
		})
		if errors.Is(err, enough) {
			return nil
		}
		return err
	}
}

func (c *compiler) union(n *plan.Node, op *plan.Union) stream {
	branches := make([]stream, len(n.Inputs))
	for i, input := range n.Inputs {
		branches[i] = c.project(c.node(input), op.Sources[i], schemaOf(op.Columns))
	}
	return newStream(op.Columns, func(ctx context.Context, emit sink) error {
		for _, branch := range branches {
			if err := branch.each(ctx, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

func schemaOf(columns []*plan.Column) *arrow.Schema { return schemaFor(refs(columns)) }

func schemaFor(values []*plan.Scalar) *arrow.Schema {
	fields := make([]arrow.Field, len(values))
	for i, value := range values {
		fields[i] = arrow.Field{Type: column.ArrowType(value.Type()), Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}

func refs(columns []*plan.Column) []*plan.Scalar {
	values := make([]*plan.Scalar, len(columns))
	for i, c := range columns {
		values[i] = plan.Ref(c)
	}
	return values
}

func indexOf(columns []*plan.Column) map[*plan.Column]int {
	index := make(map[*plan.Column]int, len(columns))
	for i, c := range columns {
		index[c] = i
	}
	return index
}

// sequence returns the numbers from from up to, but without, to.
func sequence(from, to int) []int32 {
	numbers := make([]int32, to-from)
	for i := range numbers {
		numbers[i] = int32(from + i)
	}
	return numbers
}

// pick returns the elements of list at the given places.
func pick[T any](list []T, places []int32) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = list[place]
	}
	return picked
}
