package expr

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/decimal"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

type (
	integer interface{ int8 | int16 | int32 | int64 }
	float   interface{ float32 | float64 }
)

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// relate returns the rows where a equals b, or else where it is less. Only the
// rows of f.valid count. NaN equals itself and is above every number, as in Hive.
func relate(f *frame, a, b vector, equal bool) bitmap {
	switch a.DataType().ID() {
	case arrow.NULL:
		return noRows(f.rows)
	case arrow.BOOL:
		x, y := read[bool](a), read[bool](b)
		return relateBy(f, equal, func(row int) int { return int(bit(x(row))) - int(bit(y(row))) })
	case arrow.INT8:
		return relateNumbers[int8](f.rows, a, b, equal)
	case arrow.INT16:
		return relateNumbers[int16](f.rows, a, b, equal)
	case arrow.INT32, arrow.DATE32:
		return relateNumbers[int32](f.rows, a, b, equal)
	case arrow.INT64, arrow.TIMESTAMP:
		return relateNumbers[int64](f.rows, a, b, equal)
	case arrow.FLOAT32:
		return relateNumbers[float32](f.rows, a, b, equal)
	case arrow.FLOAT64:
		return relateNumbers[float64](f.rows, a, b, equal)
	case arrow.DECIMAL128:
		x, y := read[decimal.Num](a), read[decimal.Num](b)
		scales := decimal.Scales{Left: column.TypeOfArray(a.Array).Scale, Right: column.TypeOfArray(b.Array).Scale}
		return relateBy(f, equal, func(row int) int { return scales.Compare(x(row), y(row)) })
	default:
		return relateText(f, a, b, equal)
	}
}

func relateNumbers[T integer | float](rows int, a, b vector, equal bool) bitmap {
	xs, xMask, ys, yMask := column.Values[T](a.Array), a.mask(), column.Values[T](b.Array), b.mask()
	result := noRows(rows)
	for i := range result {
		var word uint64
		for row, end := i*64, min(rows, i*64+64); row < end; row++ {
			x, y := xs[row&xMask], ys[row&yMask]
			if equal {
				word |= (bit(x == y) | bit(isNaN(x))&bit(isNaN(y))) << (row & 63)
			} else {
				word |= (bit(x < y) | bit(isNaN(y))&^bit(isNaN(x))) << (row & 63)
			}
		}
		result[i] = word
	}
	return result
}

func isNaN[T integer | float](x T) bool { return x != x } //nolint:gocritic // True of NaN alone, and free for integers.

func relateText(f *frame, a, b vector, equal bool) bitmap {
	xs, xMask, ys, yMask := column.StringsOf(a.Array), a.mask(), column.StringsOf(b.Array), b.mask()
	result := noRows(f.rows)
	for row := range f.valid.rows {
		if x, y := view(xs.At(row&xMask)), view(ys.At(row&yMask)); equal && x == y || !equal && x < y {
			result.add(row)
		}
	}
	return result
}

func relateBy(f *frame, equal bool, compare func(row int) int) bitmap {
	result := noRows(f.rows)
	for row := range f.valid.rows {
		if order := compare(row); equal && order == 0 || !equal && order < 0 {
			result.add(row)
		}
	}
	return result
}

// makeComparable prepares two operands for relate. Decimals keep their own scales,
// since no one type need hold both.
func (s *site) makeComparable() (err error) {
	a, b := asDecimal(s.args[0].typ), asDecimal(s.args[1].typ)
	if a.Kind != types.Decimal || b.Kind != types.Decimal || s.args[0].typ.IsInteger() && s.args[1].typ.IsInteger() {
		if err := s.unifyForComparison(); err != nil || !s.args[0].typ.IsNested() {
			return err
		}
		s.args = []*node{s.with(s.args[0]).asKey(), s.with(s.args[1]).asKey()}
		return nil
	}
	if s.args[0], err = s.cast(s.args[0], a, cast.Strict); err == nil {
		s.args[1], err = s.cast(s.args[1], b, cast.Strict)
	}
	return err
}

func comparison(op syntax.Op) builder {
	equal := op == syntax.Eq || op == syntax.NotEq
	swap := int(bit(op == syntax.Greater || op == syntax.LessEq))
	negate := op == syntax.NotEq || op == syntax.LessEq || op == syntax.GreaterEq
	return func(s *site) (*node, error) {
		if err := s.makeComparable(); err != nil {
			return nil, err
		}
		return s.safe().node(booleanType, func(f *frame) (arrow.Array, error) {
			values := relate(f, f.args[swap], f.args[1-swap], equal)
			if negate {
				values = f.valid.clone().andNot(values)
			}
			return booleans(f.rows, values, f.valid), nil
		}).comparing(op, s.args[0], s.args[1:]), nil
	}
}

