// Package expr gives HiveQL expressions their types and evaluates them over Arrow batches.
//
// Binding turns a syntax tree into nodes, each with a typed kernel. Constants stay
// single values and are folded. Evaluation carries a bitmap of live rows, which CASE,
// AND and their kin narrow, so that a row which a guard excludes cannot fail.
package expr

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/data/types"
)

// Expr is a bound expression. It is safe for concurrent use.
type Expr interface {
	Type() types.Type
	// Eval returns a canonical array with a value for each row. It is a column of rec or a field
	// of one, or else shares no memory with rec, and it needs no Release. A fault in a row is a
	// *syntax.Error around a *column.RowError.
	Eval(rec arrow.Record) (arrow.Array, error)
}

// node is the Expr of this package.
type node struct {
	typ  types.Type
	args []*node
	// run computes the live rows. The others hold anything.
	run func(batch) (vector, error)
	// test, if set, is a cheaper way to the rows where a condition is true.
	test func(batch) (bitmap, error)

	// input is nil unless this is a column, a field of one, or a cast that keeps the order of its values.
	input *input
	// implies, if set, returns what holds of a row for which this condition has the given verdict.
	implies func(verdict bool, columns []string) predicate.Predicate
	// reads, if set, returns the part of the first operand that is needed for a part of this value.
	reads func(part Path) Path

	value    arrow.Array // a constant's one row
	isColumn bool
	written  bool // a decimal literal
	volatile bool // the value depends on more than the row
	fallible bool // some row could give an error
}

// batch is the input of one evaluation.
type batch struct {
	rec    arrow.Record
	rows   int
	live   bitmap // never modified
	shared *sharedValue
}

func wholeBatch(rec arrow.Record) batch {
	return batch{rec: rec, rows: int(rec.NumRows()), live: allRows(int(rec.NumRows()))}
}

func (b batch) only(live bitmap) batch {
	b.live = live
	return b
}

func (n *node) Type() types.Type { return n.typ }

func (n *node) Eval(rec arrow.Record) (arrow.Array, error) {
	b := wholeBatch(rec)
	v, err := n.run(b)
	if err != nil {
		return nil, err
	}
	return v.expand(b.rows, b.textLimit())
}

// holds returns the live rows for which a condition is true.
func (n *node) holds(b batch) (bitmap, error) {
	if n.test != nil {
		return n.test(b)
	}
	v, err := n.run(b)
	if err != nil {
		return nil, err
	}
	return v.bits(b.rows).and(v.valid(b.rows)).and(b.live), nil
}

// folded replaces n by its value if its arguments are constant. One that fails is
// left as it is, since no row may ever reach it.
func (n *node) folded() *node {
	if n.volatile || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.value == nil }) {
		return n
	}
	v, err := n.run(batch{rows: 1, live: allRows(1)})
	if err != nil {
		return n
	}
	return constant(v.Array, n.typ)
}

func (n *node) contains(test func(*node) bool) bool {
	return test(n) || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.contains(test) })
}

// nodeOf adapts an Expr, which may be another package's.
func nodeOf(e Expr) *node {
	if n, ok := e.(*node); ok {
		return n
	}
	return &node{typ: e.Type(), volatile: true, fallible: true, run: func(b batch) (vector, error) {
		arr, err := e.Eval(b.rec)
		return vector{Array: arr}, err
	}}
}

// Column returns the input column with this index.
func Column(index int, t types.Type) Expr {
	return &node{typ: t, isColumn: true, input: &input{column: index}, run: func(b batch) (vector, error) {
		return b.inputColumn(index)
	}}
}

func constant(value arrow.Array, t types.Type) *node {
	return &node{typ: t, value: value, run: func(batch) (vector, error) {
		return vector{Array: value, scalar: true}, nil
	}}
}

func null(t types.Type) *node { return constant(column.Nulls(column.ArrowType(t), 1), t) }

func (n *node) isNull() bool { return n.value != nil && column.IsNull(n.value, 0) }

// Matches lists the rows of rec for which a BOOLEAN condition is true.
func Matches(condition Expr, rec arrow.Record) ([]int32, error) {
	matching, err := nodeOf(condition).holds(wholeBatch(rec))
	if err != nil {
		return nil, err
	}
	rows := make([]int32, 0, matching.count())
	for row := range matching.rows {
		rows = append(rows, int32(row))
	}
	return rows, nil
}

// Deterministic reports whether equal rows give equal values throughout a statement.
func Deterministic(e Expr) bool {
	return !nodeOf(e).contains(func(n *node) bool { return n.volatile })
}

// CanFail reports whether some row could make e give an error.
func CanFail(e Expr) bool {
	return nodeOf(e).contains(func(n *node) bool { return n.fallible })
}

// sharedValue is an operand that is computed once for several uses.
type sharedValue struct {
	ref   *node
	value vector
	outer *sharedValue
}

// share builds an expression that uses x several times but computes it once.
func share(x *node, build func(x *node) (*node, error)) (*node, error) {
	if x.value != nil || x.input != nil && !x.input.isCast { // a column, or a field of one, costs nothing to read again
		return build(x)
	}
	ref := &node{typ: x.typ}
	ref.run = func(b batch) (vector, error) {
		s := b.shared
		for s.ref != ref {
			s = s.outer
		}
		return s.value, nil
	}
	body, err := build(ref)
	if err != nil {
		return nil, err
	}
	return &node{typ: body.typ, args: []*node{x, body}, run: func(b batch) (vector, error) {
		v, err := x.run(b)
		if err != nil {
			return v, err
		}
		b.shared = &sharedValue{ref: ref, value: v, outer: b.shared}
		return body.run(b)
	}}, nil
}
