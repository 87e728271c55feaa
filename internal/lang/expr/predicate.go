package expr

import (
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// BindPredicate gives a caller's predicate the meaning that it would have in SQL. It returns the condition, for
// batches of a schema whose last columns are the partition keys, and a bound predicate that follows from it.
// The rows of one batch must all be of one partition.
func BindPredicate(p predicate.Predicate, schema *arrow.Schema, keys int) (Expr, predicate.Predicate, error) {
	b := predicateBinder{schema: schema, keys: keys}
	condition, err := b.bind(p)
	if err != nil {
		return nil, p, err
	}
	return condition, Implied(condition, column.Names(schema)), nil
}

type predicateBinder struct {
	schema *arrow.Schema
	keys   int
}

func (b predicateBinder) bind(p predicate.Predicate) (n *node, err error) {
	switch p.Op {
	case predicate.Hint:
		return b.perPartition(p, func(partition.Key) bool { return true }), nil
	case predicate.KeyIn:
		return b.perPartition(p, p.Accepts), nil
	case predicate.AllOf, predicate.AnyOf:
		s := &site{args: make([]*node, len(p.Operands))}
		for i, operand := range p.Operands {
			if s.args[i], err = b.bind(operand); err != nil {
				return nil, err
			}
		}
		if p.Op == predicate.AllOf {
			return and(s)
		}
		return or(s)
	}
	if n, err = b.bindTest(p); err != nil {
		if placed, ok := errors.AsType[*syntax.Error](err); ok { // there is no text to point into
			err = placed.Err
		}
		return nil, fmt.Errorf("the condition on %s: %w", p.Column, err)
	}
	return n, nil
}

func (b predicateBinder) bindTest(p predicate.Predicate) (*node, error) {
	x, err := b.tested(p)
	if err != nil {
		return nil, err
	}
	s := &site{name: "a comparison", operator: true, args: []*node{x}}
	for _, v := range p.Values {
		value, err := Value(v)
		if err != nil {
			return nil, err
		}
		if nodeOf(value).isNull() {
			return nil, errors.New("no comparison with nil is true; use IsNull")
		}
		s.args = append(s.args, nodeOf(value))
	}
	switch p.Op {
	case predicate.IsNull, predicate.NotNull:
		return negatedIf(p.Op == predicate.NotNull, isNull)(s)
	case predicate.In, predicate.NotIn:
		return negatedIf(p.Op == predicate.NotIn, in)(s)
	}
	for sign, op := range predicate.Comparisons {
		if op == p.Op {
			return comparison(syntax.Op(sign))(s)
		}
	}
	return nil, errors.New("its operator is none of = <> < <= > >=")
}

// tested returns the column of a test, or the field that a path such as buyer.country names.
func (b predicateBinder) tested(p predicate.Predicate) (*node, error) {
	x, err := columnNamed(b.schema, p.Column)
	fields := p.Fields
	if err != nil {
		columns, _ := column.FieldsOf(b.schema.Fields()) // they are a table's
		path := types.Find(columns, p.Column)
		if path == nil {
			return nil, err
		}
		for _, field := range path[1:] {
			fields = append(fields, field.Name)
		}
		x, err = columnNamed(b.schema, path[0].Name)
	}
	for i := 0; i < len(fields) && err == nil; i++ {
		x, err = member(fields[i])(&site{args: []*node{x}})
	}
	return x, err
}

// perPartition is a condition that has one verdict for a whole batch, and of which p holds where that is true.
func (b predicateBinder) perPartition(p predicate.Predicate, accepts func(partition.Key) bool) *node {
	return &node{
		typ:     booleanType,
		implies: func(bool, []string) predicate.Predicate { return p }, // a predicate has no NOT above its tests
		run: func(batch batch) (vector, error) {
			key := make(partition.Key, b.keys)
			for i, arr := range batch.rec.Columns()[b.schema.NumFields()-b.keys:] {
				key[i] = column.KeyText(arr, 0)
			}
			return literal(accepts(key)).run(batch)
		},
	}
}

// MatchingKeys returns the partitions for which a condition over the columns of spec is true.
func MatchingKeys(condition Expr, spec partition.Spec, keys []partition.Key) ([]partition.Key, error) {
	arrays, texts := make([]arrow.Array, len(spec)), make([]string, len(keys))
	for i, col := range spec {
		for row, key := range keys {
			texts[row] = key[i]
		}
		var err error
		if arrays[i], err = column.FromKeys(col.Type, texts); err != nil {
			return nil, err
		}
	}
	rows, err := Matches(condition, array.NewRecord(column.ArrowSchema(spec), arrays, int64(len(keys))))
	matching := make([]partition.Key, len(rows))
	for i, row := range rows {
		matching[i] = keys[row]
	}
	return matching, err
}
