package plan

import (
	"slices"
	"strconv"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// The functions that need a window. lag and lead are planned as a FirstValue on a frame of one row.
const (
	RowNumber   Function = "row_number"
	Rank        Function = "rank"
	DenseRank   Function = "dense_rank"
	PercentRank Function = "percent_rank"
	CumeDist    Function = "cume_dist"
	Ntile       Function = "ntile"
	FirstValue  Function = "first_value"
	LastValue   Function = "last_value"
	// FirstNotNull and LastNotNull are the two above with true as their second argument.
	FirstNotNull Function = "first_value skipping NULL"
	LastNotNull  Function = "last_value skipping NULL"

	lag  Function = "lag"
	lead Function = "lead"
)

func isWindowFunction(name string) bool {
	return slices.Contains([]Function{RowNumber, Rank, DenseRank, PercentRank, CumeDist, Ntile, FirstValue, LastValue, lag, lead}, Function(name))
}

func (c *clause) windowCall(call *syntax.Call) (*Scalar, error) {
	aggregate := aggregateNamed(call.Name) != ""
	switch {
	case !aggregate && !isWindowFunction(call.Name):
		return nil, syntax.Errorf(call.Pos, "%s is not a window function or an aggregate", call.Name).WithCode(syntax.CodeInvalidFunction)
	case c.closed == "DISTINCT":
		return nil, c.lost(call)
	case !c.windows:
		return nil, syntax.Errorf(call.Pos, "the window function %s cannot be used in %s; select it in a subquery first", call.Name, c.name)
	case call.Distinct && !aggregate:
		return nil, syntax.Errorf(call.Pos, "%s cannot take DISTINCT", call.Name)
	}
	name := c.name
	c.name, c.windows = "another window function", false
	defer func() { c.name, c.windows = name, true }()

	op := &Window{}
	var err error
	if op.PartitionBy, err = tryEach(call.Over.PartitionBy, c.value); err != nil {
		return nil, err
	}
	if op.OrderBy, err = sortKeys(call.Over.OrderBy, c.value); err != nil {
		return nil, err
	}
	value, err := c.addCall(op, call)
	if err != nil {
		return nil, err
	}
	if last, ok := c.node.Op.(*Window); ok && c.window != nil && c.sameOrder(c.window, call.Over) {
		last.Calls = append(last.Calls, op.Calls...)
	} else {
		c.node, c.window = over(c.node, op), call.Over
	}
	return value, nil
}

// keepsFirstRows reports whether the window only numbers rows, and a condition is false of all but number 1.
func (op *Window) keepsFirstRows(condition Condition) bool {
	if len(op.Calls) != 1 || op.Calls[0].Function != RowNumber || !setOf(results(op.Calls)).covers(condition.Scalar) {
		return false
	}
	compiled, err := condition.Compile(IndexOf(results(op.Calls)))
	if err != nil {
		return false
	}
	test := expr.Implied(compiled, []string{"number"})
	return slices.Equal(test.Values, []any{int64(1)}) && (test.Op == predicate.In || test.Op == predicate.LessEq) &&
		test.Type.IsInteger()
}

// sameOrder reports whether two windows can share one sort.
func (c *clause) sameOrder(a, b *syntax.Window) bool {
	return slices.EqualFunc(a.PartitionBy, b.PartitionBy, c.same) && slices.EqualFunc(a.OrderBy, b.OrderBy, func(a, b syntax.OrderItem) bool {
		return a.Desc == b.Desc && a.NullsFirst == b.NullsFirst && c.same(a.Expr, b.Expr)
	})
}

func (c *clause) addCall(op *Window, call *syntax.Call) (*Scalar, error) {
	var bound *Call
	var err error
	switch f := Function(call.Name); f {
	case lag, lead:
		return c.neighbour(op, call)
	case FirstValue, LastValue:
		bound, err = c.edgeValue(call)
	case RowNumber, Rank, DenseRank, PercentRank, CumeDist, Ntile:
		bound, err = c.ranking(call)
	default:
		bound, err = c.aggregate(call)
	}
	if err != nil {
		return nil, err
	}
	if bound.Frame, err = c.frame(call.Over.Frame, op.OrderBy); err != nil {
		return nil, err
	}
	op.Calls = append(op.Calls, bound)
	switch {
	case !bound.Distinct || bound.Frame.Start.Rows == -syntax.Unbounded:
		return Ref(bound.Column), nil
	case collects(bound.Function):
		bound.Distinct = false
		return c.call("array_distinct", call.Pos, Ref(bound.Column))
	default:
		return nil, syntax.Errorf(call.Pos, "DISTINCT is not supported in a window that does not start at UNBOUNDED PRECEDING")
	}
}

func newCall(call *syntax.Call, f Function, result types.Type, args ...*Scalar) *Call {
	return &Call{Pos: call.Pos, Function: f, Args: args, Column: &Column{Name: syntax.Format(call), Type: result}}
}

func (c *clause) ranking(call *syntax.Call) (*Call, error) {
	bound := newCall(call, Function(call.Name), types.Of(types.Int))
	switch bound.Function {
	case PercentRank, CumeDist:
		bound.Column.Type = types.Of(types.Double)
	case Ntile:
		err := checkArguments(call, 1, 1)
		if err == nil {
			bound.Buckets, err = c.wholeNumber(call, 0, 1)
		}
		return bound, err
	}
	return bound, checkArguments(call, 0, 0)
}

func (c *clause) edgeValue(call *syntax.Call) (*Call, error) {
	if err := checkArguments(call, 1, 2); err != nil {
		return nil, err
	}
	value, err := c.value(call.Args[0])
	if err != nil {
		return nil, err
	}
	bound := newCall(call, Function(call.Name), value.Type(), value)
	if len(call.Args) == 1 {
		return bound, nil
	}
	switch skip, err := c.constantText(call.Args[1]); {
	case err != nil:
		return nil, err
	case skip == "true" && bound.Function == FirstValue:
		bound.Function = FirstNotNull
	case skip == "true":
		bound.Function = LastNotNull
	case skip != "false":
		return nil, syntax.Errorf(call.Args[1].Position(), "the second argument of %s must be TRUE, to skip NULLs, or FALSE", call.Name)
	}
	return bound, nil
}

// neighbour plans lag or lead(value [, distance [, default]]).
func (c *clause) neighbour(op *Window, call *syntax.Call) (*Scalar, error) {
	if err := checkArguments(call, 1, 3); err != nil {
		return nil, err
	}
	args, err := tryEach(call.Args, c.value)
	if err != nil {
		return nil, err
	}
	at := Bound{Rows: 1}
	if len(args) > 1 {
		if at.Rows, err = c.wholeNumber(call, 1, 0); err != nil {
			return nil, err
		}
	}
	if Function(call.Name) == lag {
		at.Rows = -at.Rows
	}
	value := newCall(call, FirstValue, args[0].Type(), args[0])
	value.Frame = Frame{Start: at, End: at}
	if op.Calls = append(op.Calls, value); len(args) < 3 {
		return Ref(value.Column), nil
	}
	fallback, err := c.cast(args[2], value.Column.Type, call.Args[2].Position())
	if err != nil {
		return nil, err
	}
	// The default stands in for a row that is not there, and not for a NULL.
	rows := newCall(call, Count, types.Of(types.BigInt))
	rows.Frame, op.Calls = value.Frame, append(op.Calls, rows)
	return c.compose(func(x []syntax.Expr) syntax.Expr {
		absent := syntax.When{Cond: number(0), Then: x[1]}
		return &syntax.Case{Pos: call.Pos, Operand: x[0], Whens: []syntax.When{absent}, Else: x[2]}
	}, Ref(rows.Column), fallback, Ref(value.Column))
}

func (c *clause) wholeNumber(call *syntax.Call, arg int, least int64) (int64, error) {
	text, err := c.constantText(call.Args[arg])
	if err != nil {
		return 0, err
	}
	n, ok := types.ParseInt(text, 32)
	if !ok || n < least {
		return 0, syntax.Errorf(call.Args[arg].Position(), "%s needs a constant INT of at least %d here", call.Name, least)
	}
	return n, nil
}

// constantText prints the value of e, or returns "" if it is not a constant.
func (c *clause) constantText(e syntax.Expr) (string, error) {
	s, err := c.value(e)
	if err != nil || s.readsColumns() || s.volatile {
		return "", err
	}
	value, err := s.evaluate(nil, nil, 1)
	if err != nil {
		return "", err
	}
	return string(column.AppendText(nil, value, 0)), nil
}

func (c *clause) frame(written *syntax.Frame, order []SortKey) (frame Frame, err error) {
	if written == nil {
		written = &syntax.Frame{Range: true, Start: -syntax.Unbounded}
	}
	if frame.Start, err = c.bound(written, written.Start, order); err != nil {
		return frame, err
	}
	frame.End, err = c.bound(written, written.End, order)
	return frame, err
}

func (c *clause) bound(frame *syntax.Frame, offset int64, order []SortKey) (Bound, error) {
	switch {
	case !frame.Range || offset == syntax.Unbounded || offset == -syntax.Unbounded:
		return Bound{Rows: offset}, nil
	case offset == 0:
		return Bound{Peers: true}, nil
	case len(order) != 1 || !order[0].Value.Type().IsNumeric() && order[0].Value.Type().Kind != types.Date:
		return Bound{}, syntax.Errorf(frame.Pos, "RANGE with a distance is not supported unless the window is ordered by one number or date")
	}
	if order[0].Descending {
		offset = -offset
	}
	key := order[0].Value
	edge, err := c.compose(func(x []syntax.Expr) syntax.Expr {
		distance := &syntax.Literal{Pos: frame.Pos, Kind: syntax.NumberLiteral, Text: strconv.FormatInt(offset, 10)}
		if key.Type().Kind == types.Date {
			return &syntax.Call{Pos: frame.Pos, Name: "date_add", Args: append(x, distance)}
		}
		distance.Suffix = "BD" // so that no integer overflows
		return &syntax.Binary{Pos: frame.Pos, Op: syntax.Plus, Left: x[0], Right: distance}
	}, key)
	if err != nil {
		return Bound{}, err
	}
	key, err = c.cast(key, edge.Type(), frame.Pos)
	return Bound{Key: key, Edge: edge}, err
}