func nullSafeEqual(s *site) (*node, error) {
	if s.args[0].isNull() {
		return isNull(s.with(s.args[1]))
	}
	if err := s.makeComparable(); err != nil {
		return nil, err
	}
	return s.safe().nodeTakingNulls(booleanType, func(f *frame) (arrow.Array, error) {
		live, left, right := f.valid.clone(), f.args[0].valid(f.rows), f.args[1].valid(f.rows)
		f.valid.and(left).and(right)
		values := relate(f, f.args[0], f.args[1], true).and(f.valid)
		return booleans(f.rows, values.or(live.clone().andNot(left).andNot(right)), live), nil
	}), nil
}

func between(s *site) (*node, error) {
	return share(s.args[0], func(x *node) (*node, error) {
		above, err := comparison(syntax.GreaterEq)(s.with(x, s.args[1]))
		if err != nil {
			return nil, err
		}
		below, err := comparison(syntax.LessEq)(s.with(x, s.args[2]))
		if err != nil {
			return nil, err
		}
		return and(s.with(above, below))
	})
}

func in(s *site) (*node, error) {
	if n := inSet(s.with(slices.Clone(s.args)...)); n != nil {
		return n, nil
	}
	return share(s.args[0], func(x *node) (n *node, err error) {
		list := s.args[1:]
		for i, item := range list {
			if list[i], err = comparison(syntax.Eq)(s.with(x, item)); err != nil {
				return nil, err
			}
		}
		return or(s.with(list...))
	})
}

// inSet is IN as a look-up among constants of one kind, or nil where comparing with each is better.
func inSet(s *site) *node {
	const fewest = 5 // A few comparisons, which run a word at a time, beat a look-up per row.
	list := s.args[1:]
	has := func(test func(n *node) bool) bool { return slices.ContainsFunc(list, test) }
	mixed := has(func(n *node) bool { return n.typ.IsText() }) && has(func(n *node) bool { return !n.typ.IsText() && !n.isNull() })
	if len(list) < fewest || mixed || s.unifyForComparison() != nil || has(func(n *node) bool { return n.value == nil }) {
		return nil
	}
	var k kernel
	switch t := s.args[0].typ; {
	case t.IsText() || t.Kind == types.Binary:
		k = lookUp[string](list)
	case t.Kind == types.Decimal && t.Precision < types.MaxPrecision:
		k = lookUp[decimal.Num](list)
	case t.Kind == types.Int || t.Kind == types.Date:
		k = lookUp[int32](list)
	case t.Kind == types.BigInt || t.IsTimestamp():
		k = lookUp[int64](list)
	case t.Kind == types.Double && !has(func(n *node) bool { x, _ := constantOf[float64](n); return isNaN(x) }):
		k = lookUp[float64](list)
	default:
		return nil
	}
	return s.with(s.args[0]).safe().node(booleanType, k).comparing(syntax.Eq, s.args[0], list)
}

func lookUp[T comparable](constants []*node) kernel {
	set, absent := make(map[T]struct{}, len(constants)), error(nil)
	for _, c := range constants {
		if value, ok := constantOf[T](c); ok {
			set[value] = struct{}{}
		} else {
			absent = errNull
		}
	}
	return map1(func(value T) (bool, error) {
		if _, ok := set[value]; ok {
			return true, nil
		}
		return false, absent
	})
}

// extreme is greatest or least.
func extreme(greatest bool) builder {
	return func(s *site) (*node, error) {
		if slices.ContainsFunc(s.args, func(n *node) bool { return n.typ.IsNumeric() }) {
			for i, arg := range s.args {
				if arg.typ.IsText() {
					if err := s.number(i); err != nil {
						return nil, err
					}
				}
			}
		}
		t, err := s.unify(s.args)
		if err != nil {
			return nil, err
		}
		if t.IsNested() {
			return nil, s.wrongType(0, "a value that is not nested")
		}
		return s.safe().node(t, func(f *frame) (arrow.Array, error) { return pickExtreme(f, greatest) }), nil
	}
}

func pickExtreme(f *frame, greatest bool) (_ arrow.Array, err error) {
	best, which := f.args[0], make([]int32, f.rows)
	for _, next := range f.args[1:] {
		low, high := best, next
		if !greatest {
			low, high = next, best
		}
		better := relate(f, low, high, false)
		for row := range f.valid.rows {
			which[row] = 1 + int32(bit(better.has(row)))
		}
		if best.Array, err = choose(f.dt, []vector{best, next}, which, f.limit); err != nil {
			return nil, err
		}
		best.scalar = false
	}
	return best.expand(f.rows, f.limit)
}
