package plan

import (
	"iter"
	"slices"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// Column is a value that one node makes and any node above it may read. Its
// address is its identity, so moving a node renumbers nothing.
type Column struct {
	Name string // for EXPLAIN only
	Type types.Type

	isKey bool // of a partitioned table
}

// Node is one step of a plan.
type Node struct {
	Op     Operator
	Inputs []*Node
	// Output lists the columns that the nodes above need.
	Output []*Column
}

// Operator is one of the pointer types below, a [*Scan], a [*Values] or an [*Unnest].
type Operator interface {
	// defines lists the columns that the operator makes.
	defines() []*Column
	// uses lists what it computes from its inputs.
	uses() []*Scalar
	describe() string
}

// Filter keeps the rows for which all conditions are true, trying them in order.
type Filter struct{ Conditions []Condition }

// Condition is a boolean that rows must satisfy.
type Condition struct {
	*Scalar
	// Early marks a condition that is checked again higher up, and is here only
	// to drop rows sooner. It sees rows that the query might never give it, so
	// where it fails the rows must pass.
	Early bool
}

// Assignment gives a column its value.
type Assignment struct {
	Column *Column
	Value  *Scalar
}

// Compute adds columns to its input.
type Compute struct{ Assignments []Assignment }

// JoinKind says what a join makes of the pairs of rows that match.
type JoinKind uint8

// The kinds of join. A right join is a Left with its inputs exchanged.
const (
	Inner JoinKind = iota
	Left
	Full
	// Single is a Left that fails if a left row has several matches.
	Single
	// Mark gives each left row once, with Join.Mark saying whether it has a match.
	Mark
)

// Join pairs the rows of two inputs that have equal keys and satisfy Residual.
type Join struct {
	Kind     JoinKind
	Pos      syntax.Pos
	Keys     []JoinKey
	Residual []Condition
	Mark     *Column
	// In is one more key of a Mark, with the logic of IN: a row with no match is
	// marked NULL if only a NULL in this key kept it from having one.
	In *JoinKey

	written bool // in FROM, rather than made for a subquery
}

// JoinKey is a value from each input, both of one Arrow type.
type JoinKey struct {
	Sides      [2]*Scalar
	NullsMatch bool
}

// Aggregate gives a row for each group. With no keys, it gives one even for no rows.
type Aggregate struct {
	Keys  []Assignment
	Calls []*Call
}

// Call is a call of an aggregate or window function.
type Call struct {
	Pos      syntax.Pos
	Function Function
	Args     []*Scalar
	Distinct bool
	Lenient  bool // a sum that overflows is NULL
	Column   *Column
	Frame    Frame // in a window
	Buckets  int64 // of Ntile
	// Fractions are those of a percentile, whose result is an array if they were one.
	Fractions []float64
}

// Frame is the rows of its partition that a window function sees from one row.
type Frame struct{ Start, End Bound }

// Bound is one end of a frame, and part of it.
type Bound struct {
	// Rows counts from the current row, and is ±[syntax.Unbounded] for the partition's ends.
	Rows int64
	// Peers puts the bound at the last of the rows that sort as the current one does, instead.
	Peers bool
	// Key and Edge, if set, put it at the last row whose Key is not beyond the current row's Edge.
	Key, Edge *Scalar
}

// Window adds the results of window functions to its input.
type Window struct {
	PartitionBy []*Scalar
	OrderBy     []SortKey
	Calls       []*Call
	// FirstOnly says that the one call is row_number, and that a filter above drops the rows for which it is not 1.
	FirstOnly bool
}

// SortKey is one key of a sort.
type SortKey struct {
	Value                 *Scalar
	Descending, NullsLast bool
}

// Sort orders rows, keeping equal ones in their order.
type Sort struct {
	Keys []SortKey
	// Top, unless zero, is how many of the first rows are wanted.
	Top int64
}

// Limit skips Offset rows and keeps the next Count.
type Limit struct {
	Offset, Count int64

	// sampled, in a TABLESAMPLE, has the partition keys: the sample is of the partitions that the query picks.
	sampled columnSet
}

// Union gives the rows of each input in turn. Sources[i][c] is input i's value for column c.
type Union struct {
	Columns []*Column
	Sources [][]*Scalar
}

// Expand gives each row once for each element of Sources, which has its values for Columns.
type Expand struct {
	Columns []*Column
	Sources [][]*Scalar
}

func over(input *Node, op Operator) *Node { return &Node{Op: op, Inputs: []*Node{input}} }

// all yields n and the nodes below it, parents first.
func (n *Node) all() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.visit(yield) }
}

