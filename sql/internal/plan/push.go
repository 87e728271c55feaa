package plan

import (
	"cmp"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// Conditions move down a plan as far as they can. Since a bad cast or a division
// by zero is an error, one that can fail must never meet a row that the query as
// written would have dropped before it. Where it might, it stays, and an Early
// copy goes on instead.

// maxInlined bounds the size to which a condition grows as definitions replace
// its columns, which could otherwise double it at each level.
const maxInlined = 512

// push returns the plan for the rows of n that satisfy conditions.
func (b *builder) push(n *Node, conditions []Condition) *Node {
	switch op := n.Op.(type) {
	case *Scan:
		return filtered(n, b.prune(op, safeFirst(conditions)))
	case *Filter:
		return b.push(n.Inputs[0], slices.Concat(safeFirst(op.Conditions), conditions))
	case *Join:
		return b.pushJoin(n, conditions)
	case *Compute:
		return b.pushThrough(n, conditions, nil, op.Assignments)
	case *Aggregate:
		if len(op.Keys) > 0 { // with none, even no rows give a row
			return b.pushThrough(n, conditions, setOf(assigned(op.Keys)), op.Keys)
		}
	case *Window:
		op.FirstOnly = slices.ContainsFunc(conditions, op.keepsFirstRows)
		return b.pushThrough(n, conditions, setOf(each(op.PartitionBy, func(s *Scalar) *Column { return s.Column })), nil)
	case *Unnest: // like a join, it drops some rows and repeats others
		down, stay := b.offer(conditions, n.Inputs[0].made())
		n.Inputs[0] = b.push(n.Inputs[0], down)
		return filtered(n, stay)
	case *Limit:
		if len(op.sampled) > 0 {
			return b.pushThrough(n, conditions, op.sampled, nil)
		}
	case *Sort:
		n.Inputs[0] = b.push(n.Inputs[0], conditions)
		return n
	case *Union:
		return b.pushUnion(n, conditions)
	}
	for i, input := range n.Inputs {
		n.Inputs[i] = b.push(input, nil)
	}
	return filtered(n, conditions)
}

// safeFirst puts the conditions that cannot fail before the others, which they may guard.
func safeFirst(conditions []Condition) []Condition {
	safe, rest := separate(conditions, func(c Condition) bool { return !c.fallible && !c.volatile })
	return append(safe, rest...)
}

func separate(conditions []Condition, test func(Condition) bool) (yes, no []Condition) {
	for _, c := range conditions {
		if test(c) {
			yes = append(yes, c)
		} else {
			no = append(no, c)
		}
	}
	return yes, no
}

func (b *builder) pushThrough(n *Node, conditions []Condition, usable columnSet, definitions []Assignment) *Node {
	down, stay := b.split(conditions, usable, definitions)
	n.Inputs[0] = b.push(n.Inputs[0], down)
	return filtered(n, stay)
}

// split decides what goes below a node that drops no rows. Only the usable columns,
// or all if that is nil, exist there, and the defined ones only as their definitions.
func (b *builder) split(conditions []Condition, usable columnSet, definitions []Assignment) (down, stay []Condition) {
	defined := make(map[*Column]*Scalar, len(definitions))
	for _, a := range definitions {
		defined[a.Column] = a.Value
	}
	for _, c := range conditions {
		moved := c.Scalar
		if usable != nil {
			moved = b.weaken(moved, usable)
		}
		whole := moved == c.Scalar
		if moved = inline(moved, defined); moved == nil {
			stay = append(stay, c)
			continue
		}
		early := !whole || moved.fallible && len(stay) > 0
		if down = append(down, Condition{Scalar: moved, Early: early || c.Early}); early {
			stay = append(stay, c)
		}
	}
	return down, stay
}

// inline rewrites s in terms of what its columns are made from, or returns nil if that would change it.
func inline(s *Scalar, defined map[*Column]*Scalar) *Scalar {
	if s == nil {
		return nil
	}
	inlined := s.substitute(defined)
	if inlined.volatile || inlined.size > max(s.size, maxInlined) {
		return nil
	}
	return inlined
}

func (b *builder) pushUnion(n *Node, conditions []Condition) *Node {
	op := n.Op.(*Union)
	var stay []Condition
	for i, input := range n.Inputs {
		definitions := make([]Assignment, len(op.Columns))
		for c, source := range op.Sources[i] {
			definitions[c] = Assignment{Column: op.Columns[c], Value: source}
		}
		down, left := b.split(conditions, nil, definitions)
		n.Inputs[i], stay = b.push(input, down), append(stay, left...)
	}
	return filtered(n, slices.DeleteFunc(slices.Clone(conditions), func(c Condition) bool { return !slices.Contains(stay, c) }))
}

// weaken returns a condition on the usable columns alone that is true wherever
// s is, or nil if it finds none. From (a AND x) OR (b AND y) it gets a OR b.
func (b *builder) weaken(s *Scalar, usable columnSet) *Scalar {
	if usable.covers(s) && !s.volatile {
		return s
	}
	if s.op != syntax.And && s.op != syntax.Or {
		return nil
	}
	left, right := b.weaken(s.args[0], usable), b.weaken(s.args[1], usable)
	switch {
	case left != nil && right != nil:
		both, _ := b.binary(s.op, syntax.Pos{}, left, right) // two booleans always combine
		return both
	case s.op == syntax.Or:
		return nil
	default:
		return cmp.Or(left, right)
	}
}

// rejectsNulls reports whether conditions drop every row in which all of the columns are NULL.
func (b *builder) rejectsNulls(conditions []Condition, columns columnSet) bool {
	return slices.ContainsFunc(conditions, func(c Condition) bool {
		if c.op == syntax.Eq && (columns[c.args[0].Column] || columns[c.args[1].Column]) {
			return true
		}
		s := b.weaken(c.Scalar, columns)
		if s == nil {
			return false
		}
		read := slices.Collect(s.Columns())
		verdict, err := s.evaluate(read, each(read, func(c *Column) arrow.Array { return column.Nulls(column.ArrowType(c.Type), 1) }), 1)
		return err == nil && !isTrue(verdict, 0)
	})
}
