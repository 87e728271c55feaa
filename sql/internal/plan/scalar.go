package plan

import (
	"iter"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// Scalar is an expression over a plan's columns. It stays a recipe until
// [Scalar.Compile], since a column's place in a batch is known only then.
type Scalar struct {
	// Column is set if the scalar is just that column.
	Column *Column

	args   []*Scalar
	build  func(args []expr.Expr) (expr.Expr, error)
	sample expr.Expr   // built on stand-ins for the columns, to tell the type
	source syntax.Expr // what was written, if anything
	op     syntax.Op   // And, Or, Eq or NullSafeEq if args are its two operands
	size   int         // of the tree

	volatile bool // two evaluations may differ
	fallible bool // some values give an error
}

// Ref returns the scalar that reads c.
func Ref(c *Column) *Scalar { return &Scalar{Column: c, sample: expr.Column(0, c.Type), size: 1} }

// Type is the type of the scalar's values.
func (s *Scalar) Type() types.Type { return s.sample.Type() }

// Compile returns s for batches in which each column is at the given index.
func (s *Scalar) Compile(index map[*Column]int) (expr.Expr, error) {
	if s.Column != nil {
		return expr.Column(index[s.Column], s.Column.Type), nil
	}
	if len(s.args) == 0 {
		return s.sample, nil
	}
	args, err := tryEach(s.args, func(arg *Scalar) (expr.Expr, error) { return arg.Compile(index) })
	if err != nil {
		return nil, err
	}
	return s.build(args)
}

// IndexOf gives the place of each column in batches that have them in this order.
func IndexOf(columns []*Column) map[*Column]int {
	index := make(map[*Column]int, len(columns))
	for i, c := range columns {
		index[c] = i
	}
	return index
}

// Columns yields the columns that s reads, once for each mention.
func (s *Scalar) Columns() iter.Seq[*Column] {
	return func(yield func(*Column) bool) { s.visit(yield) }
}

func (s *Scalar) visit(yield func(*Column) bool) bool {
	if s.Column != nil {
		return yield(s.Column)
	}
	for _, arg := range s.args {
		if !arg.visit(yield) {
			return false
		}
	}
	return true
}

func (s *Scalar) readsColumns() bool {
	for range s.Columns() {
		return true
	}
	return false
}

func (s *Scalar) String() string {
	switch {
	case s.Column != nil:
		return s.Column.Name
	case s.op != "":
		return "(" + s.args[0].String() + " " + string(s.op) + " " + s.args[1].String() + ")"
	case s.source != nil:
		return syntax.Format(s.source)
	default:
		return s.args[0].String()
	}
}

func join(list []*Scalar, separator string) string {
	return strings.Join(each(list, (*Scalar).String), separator)
}

func derive(build func([]expr.Expr) (expr.Expr, error), args ...*Scalar) (*Scalar, error) {
	sample, err := build(each(args, func(arg *Scalar) expr.Expr { return arg.sample }))
	if err != nil {
		return nil, err
	}
	s := &Scalar{build: build, sample: sample, volatile: !expr.Deterministic(sample), fallible: expr.CanFail(sample)}
	return s.withArgs(args), nil
}

func (s *Scalar) withArgs(args []*Scalar) *Scalar {
	changed := *s
	changed.args, changed.size = args, 1
	for _, arg := range args {
		changed.size += arg.size
		changed.volatile = changed.volatile || arg.volatile
		changed.fallible = changed.fallible || arg.fallible
	}
	return &changed
}

// substitute returns s with columns replaced by their definitions.
func (s *Scalar) substitute(definitions map[*Column]*Scalar) *Scalar {
	if s.Column == nil {
		return s.withArgs(each(s.args, func(arg *Scalar) *Scalar { return arg.substitute(definitions) }))
	}
	switch definition := definitions[s.Column]; {
	case definition == nil:
		return s
	case definition.readsColumns():
		return definition
	default:
		// A constant operand can change an operator's types, so it has to go on looking like a column.
		hide := func(args []expr.Expr) (expr.Expr, error) { return struct{ expr.Expr }{args[0]}, nil }
		return (&Scalar{build: hide, sample: s.sample}).withArgs([]*Scalar{definition})
	}
}

// evaluate computes s for rows that hold the given values of its columns.
func (s *Scalar) evaluate(columns []*Column, arrays []arrow.Array, rows int) (arrow.Array, error) {
	index, fields := map[*Column]int{}, make([]arrow.Field, len(columns))
	for i, c := range columns {
		index[c], fields[i] = i, arrow.Field{Type: arrays[i].DataType()}
	}
	compiled, err := s.Compile(index)
	if err != nil {
		return nil, err
	}
	return compiled.Eval(array.NewRecord(arrow.NewSchema(fields, nil), arrays, int64(rows)))
}

// binder makes scalars, leaving operators, functions and casts to package expr.
type binder struct{ opts expr.Options }

// bind makes a scalar of e. resolve is asked first at every node, and returns nil to pass.
func (b binder) bind(e syntax.Expr, resolve func(syntax.Expr) (*Scalar, error)) (*Scalar, error) {
	var args []*Scalar
	leaves := map[syntax.Expr]int{}
	var err error
	syntax.Walk(e, func(node syntax.Expr) bool {
		if _, seen := leaves[node]; seen || err != nil {
			return false
		}
		var arg *Scalar
		if arg, err = resolve(node); arg != nil {
			leaves[node], args = len(args), append(args, arg)
		}
		return arg == nil && err == nil
	})
	if err != nil {
		return nil, err
	}
	if i, whole := leaves[e]; whole {
		return args[i], nil
	}
	s, err := derive(func(bound []expr.Expr) (expr.Expr, error) {
		return (&expr.Binder{Options: b.opts, Resolve: func(node syntax.Expr) (expr.Expr, error) {
			if i, ok := leaves[node]; ok {
				return bound[i], nil
			}
			return nil, nil
		}}).Bind(e)
	}, args...)
	if err != nil {
		return nil, err
	}
	s.source = e
	return s, nil
}

// compose makes a scalar of the expression that form builds around operands.
func (b binder) compose(form func(operands []syntax.Expr) syntax.Expr, operands ...*Scalar) (*Scalar, error) {
	meaning := map[syntax.Expr]*Scalar{}
	names := each(operands, func(operand *Scalar) syntax.Expr {
		name := &syntax.ColumnRef{Name: "_"}
		if operand.Column != nil {
			name.Name = operand.Column.Name
		}
		meaning[name] = operand
		return name
	})
	return b.bind(form(names), func(node syntax.Expr) (*Scalar, error) { return meaning[node], nil })
}

func (b binder) constant(kind syntax.LiteralKind, text string, t types.Type) (*Scalar, error) {
	return b.compose(func([]syntax.Expr) syntax.Expr {
		return &syntax.Cast{X: &syntax.Literal{Kind: kind, Text: text}, Type: t}
	})
}

func number(n int64) syntax.Expr {
	return &syntax.Literal{Kind: syntax.NumberLiteral, Text: strconv.FormatInt(n, 10)}
}

func (b binder) binary(op syntax.Op, pos syntax.Pos, left, right *Scalar) (*Scalar, error) {
	s, err := b.compose(func(x []syntax.Expr) syntax.Expr {
		return &syntax.Binary{Pos: pos, Op: op, Left: x[0], Right: x[1]}
	}, left, right)
	if err == nil {
		s.op = op
	}
	return s, err
}

func (b binder) not(s *Scalar) (*Scalar, error) {
	return b.compose(func(x []syntax.Expr) syntax.Expr { return &syntax.Unary{Op: syntax.Not, X: x[0]} }, s)
}

func (b binder) call(name string, pos syntax.Pos, args ...*Scalar) (*Scalar, error) {
	return b.compose(func(x []syntax.Expr) syntax.Expr { return &syntax.Call{Pos: pos, Name: name, Args: x} }, args...)
}

func (b binder) member(s *Scalar, name string) (*Scalar, error) {
	return b.compose(func(x []syntax.Expr) syntax.Expr { return &syntax.Field{X: x[0], Name: name} }, s)
}

func (b binder) cast(s *Scalar, to types.Type, pos syntax.Pos) (*Scalar, error) {
	if expr.SameForm(s.Type(), to) {
		return s, nil
	}
	return derive(func(args []expr.Expr) (expr.Expr, error) {
		return (&expr.Binder{Options: b.opts}).Cast(args[0], to, pos)
	}, s)
}

// boolean checks that s can serve as a condition.
func (b binder) boolean(s *Scalar, pos syntax.Pos) (*Scalar, error) {
	if s.Type().Kind == types.Boolean {
		return s, nil
	}
	return derive(func(args []expr.Expr) (expr.Expr, error) {
		return (&expr.Binder{Options: b.opts}).Condition(args[0], pos)
	}, s)
}

// comparable converts two scalars to the one type in which = would compare them.
func (b binder) comparable(sides [2]*Scalar, pos syntax.Pos) (converted [2]*Scalar, err error) {
	for i, side := range sides {
		converted[i], err = derive(func(args []expr.Expr) (expr.Expr, error) {
			pair := [2]expr.Expr{sides[0].sample, sides[1].sample}
			pair[i] = args[0]
			var err error
			pair[0], pair[1], err = (&expr.Binder{Options: b.opts}).Comparable(pair[0], pair[1], pos)
			return pair[i], err
		}, side)
		if err != nil {
			return converted, err
		}
		if converted[i].sample == side.sample {
			converted[i] = side
		}
	}
	return converted, nil
}
