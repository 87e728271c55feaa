package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// Values is rows of expressions that read no columns.
type Values struct {
	Columns []*Column

	rows     [][]syntax.Expr
	binder   *expr.Binder
	inserted bool // the columns have the types of an insert's target
	volatile bool
}

// Len is the number of rows.
func (op *Values) Len() int { return len(op.rows) }

// Column computes one column for a range of rows. No cell is kept bound, since that takes many times the memory of its syntax.
func (op *Values) Column(c, from, to int) (arrow.Array, error) {
	t := op.Columns[c].Type
	if texts, ok := op.texts(c, from, to); ok {
		// After a failure the cells go one by one, which finds its place, or gives lenient's NULL.
		if all, err := cast.To(texts, t, cast.Strict); err == nil {
			return all, nil
		}
	}
	oneRow := array.NewRecord(arrow.NewSchema(nil, nil), nil, 1)
	var size int64
	cells, err := tryEach(op.rows[from:to], func(row []syntax.Expr) (arrow.Array, error) {
		e := row[c]
		if op.inserted {
			e = asInserted(e, t)
		}
		cell, err := op.binder.Bind(e)
		if err == nil {
			cell, err = op.binder.Cast(cell, t, e.Position())
		}
		if err != nil {
			return nil, err
		}
		value, err := cell.Eval(oneRow)
		if err != nil {
			return nil, err
		}
		if size += column.ArraySize(value); size > expr.MaxBatchBytes {
			return nil, syntax.Errorf(e.Position(), "%w", expr.ErrTooLong)
		}
		return value, nil
	})
	if err != nil {
		return nil, err
	}
	all, places := column.NewChunks(column.ArrowType(t)), make([]column.Place, len(cells))
	for i, cell := range cells {
		all.Add(cell)
		places[i] = column.PlaceOf(i, 0)
	}
	return all.Gather(places)
}

// asInserted makes text of a number that goes into a text column.
func asInserted(e syntax.Expr, t types.Type) syntax.Expr {
	if literal, ok := e.(*syntax.Literal); ok && t.IsText() && isBareNumber(literal) {
		return &syntax.Literal{Pos: literal.Pos, Kind: syntax.StringLiteral, Text: literal.Text}
	}
	return e
}

func isBareNumber(l *syntax.Literal) bool { return l.Kind == syntax.NumberLiteral && l.Suffix == "" }

// texts returns the cells as written, if each is a literal whose text casts to its value in the column.
// As in Hive, a number that is inserted into a text column stays as written, so 00501 keeps its zeros.
func (op *Values) texts(c, from, to int) (_ arrow.Array, ok bool) {
	t, texts := op.Columns[c].Type, array.NewStringBuilder(memory.DefaultAllocator)
	for _, row := range op.rows[from:to] {
		switch l, ok := row[c].(*syntax.Literal); {
		case !ok || !op.inserted:
			return nil, false
		case l.Kind == syntax.NullLiteral:
			texts.AppendNull()
		case l.Kind == syntax.StringLiteral, l.Kind == syntax.BoolLiteral && t.Kind == types.Boolean,
			l.Kind == syntax.DateLiteral && t.Kind == types.Date && len(l.Text) == len(time.DateOnly),
			isBareNumber(l) && (t.IsText() || t.IsNumeric() && !strings.ContainsAny(l.Text, "eE")):
			texts.Append(l.Text)
		default:
			return nil, false
		}
	}
	return texts.NewArray(), true
}

// onlyValues returns the VALUES that body is, or nil.
func onlyValues(body syntax.QueryBody) *syntax.Values {
	if q, ok := body.(*syntax.Query); ok {
		return onlyValues(q.Body)
	}
	v, _ := body.(*syntax.Values)
	return v
}

func (b *builder) values(v *syntax.Values, env environment) (relation, error) {
	c := &clause{builder: b, name: "VALUES", env: env, scope: newScope(nil, env.outer)}
	op, fields := &Values{rows: v.Rows, binder: &expr.Binder{Options: b.opts.Expr}}, make([]field, len(v.Rows[0]))
	typed := v == b.inserted && len(b.opts.ValueTypes) == len(fields)
	op.inserted = typed
	for i := range fields {
		name := fmt.Sprintf("col%d", i+1)
		op.Columns = append(op.Columns, &Column{Name: name})
		if fields[i] = (field{name: name, column: op.Columns[i]}); typed {
			op.Columns[i].Type = b.opts.ValueTypes[i].Plain()
		}
	}
	for _, row := range v.Rows {
		for i, e := range row {
			if _, literal := e.(*syntax.Literal); literal && typed {
				continue
			}
			cell, err := c.value(e)
			if err == nil && !typed {
				err = widen(op.Columns[i], cell.Type(), "VALUES", e.Position())
			}
			if err != nil {
				return relation{}, err
			}
			op.volatile = op.volatile || cell.volatile
		}
	}
	return relation{node: &Node{Op: op}, fields: fields}, nil
}
