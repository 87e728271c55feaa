package exec

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/sql/internal/plan"
)

func (c *compiler) compileAll(values []*plan.Scalar, index map[*plan.Column]int) []expr.Expr {
	compiled := make([]expr.Expr, len(values))
	for i, value := range values {
		compiled[i] = c.compile(value, index)
	}
	return compiled
}

// project computes values for each row. A plain column is passed on, not copied.
func (c *compiler) project(in stream, values []*plan.Scalar, schema *arrow.Schema) stream {
	exprs := c.compileAll(values, indexOf(in.columns))
	busy := slices.ContainsFunc(values, func(s *plan.Scalar) bool { return s.Column == nil })
	return in.then(nil, busy, computing(schema, func(p piece) ([]arrow.Array, error) { return p.evaluate(exprs) }))
}

func (c *compiler) compute(n *plan.Node, op *plan.Compute) stream {
	values, index := refs(n.Output), indexOf(n.Output)
	for _, a := range op.Assignments {
		values[index[a.Column]] = a.Value
	}
	out := c.project(c.node(n.Inputs[0]), values, schemaOf(n.Output))
	out.columns = n.Output
	return out
}

func (c *compiler) expand(n *plan.Node, op *plan.Expand) stream {
	in, index := c.node(n.Inputs[0]), indexOf(n.Output)
	copies := make([]stream, len(op.Sources))
	for set, sources := range op.Sources {
		values := refs(n.Output)
		for i, made := range op.Columns {
			values[index[made]] = sources[i]
		}
		copies[set] = c.project(stream{columns: in.columns}, values, schemaOf(n.Output))
	}
	return in.then(n.Output, true, func(ctx context.Context, rec arrow.Record, emit sink) error {
		for _, set := range copies {
			if err := set.apply(ctx, rec, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

// keySpec says how to make a column of row keys.
type keySpec struct {
	values []*plan.Scalar
	orders []rowkey.Order // nil if only equality matters
	short  bool           // whether the keys are never sorted, and may be those of rowkey.EncodeShort
	strict []int          // the values that make the whole key NULL if they are
}

// keyed projects values and, after them, a binary column for each key.
func (c *compiler) keyed(in stream, values []*plan.Scalar, keys ...keySpec) stream {
	index := indexOf(in.columns)
	exprs, parts := c.compileAll(values, index), make([][]expr.Expr, len(keys))
	for i, key := range keys {
		parts[i] = c.compileAll(key.values, index)
	}
	return in.then(nil, true, computing(withKeys(values, len(keys)), func(p piece) ([]arrow.Array, error) {
		arrays, err := p.evaluate(exprs)
		if err != nil {
			return nil, err
		}
		for i, key := range keys {
			encoded, err := key.encode(parts[i], p)
			if err != nil {
				return nil, err
			}
			arrays = append(arrays, encoded)
		}
		return arrays, nil
	}))
}

// withKeys is the schema of values followed by n columns of keys.
func withKeys(values []*plan.Scalar, n int) *arrow.Schema {
	key := arrow.Field{Type: arrow.BinaryTypes.Binary, Nullable: true}
	return arrow.NewSchema(append(schemaFor(values).Fields(), slices.Repeat([]arrow.Field{key}, n)...), nil)
}

func (key keySpec) encode(exprs []expr.Expr, p piece) (arrow.Array, error) {
	parts, err := p.evaluate(exprs)
	if err != nil {
		return nil, err
	}
	n := int(p.NumRows())
	var keys column.Strings
	if key.short {
		keys, err = rowkey.EncodeShort(parts, n)
	} else {
		keys, err = rowkey.Encode(parts, key.orders, n)
	}
	if err != nil {
		return nil, err
	}
	var valid []byte
	for _, i := range key.strict {
		if own := column.Validity(parts[i]); valid == nil {
			valid = own
		} else if own != nil {
			bitutil.BitmapAnd(valid, own, 0, 0, valid, 0, int64(n))
		}
	}
	return column.FromStrings(arrow.BinaryTypes.Binary, keys, valid)
}

// keysAt views the column of keys that is back places from the end of rec.
func keysAt(rec arrow.Record, back int) column.Strings {
	return column.StringsOf(rec.Column(int(rec.NumCols()) - back))
}
