package syntax

import "slices"

// Equal reports whether two expressions have the same tree, wherever they were written. columnOf returns the
// column that a part of one names, or else the zero C. A subquery, and a name of no column, equal only themselves.
func Equal[C comparable](a, b Expr, columnOf func(Expr) C) bool {
	if a == nil || b == nil {
		return a == b
	}
	var none C
	if x, y := columnOf(a), columnOf(b); x != none || y != none {
		return x == y
	}
	return sameNode(a, b) &&
		slices.EqualFunc(operands(a), operands(b), func(a, b Expr) bool { return Equal(a, b, columnOf) })
}

// sameNode compares all but the operands.
func sameNode(a, other Expr) bool {
	switch a := a.(type) {
	case *Literal:
		return is(other, func(b *Literal) bool { return a.Kind == b.Kind && a.Text == b.Text && a.Suffix == b.Suffix })
	case *Field:
		return is(other, func(b *Field) bool { return a.Name == b.Name })
	case *Unary:
		return is(other, func(b *Unary) bool { return a.Op == b.Op })
	case *Binary:
		return is(other, func(b *Binary) bool { return a.Op == b.Op })
	case *IsNull:
		return is(other, func(b *IsNull) bool { return a.Not == b.Not })
	case *Between:
		return is(other, func(b *Between) bool { return a.Not == b.Not })
	case *In:
		return is(other, func(b *In) bool { return a.Not == b.Not })
	case *Case:
		return is(other, func(*Case) bool { return true })
	case *Index:
		return is(other, func(*Index) bool { return true })
	case *Cast:
		return is(other, func(b *Cast) bool { return a.Type.Equal(b.Type) && a.Try == b.Try })
	case *Interval:
		return is(other, func(b *Interval) bool { return a.Unit == b.Unit })
	case *Call:
		return is(other, func(b *Call) bool {
			return a.Name == b.Name && a.Distinct == b.Distinct && a.Star == b.Star &&
				len(a.Args) == len(b.Args) && sameWindow(a.Over, b.Over)
		})
	}
	return a == other
}

func is[T Expr](e Expr, test func(T) bool) bool {
	node, ok := e.(T)
	return ok && test(node)
}

func sameWindow(a, b *Window) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameOrder := slices.EqualFunc(a.OrderBy, b.OrderBy, func(a, b OrderItem) bool {
		return a.Desc == b.Desc && a.NullsFirst == b.NullsFirst
	})
	if a.Frame == nil || b.Frame == nil {
		return sameOrder && a.Frame == b.Frame
	}
	return sameOrder && a.Frame.Range == b.Frame.Range && a.Frame.Start == b.Frame.Start && a.Frame.End == b.Frame.End
}