func (n *Node) visit(yield func(*Node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, input := range n.Inputs {
		if !input.visit(yield) {
			return false
		}
	}
	return true
}

// made returns the columns that n and the nodes below it define.
func (n *Node) made() columnSet {
	set := columnSet{}
	for below := range n.all() {
		set.add(below.Op.defines())
	}
	return set
}

func (op *Values) defines() []*Column  { return op.Columns }
func (*Filter) defines() []*Column     { return nil }
func (op *Compute) defines() []*Column { return assigned(op.Assignments) }
func (op *Window) defines() []*Column  { return results(op.Calls) }
func (*Sort) defines() []*Column       { return nil }
func (*Limit) defines() []*Column      { return nil }
func (op *Expand) defines() []*Column  { return op.Columns }
func (op *Union) defines() []*Column   { return op.Columns }

func (op *Aggregate) defines() []*Column { return append(assigned(op.Keys), results(op.Calls)...) }

func (op *Join) defines() []*Column {
	if op.Mark == nil {
		return nil
	}
	return []*Column{op.Mark}
}

func (*Values) uses() []*Scalar     { return nil }
func (op *Filter) uses() []*Scalar  { return scalars(op.Conditions) }
func (op *Compute) uses() []*Scalar { return values(op.Assignments) }
func (op *Sort) uses() []*Scalar    { return SortValues(op.Keys) }
func (*Limit) uses() []*Scalar      { return nil }

func (op *Aggregate) uses() []*Scalar { return append(values(op.Keys), arguments(op.Calls)...) }

func (op *Window) uses() []*Scalar {
	return append(append(SortValues(op.OrderBy), op.PartitionBy...), arguments(op.Calls)...)
}

func (op *Join) uses() []*Scalar {
	used := scalars(op.Residual)
	for _, key := range op.Keys {
		used = append(used, key.Sides[:]...)
	}
	if op.In != nil {
		used = append(used, op.In.Sides[:]...)
	}
	return used
}

func (op *Union) uses() []*Scalar  { return slices.Concat(op.Sources...) }
func (op *Expand) uses() []*Scalar { return slices.Concat(op.Sources...) }

func arguments(calls []*Call) []*Scalar {
	var args []*Scalar
	for _, call := range calls {
		args = append(args, call.Args...)
		for _, bound := range []Bound{call.Frame.Start, call.Frame.End} {
			if bound.Key != nil {
				args = append(args, bound.Key, bound.Edge)
			}
		}
	}
	return args
}

// SortValues lists what keys sort by.
func SortValues(keys []SortKey) []*Scalar {
	return each(keys, func(k SortKey) *Scalar { return k.Value })
}

func assigned(list []Assignment) []*Column {
	return each(list, func(a Assignment) *Column { return a.Column })
}

func values(list []Assignment) []*Scalar {
	return each(list, func(a Assignment) *Scalar { return a.Value })
}

func results(calls []*Call) []*Column { return each(calls, func(c *Call) *Column { return c.Column }) }

func scalars(list []Condition) []*Scalar {
	return each(list, func(c Condition) *Scalar { return c.Scalar })
}

func each[From, To any](list []From, f func(From) To) []To {
	mapped := make([]To, len(list))
	for i, item := range list {
		mapped[i] = f(item)
	}
	return mapped
}

func tryEach[From, To any](list []From, f func(From) (To, error)) ([]To, error) {
	mapped := make([]To, len(list))
	for i, item := range list {
		var err error
		if mapped[i], err = f(item); err != nil {
			return nil, err
		}
	}
	return mapped, nil
}

type columnSet map[*Column]bool

func setOf(columns []*Column) columnSet {
	set := make(columnSet, len(columns))
	set.add(columns)
	return set
}

func (set columnSet) add(columns []*Column) {
	for _, c := range columns {
		set[c] = true
	}
}

// covers reports whether s reads no other columns.
func (set columnSet) covers(s *Scalar) bool {
	for c := range s.Columns() {
		if !set[c] {
			return false
		}
	}
	return true
}

// touches reports whether s reads any of the columns.
func (set columnSet) touches(s *Scalar) bool {
	for c := range s.Columns() {
		if set[c] {
			return true
		}
	}
	return false
}
