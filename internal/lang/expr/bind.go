package expr

import (
	"time"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// Hive's codes for arguments of the wrong kind.
const (
	codeWrongArguments = 10014
	codeArgumentType   = 10016
)

// Options is what a statement's expressions know of their session.
type Options struct {
	Lenient  bool      // failed casts, overflow and division by zero give NULL
	Now      time.Time // the time of the statement
	Database string
	Params   []Expr // the values of the ? placeholders

	// derivedKey refuses functions that depend on more than the row, and text that is no date.
	derivedKey bool
}

// Binder gives expressions their meaning.
type Binder struct {
	Options
	// Resolve, if set, is asked first at every node. It supplies columns, aggregates
	// and subqueries, and returns nil, nil for what the Binder should handle.
	Resolve func(syntax.Expr) (Expr, error)
}

// site is one use of an operator or function.
type site struct {
	Options
	pos        syntax.Pos
	name       string
	operator   bool
	volatile   bool
	infallible bool // the kernel has a value, or NULL, for every row
	args       []*node
}

func (s *site) errorf(code int, format string, args ...any) error {
	return syntax.Errorf(s.pos, format, args...).WithCode(code)
}

// with returns the same site with other arguments.
func (s site) with(args ...*node) *site {
	s.args, s.infallible = args, false
	return &s
}

// safe returns the same site for a kernel that no row can make fail.
func (s site) safe() *site {
	s.infallible = true
	return &s
}

// Bind checks e and returns it ready to evaluate. Its errors are *syntax.Error.
func (b *Binder) Bind(e syntax.Expr) (Expr, error) {
	return exported(b.bind(e))
}

// Cast converts e as CAST does.
func (b *Binder) Cast(e Expr, to types.Type, pos syntax.Pos) (Expr, error) {
	s := b.site(pos, "CAST")
	return exported(s.cast(nodeOf(e), to, s.castMode()))
}

// Condition returns e as the BOOLEAN that WHERE, ON and HAVING need.
func (b *Binder) Condition(e Expr, pos syntax.Pos) (Expr, error) {
	s := b.site(pos, "a condition").with(nodeOf(e))
	err := s.expect(booleanType)
	return exported(s.args[0], err)
}

// Comparable converts x and y to the one type in which = compares them, as the keys of a join need.
func (b *Binder) Comparable(x, y Expr, pos syntax.Pos) (left, right Expr, err error) {
	s := b.site(pos, "=").with(nodeOf(x), nodeOf(y))
	if err := s.unifyForComparison(); err != nil {
		return nil, nil, err
	}
	return s.args[0], s.args[1], nil
}

// exported keeps a nil node from becoming a non-nil Expr.
func exported(n *node, err error) (Expr, error) {
	if err != nil {
		return nil, err
	}
	return n, nil
}

func (b *Binder) site(pos syntax.Pos, name string) *site {
	return &site{Options: b.Options, pos: pos, name: name, operator: true}
}

// apply binds the operands of an operator, then the operator.
func (b *Binder) apply(pos syntax.Pos, name string, build builder, operands ...syntax.Expr) (*node, error) {
	s := b.site(pos, name)
	for _, operand := range operands {
		arg, err := b.bind(operand)
		if err != nil {
			return nil, err
		}
		s.args = append(s.args, arg)
	}
	return build(s)
}

func (b *Binder) bind(e syntax.Expr) (*node, error) {
	if b.Resolve != nil {
		if resolved, err := b.Resolve(e); err != nil {
			return nil, err
		} else if resolved != nil {
			return nodeOf(resolved), nil
		}
	}
	switch e := e.(type) {
	case *syntax.Literal:
		return bindLiteral(e)
	case *syntax.Param:
		if e.Index >= len(b.Params) {
			return nil, syntax.Errorf(e.Pos, "no value was given for placeholder %d", e.Index+1)
		}
		return nodeOf(b.Params[e.Index]), nil
	case *syntax.Unary:
		return b.apply(e.Pos, string(e.Op), unaryOperator(e.Op), e.X)
	case *syntax.Binary:
		return b.bindBinary(e)
	case *syntax.IsNull:
		return b.apply(e.Pos, "IS NULL", negatedIf(e.Not, isNull), e.X)
	case *syntax.Between:
		return b.apply(e.Pos, "BETWEEN", negatedIf(e.Not, between), e.X, e.Low, e.High)
	case *syntax.In:
		return b.apply(e.Pos, "IN", negatedIf(e.Not, in), append([]syntax.Expr{e.X}, e.List...)...)
	case *syntax.Case:
		return b.bindCase(e)
	case *syntax.Cast:
		if e.Try {
			return b.apply(e.Pos, "TRY_CAST", func(s *site) (*node, error) { return s.cast(s.args[0], e.Type.Plain(), cast.Try) }, e.X)
		}
		return b.apply(e.Pos, "CAST", castTo(e.Type.Plain()), e.X)
	case *syntax.Call:
		return b.bindCall(e)
	case *syntax.Index:
		return b.apply(e.Pos, "[]", subscript, e.X, e.Index)
	case *syntax.Field:
		return b.apply(e.Pos, "."+e.Name, member(e.Name), e.X)
	default:
		return nil, refuse(e)
	}
}

// refuse explains a node that Resolve did not take and the Binder cannot.
func refuse(e syntax.Expr) error {
	switch e := e.(type) {
	case *syntax.ColumnRef:
		return syntax.Errorf(e.Pos, "there is no column %s here", e.Name).WithCode(syntax.CodeInvalidColumn)
	case *syntax.Star:
		return syntax.Errorf(e.Pos, "* cannot be part of an expression")
	case *syntax.Interval:
		return syntax.Errorf(e.Pos, "an INTERVAL value is not supported here; add it to a date or timestamp, or subtract it from one")
	case *syntax.Exists:
		return syntax.Errorf(e.Pos, "EXISTS is not supported here")
	default:
		return syntax.Errorf(e.Position(), "a subquery is not supported here")
	}
}

func (b *Binder) bindBinary(e *syntax.Binary) (*node, error) {
	if interval, ok := e.Right.(*syntax.Interval); ok && (e.Op == syntax.Plus || e.Op == syntax.Minus) {
		return b.apply(e.Pos, string(e.Op), addInterval(interval.Unit, e.Op == syntax.Minus), e.Left, interval.Value)
	}
	if interval, ok := e.Left.(*syntax.Interval); ok && e.Op == syntax.Plus {
		return b.apply(e.Pos, string(e.Op), addInterval(interval.Unit, false), e.Right, interval.Value)
	}
	return b.apply(e.Pos, string(e.Op), binaryOperator(e.Op), e.Left, e.Right)
}

func unaryOperator(op syntax.Op) builder {
	switch op {
	case syntax.Not:
		return not
	case syntax.Minus:
		return negative
	case syntax.BitNot:
		return bitNot
	default:
		return positive
	}
}

func binaryOperator(op syntax.Op) builder {
	switch op {
	case syntax.And:
		return and
	case syntax.Or:
		return or
	case syntax.Eq, syntax.NotEq, syntax.Less, syntax.LessEq, syntax.Greater, syntax.GreaterEq:
		return comparison(op)
	case syntax.NullSafeEq:
		return nullSafeEqual
	case syntax.Like:
		return like
	case syntax.RLike:
		return rlike
	case syntax.Concat:
		return concat
	case syntax.BitAnd, syntax.BitOr, syntax.BitXor:
		return bitwise(op)
	default:
		return arithmetic(op)
	}
}

func (b *Binder) bindCase(e *syntax.Case) (*node, error) {
	var operands []syntax.Expr
	for _, when := range e.Whens {
		operands = append(operands, when.Cond, when.Then)
	}
	if e.Else != nil {
		operands = append(operands, e.Else)
	}
	if e.Operand != nil {
		return b.apply(e.Pos, "CASE", simpleCase, append([]syntax.Expr{e.Operand}, operands...)...)
	}
	return b.apply(e.Pos, "CASE", searchedCase, operands...)
}
