package expr

import (
	"slices"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// Implied returns a bound predicate that is true of every row for which a condition is. It keeps the comparisons
// of a column with constants, and is true of all rows where it finds none. columns names the condition's input.
func Implied(condition Expr, columns []string) predicate.Predicate {
	return nodeOf(condition).implied(true, columns)
}

func (n *node) implied(verdict bool, columns []string) predicate.Predicate {
	switch {
	case n.value != nil:
		if value, ok := constantOf[bool](n); !ok || value != verdict {
			return predicate.Or()
		}
	case n.implies != nil:
		return n.implies(verdict, columns)
	}
	return predicate.Predicate{}
}

// input is a column, or a field that structs lead to from there.
type input struct {
	column int
	fields []string
	isCast bool
}

func (in *input) test(op predicate.Op, columns []string) predicate.Predicate {
	return predicate.Predicate{Op: op, Column: columns[in.column], Fields: in.fields}
}

// TestOf returns a bound comparison of e that lacks only its operator and values, if statistics can tell of e.
func TestOf(e Expr, columns []string) (test predicate.Predicate, ok bool) {
	n := nodeOf(e)
	if n.input == nil || n.typ.IsNested() {
		return test, false
	}
	test = n.input.test(predicate.In, columns)
	test.Type = n.typ
	return test, true
}

// inputAs returns the input that n is, if casting it to a type keeps the order of its values.
func (n *node) inputAs(to types.Type) *input {
	widens := n.typ.IsNumeric() && to.IsNumeric() && to.Kind >= n.typ.Kind && (to.Kind != types.Decimal || to.Scale >= n.typ.Scale)
	if n.input != nil && !n.input.isCast && (widens || n.typ.IsTime() && to.IsTime()) {
		return &input{column: n.input.column, fields: n.input.fields, isCast: true}
	}
	return nil
}

// inputBelow returns the input that a field of n is.
func (n *node) inputBelow(name string) *input {
	if n.input == nil || n.typ.Kind != types.Struct {
		return nil
	}
	return &input{column: n.input.column, fields: append(slices.Clip(n.input.fields), name)}
}

// mirrored has the operator that says the same with its operands swapped.
var mirrored = map[syntax.Op]syntax.Op{
	syntax.Eq: syntax.Eq, syntax.NotEq: syntax.NotEq,
	syntax.Less: syntax.Greater, syntax.LessEq: syntax.GreaterEq, syntax.Greater: syntax.Less, syntax.GreaterEq: syntax.LessEq,
}

// comparing notes that n compares x with one value, or tests whether it equals any of several. All are comparable as they are.
func (n *node) comparing(op syntax.Op, x *node, others []*node) *node {
	if x.input == nil && len(others) == 1 {
		op, x, others = mirrored[op], others[0], []*node{x}
	}
	if x.input == nil || slices.ContainsFunc(others, func(other *node) bool { return other.value == nil }) {
		return n
	}
	n.implies = func(verdict bool, columns []string) predicate.Predicate {
		test := x.input.test(predicate.Comparisons[string(op)], columns)
		test.Type = x.typ
		if !verdict {
			test.Op = test.Op.Opposite()
		}
		if test.Type.Kind == types.Decimal { // decimals of two scales compare exactly
			test.Type = types.DecimalOf(types.MaxPrecision, max(x.typ.Scale, others[0].typ.Scale))
		}
		for _, other := range others {
			if other.isNull() {
				continue
			}
			value, err := cast.Lossless(other.value, test.Type)
			if err != nil {
				return predicate.Predicate{}
			}
			test.Values = append(test.Values, stats.ValueAt(value, 0))
		}
		if len(test.Values) == 0 {
			return predicate.Or()
		}
		slices.SortFunc(test.Values, stats.Compare)
		return test
	}
	return n
}

// testingNull notes that n is x IS NULL.
func (n *node) testingNull(x *node) *node {
	if x.input != nil && !x.input.isCast {
		n.implies = func(verdict bool, columns []string) predicate.Predicate {
			if verdict {
				return x.input.test(predicate.IsNull, columns)
			}
			return x.input.test(predicate.NotNull, columns)
		}
	}
	return n
}

// connecting describes AND, whose decisive verdict is false, or OR.
func connecting(operands []*node, decisive bool) func(bool, []string) predicate.Predicate {
	return func(verdict bool, columns []string) predicate.Predicate {
		implied := make([]predicate.Predicate, len(operands))
		for i, operand := range operands {
			implied[i] = operand.implied(verdict, columns)
		}
		if verdict == decisive {
			return predicate.Or(implied...)
		}
		return predicate.And(implied...)
	}
}
