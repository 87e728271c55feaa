package expr

import (
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/decimal"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// CommonType returns the type that holds values of both a and b, as the branches
// of a CASE or a UNION need.
func CommonType(a, b types.Type) (types.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Equal(b) || a.Kind == types.Null:
		return b.Plain(), true
	case b.IsNested():
		return commonNested(a, b)
	case a.IsText() && a.Kind == b.Kind:
		a.Length = max(a.Length, b.Length)
		return a, true
	case a.IsNumeric() && b.Kind == types.Decimal:
		a = asDecimal(a)
		whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
		precision := min(whole+max(a.Scale, b.Scale), types.MaxPrecision)
		return types.DecimalOf(precision, precision-whole), true
	case a.IsNumeric() && b.IsNumeric(), a.Kind == types.Date && b.IsTimestamp():
		return b, true
	case a.IsTimestamp() && b.IsTimestamp():
		return timestampType, true
	default:
		return stringType, (a.IsText() || b.IsText()) && a.Kind != types.Boolean && b.Kind != types.Binary
	}
}

// SameForm reports whether two types are equal and have one Arrow type, which also says what may be NULL within a value.
func SameForm(a, b types.Type) bool {
	return a.Equal(b) && (!a.IsNested() || arrow.TypeEqual(column.ArrowType(a), column.ArrowType(b)))
}

// asDecimal returns the decimal type that holds an integer type. Other types stay as they are.
func asDecimal(t types.Type) types.Type {
	if !t.IsInteger() {
		return t
	}
	return types.DecimalOf([...]int{3, 5, 10, 19}[t.Kind-types.TinyInt], 0)
}

func (s *site) castMode() cast.Policy {
	if s.Lenient {
		return cast.Lenient
	}
	return cast.Strict
}

func castTo(t types.Type) builder {
	return func(s *site) (*node, error) { return s.cast(s.args[0], t, s.castMode()) }
}

func (s *site) cast(x *node, to types.Type, mode cast.Policy) (*node, error) {
	switch {
	case SameForm(x.typ, to):
		return x, nil
	case !cast.Can(x.typ, to):
		return nil, s.refuseCast(x.typ, to)
	case x.typ.Kind == types.Char && to.Kind == types.String: // Another writer may have stored the padding.
		return s.with(x).trimmed(), nil
	case x.typ.IsText() && to.Kind == types.String:
		return (&node{typ: to, args: []*node{x}, input: x.input, run: x.run}).folded(), nil
	}
	// No policy lets the key of a map become NULL, or equal to another.
	fallible := x.typ.IsNested() || mode == cast.Strict && !widens(x.typ, to)
	return (&node{typ: to, args: []*node{x}, input: x.inputAs(to), fallible: fallible, run: func(b batch) (vector, error) {
		v, err := x.run(b)
		if err != nil {
			return v, err
		}
		arr, err := v.masked(b)
		if err != nil {
			return v, err
		}
		converted, err := cast.To(arr, to, mode)
		if err != nil {
			return v, s.castError(err, mode)
		}
		if converted == arr { // a masked array must not leave, since it only borrows its memory
			return v, nil
		}
		return vector{Array: converted}, nil
	}}).folded(), nil
}

// trimmed is the site's one text argument as a STRING without trailing spaces.
func (s *site) trimmed() *node {
	return s.safe().node(stringType, map1(func(text string) (string, error) { return rtrim(text), nil }))
}

// widens reports whether every value of one type converts to the other.
func widens(from, to types.Type) bool {
	common, ok := CommonType(from, to)
	return ok && common.Equal(to) && to.Precision < types.MaxPrecision || from.IsNumeric() && to.Kind == types.Double
}

func (s *site) castError(err error, mode cast.Policy) error {
	if _, inRow := errors.AsType[*column.RowError](err); inRow && !s.derivedKey && !mode.GivesNull() {
		return syntax.Errorf(s.pos, "%w; try_cast or SET skep.lenient=true gives NULL instead", err)
	}
	return syntax.Errorf(s.pos, "%w", err)
}

// expect converts the arguments to the types that a function takes, of which the last repeats.
func (s *site) expect(want ...types.Type) error {
	for i := range s.args {
		if err := s.convert(i, want[min(i, len(want)-1)]); err != nil {
			return err
		}
	}
	return nil
}

// convert applies an implicit cast to argument i.
func (s *site) convert(i int, to types.Type) (err error) {
	switch from := s.args[i].typ; {
	case !convertsImplicitly(from, to):
		return s.wrongType(i, to.String())
	case from.IsText() && to.IsTime():
		s.args[i] = s.with(s.args[i]).readTime(to)
	default:
		s.args[i], err = s.cast(s.args[i], to, s.castMode())
	}
	return err
}

func convertsImplicitly(from, to types.Type) bool {
	switch {
	case from.Kind == types.Null || from.Kind == to.Kind:
		return true
	case from.IsNested() || to.IsNested():
		return false
	case to.IsText():
		return true
	case from.IsText():
		return to.Kind != types.Boolean
	case to.IsInteger():
		return from.IsInteger() || from.Kind == types.Decimal && from.Scale == 0
	default:
		return to.IsNumeric() && from.IsNumeric() || to.IsTime() && from.IsTime()
	}
}

func (s *site) wrongType(i int, want string) error {
	if s.operator {
		return s.errorf(codeArgumentType, "%s takes %s, not %s", s.name, want, s.args[i].typ)
	}
	return s.errorf(codeArgumentType, "argument %d of %s must be %s, not %s", i+1, s.name, want, s.args[i].typ)
}

// number makes argument i numeric: text and NULL count as DOUBLE.
func (s *site) number(i int) error {
	switch t := s.args[i].typ; {
	case t.IsNumeric():
		return nil
	case t.IsText() || t.Kind == types.Null:
		return s.convert(i, doubleType)
	default:
		return s.wrongType(i, "a number")
	}
}

// unify converts values to their common type, in place.
func (s *site) unify(values []*node) (common types.Type, err error) {
	s.trimConstants(values, true)
	for _, value := range values {
		next, ok := CommonType(common, value.typ)
		if !ok {
			return common, s.errorf(codeArgumentType, "%s cannot mix %s and %s; cast one of them", s.name, common, value.typ)
		}
		common = next
	}
	for i, value := range values {
		if values[i], err = s.cast(value, common, s.castMode()); err != nil {
			break
		}
	}
	return common, err
}

// trimConstants drops the trailing zeros of decimal constants that meet other expressions.
// Hive does, and the scale of a result such as price * 1.10 depends on it.
// Outside arithmetic it does so to literals only, and a CAST keeps its type.
func (s *site) trimConstants(values []*node, literalsOnly bool) {
	if !slices.ContainsFunc(s.args, func(n *node) bool { return n.value == nil }) {
		return
	}
	for i, n := range values {
		if n.typ.Kind != types.Decimal || n.value == nil || n.isNull() || literalsOnly && !n.written {
			continue
		}
		v, _ := constantOf[decimal.Num](n)
		values[i] = narrowestDecimal(decimal.Trim(v, n.typ.Scale))
	}
}

// byWidth returns the one of four kernels that suits an integer type.
func byWidth(t types.Type, tiny, small, medium, big kernel) kernel {
	return [...]kernel{tiny, small, medium, big}[t.Kind-types.TinyInt]
}
