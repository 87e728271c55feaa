package exec

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/sql/internal/plan"
)

// sieve tests rows against conditions in turn. Each sees only its own columns,
// of the rows that are still in the running.
type sieve []mesh

type mesh struct {
	columns   []*plan.Column
	condition expr.Expr
	early     bool
	pieces    *cutter
}

// fetcher returns some rows of a column, or all if rows is nil, for the caller to release.
type fetcher func(c *plan.Column, rows []int32) (arrow.Array, error)

func (c *compiler) sieve(conditions []plan.Condition) sieve {
	s := make(sieve, len(conditions))
	for i, condition := range conditions {
		var columns []*plan.Column
		index := map[*plan.Column]int{}
		for read := range condition.Columns() {
			if _, seen := index[read]; !seen {
				index[read], columns = len(columns), append(columns, read)
			}
		}
		s[i] = mesh{
			columns: columns, condition: c.compile(condition.Scalar, index),
			early: condition.Early, pieces: new(cutter),
		}
	}
	return s
}

// pass returns which of n rows satisfy every condition, and how many. The list is nil if all do.
func (s sieve) pass(ctx context.Context, n int, fetch fetcher) (rows []int32, count int, err error) {
	for _, m := range s {
		arrays, err := fetch.all(m.columns, rows)
		if err != nil {
			return nil, 0, err
		}
		rec := array.NewRecord(schemaOfArrays(arrays), arrays, int64(n))
		release(arrays)
		matches, err := m.matches(ctx, rec)
		rec.Release()
		switch {
		case err != nil && !m.early:
			return nil, 0, err
		case err != nil || len(matches) == n:
		case len(matches) == 0:
			return []int32{}, 0, nil
		case rows == nil:
			rows, n = matches, len(matches)
		default:
			rows, n = pick(rows, matches), len(matches)
		}
	}
	return rows, n, nil
}

// matches lists the rows of rec that satisfy the condition.
func (m mesh) matches(ctx context.Context, rec arrow.Record) (rows []int32, err error) {
	err = m.pieces.each(ctx, rec, func(p piece) error {
		some, err := expr.Matches(m.condition, p.Record)
		if p.from == 0 {
			rows = some
			return err
		}
		for _, row := range some {
			rows = append(rows, int32(p.from)+row)
		}
		return err
	})
	return rows, err
}

func (fetch fetcher) all(columns []*plan.Column, rows []int32) ([]arrow.Array, error) {
	arrays := make([]arrow.Array, len(columns))
	for i, c := range columns {
		var err error
		if arrays[i], err = fetch(c, rows); err != nil {
			release(arrays)
			return nil, err
		}
	}
	return arrays, nil
}

func (c *compiler) filter(n *plan.Node, op *plan.Filter) stream {
	in := c.node(n.Inputs[0])
	index, conditions := indexOf(in.columns), c.sieve(op.Conditions)
	return in.then(n.Output, true, func(ctx context.Context, rec arrow.Record, emit sink) error {
		fetch := fetcher(func(c *plan.Column, rows []int32) (arrow.Array, error) {
			return takeAscending(rec.Column(index[c]), rows)
		})
		rows, count, err := conditions.pass(ctx, int(rec.NumRows()), fetch)
		if err != nil || count == 0 {
			return err
		}
		arrays, err := fetch.all(n.Output, rows)
		if err != nil {
			return err
		}
		defer release(arrays)
		return emit.columns(schemaOfArrays(arrays), arrays, count)
	})
}
