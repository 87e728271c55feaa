// Package predicate is a condition on a table's rows, as a value. Held against statistics it picks the
// partitions, files and row groups to read, and held against other writers' commits it is a read set.
package predicate

import (
	"maps"
	"slices"

	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/types"
)

// Op is what a predicate tests.
type Op uint8

// As in SQL, no comparison is true of NULL, so negating one only needs its opposite.
const (
	// AllOf and AnyOf join the Operands. With none, the first is true of every row and the second of none.
	AllOf Op = iota
	AnyOf
	// IsNull and NotNull test the Column.
	IsNull
	NotNull
	// In and NotIn compare the Column with all the Values, and the next four with the only one.
	In
	NotIn
	Less
	GreaterEq
	Greater
	LessEq
	// KeyIn is true in the partitions that Accepts accepts.
	KeyIn
	// Hint is its one operand, for a reader that tests the rows itself: it may be given rows of which the operand is false.
	Hint
	// Unknown stands for an operator that a caller has misspelt, until binding reports that.
	Unknown
)

// Comparisons has the operators by their signs in SQL.
var Comparisons = map[string]Op{"=": In, "<>": NotIn, "<": Less, "<=": LessEq, ">": Greater, ">=": GreaterEq}

// Opposite is the test that is true wherever op is false. The first ten come in such pairs.
func (op Op) Opposite() Op { return op ^ 1 }

// Predicate is a tree of tests. The zero value is true of every row.
type Predicate struct {
	Op       Op
	Operands []Predicate
	Column   string
	// Fields, in a bound predicate, lead from the column through structs to what is tested.
	Fields []string
	// Values are a caller's Go values until the predicate is bound to a table's columns. From then on they
	// are values of Type as package stats has them, in order, and the column is compared as that type.
	Values []any
	Type   types.Type
	// OfKeys, if not nil, follows from a comparison, since the table derives partition keys from its column.
	OfKeys  *Predicate
	Accepts func(partition.Key) bool
}

// NeedsRowTest reports whether a reader has to test rows, or only to choose partitions.
func (p Predicate) NeedsRowTest() bool {
	if p.Op == AllOf {
		return slices.ContainsFunc(p.Operands, Predicate.NeedsRowTest)
	}
	return p.Op != KeyIn && p.Op != Hint
}

// IsAll reports the zero value.
func (p Predicate) IsAll() bool { return p.Op == AllOf && len(p.Operands) == 0 }

// And is true where all of the operands are.
func And(operands ...Predicate) Predicate {
	operands = slices.DeleteFunc(slices.Clone(operands), Predicate.IsAll)
	if len(operands) == 1 {
		return operands[0]
	}
	return Predicate{Op: AllOf, Operands: operands}
}

// Or is true where any of the operands is.
func Or(operands ...Predicate) Predicate {
	if slices.ContainsFunc(operands, Predicate.IsAll) {
		return Predicate{}
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return Predicate{Op: AnyOf, Operands: slices.Clone(operands)}
}

// Not is true where p is false. Where p compares a NULL, neither is true.
func Not(p Predicate) Predicate {
	negated := p
	negated.OfKeys, negated.Operands = nil, nil
	for _, operand := range p.Operands {
		negated.Operands = append(negated.Operands, Not(operand))
	}
	switch p.Op {
	case KeyIn:
		negated.Accepts = func(key partition.Key) bool { return !p.Accepts(key) }
	case Hint, Unknown:
	default:
		negated.Op = p.Op.Opposite()
	}
	return negated
}

// NotTrue is true wherever p is false or compares a NULL.
func NotTrue(p Predicate) Predicate {
	return Not(p).Map(func(test Predicate) Predicate {
		if test.Op < In || test.Op > LessEq {
			return test
		}
		return Or(test, Predicate{Op: IsNull, Column: test.Column, Fields: test.Fields})
	})
}

// Keys is true in the partitions that accepts accepts, or in all if it is nil.
func Keys(accepts func(partition.Key) bool) Predicate {
	if accepts == nil {
		return Predicate{}
	}
	return Predicate{Op: KeyIn, Accepts: accepts}
}

// AsHint wraps a bound predicate as a [Hint].
func AsHint(p Predicate) Predicate {
	if p.IsAll() {
		return p
	}
	return Predicate{Op: Hint, Operands: []Predicate{p}}
}

// Map returns p with f applied to each test that has no operands, but for AllOf and AnyOf.
func (p Predicate) Map(f func(Predicate) Predicate) Predicate {
	if p.Op != AllOf && p.Op != AnyOf && p.Op != Hint {
		return f(p)
	}
	p.Operands = slices.Clone(p.Operands)
	for i, operand := range p.Operands {
		p.Operands[i] = operand.Map(f)
	}
	return p
}

// Columns lists the columns that p names, once each.
func (p Predicate) Columns() []string { return slices.Sorted(maps.Keys(p.named())) }

// Tested returns those of some columns whose statistics a bound predicate can use. A struct has only the fields that it names.
func (p Predicate) Tested(columns []types.Field) []types.Field { return p.named().pick(columns) }

// nameTree has the names of columns, each with those of its fields.
type nameTree map[string]nameTree

func (p Predicate) named() nameTree {
	root := nameTree{}
	p.Map(func(test Predicate) Predicate {
		if test.Column == "" {
			return test
		}
		at := root
		for _, name := range append([]string{test.Column}, test.Fields...) {
			if at[name] == nil {
				at[name] = nameTree{}
			}
			at = at[name]
		}
		return test
	})
	return root
}

func (names nameTree) pick(fields []types.Field) (picked []types.Field) {
	for _, field := range fields {
		below, named := names[field.Name]
		if field.Type.Fields = below.pick(field.Type.Fields); named && (!field.Type.IsNested() || field.Type.Fields != nil) {
			picked = append(picked, field)
		}
	}
	return picked
}
