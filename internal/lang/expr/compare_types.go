package expr

import (
	"math"
	"strings"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/types"
)

// unifyForComparison converts the arguments to the type in which the first compares
// with the others. As in Hive, text that does not convert makes the comparison NULL;
// but such a constant, unless blank, is taken for a slip and refused.
func (s *site) unifyForComparison() error {
	common, err := s.comparisonType()
	if err != nil {
		return err
	}
	for i, arg := range s.args {
		mode := cast.Try
		if arg.typ.IsText() && !s.Lenient {
			if text, ok := constantOf[string](arg); ok && strings.TrimSpace(text) != "" {
				mode = cast.Strict
			}
		}
		if common.Kind == types.Char { // whose padding does not count
			s.args[i] = s.with(arg).trimmed()
		} else if s.args[i], err = s.cast(arg, common, mode); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) comparisonType() (types.Type, error) {
	var common types.Type
	var text []*node
	for _, arg := range s.args {
		if arg.typ.IsText() {
			text = append(text, arg)
			continue
		}
		next, ok := CommonType(common, arg.typ)
		if min(common.Kind, arg.typ.Kind) == types.Boolean && max(common.Kind, arg.typ.Kind) <= types.Double && !ok {
			next, ok = doubleType, true
		}
		if !ok {
			return common, s.errorf(codeArgumentType, "cannot compare %s with %s", common, arg.typ)
		}
		if next.Kind == types.Decimal { // A value that is too large then equals no other, while a rounded one might.
			next.Scale = max(common.Scale, arg.typ.Scale)
		}
		common = next
	}
	if common.IsFloat() && onlyConstantsWiden(s.args) {
		return types.Of(types.Float), nil
	}
	if len(text) == 0 {
		return common, nil
	}
	if common.IsNested() {
		return common, s.errorf(codeArgumentType, "cannot compare %s with %s", common, text[0].typ)
	}
	return comparisonWithText(common, text, len(text) == len(s.args)), nil
}

// onlyConstantsWiden reports whether a FLOAT meets nothing but constants. They then
// compare as FLOAT, so that a stored 0.1 equals the 0.1 that is written.
func onlyConstantsWiden(args []*node) bool {
	found := false
	for _, arg := range args {
		switch {
		case arg.value == nil && arg.typ.Kind != types.Float:
			return false
		case arg.value == nil:
			found = true
		case arg.typ.Kind == types.Double:
			if x, _ := constantOf[float64](arg); math.Abs(x) > math.MaxFloat32 {
				return false
			}
		}
	}
	return found
}

// comparisonWithText returns the type in which values of type t compare with text.
func comparisonWithText(t types.Type, text []*node, onlyText bool) types.Type {
	all := func(test func(*node) bool) bool {
		for _, n := range text {
			if !test(n) {
				return false
			}
		}
		return true
	}
	constants := func(test func(string) bool) bool {
		return all(func(n *node) bool {
			value, ok := constantOf[string](n)
			return ok && test(value)
		})
	}
	switch {
	case onlyText && !all(func(n *node) bool { return n.typ.Kind != types.Char }):
		return types.Of(types.Char)
	case t.Kind == types.Null:
		return stringType
	case t.IsInteger() && constants(func(value string) bool { _, ok := types.ParseInt(value, t.Bits()); return ok }):
		return t
	case t.Kind == types.Decimal && constants(func(value string) bool {
		_, exact, ok := types.ParseDecimal(value, t.Precision, t.Scale)
		return exact && ok
	}):
		return t
	case t.Kind == types.BigInt && all(func(n *node) bool { return n.value == nil }):
		return types.DecimalOf(types.MaxPrecision, 10) // A DOUBLE would confuse long ids.
	case t.IsNumeric():
		return doubleType
	default:
		return t
	}
}
