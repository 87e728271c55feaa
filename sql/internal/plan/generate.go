package plan

import (
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// Unnest gives each row once for each element of an array, or each entry of a map.
type Unnest struct {
	Value *Scalar
	// Outer also gives a row whose Value is NULL or empty, once, with NULL in the new columns.
	Outer bool
	// Position counts a row's elements from 0. Parts are the element, or the key and the value.
	Position *Column
	Parts    []*Column
}

func (op *Unnest) defines() []*Column { return append([]*Column{op.Position}, op.Parts...) }
func (op *Unnest) uses() []*Scalar    { return []*Scalar{op.Value} }

func (op *Unnest) describe() string {
	if op.Outer {
		return "Unnest (outer): " + op.Value.String()
	}
	return "Unnest: " + op.Value.String()
}

func (b *builder) lateralView(view *syntax.LateralView, env environment) (relation, error) {
	left, err := b.from(view.Left, env)
	if err != nil {
		return relation{}, err
	}
	c := &clause{builder: b, name: "LATERAL VIEW", env: env, node: left.node, scope: newScope(left.fields, env.outer)}
	fields, err := c.generate(view.Call, view.Columns, view.Outer)
	if err != nil {
		return relation{}, err
	}
	for i := range fields {
		fields[i].table = view.Alias
	}
	if err := checkAliases(left, relation{fields: fields}, view.Pos); err != nil {
		return relation{}, err
	}
	return relation{node: c.node, fields: slices.Concat(left.fields, fields)}, nil
}

// loneGenerator returns the call of a generator that a select list is, or nil.
func loneGenerator(items []syntax.SelectItem) (*syntax.Call, error) {
	for _, item := range items {
		call, ok := item.Expr.(*syntax.Call)
		switch ok = ok && expr.IsGenerator(call.Name); {
		case ok && len(items) == 1:
			return call, nil
		case !ok && item.Columns != nil:
			return nil, syntax.Errorf(item.Expr.Position(), "only a generator such as explode takes a list of aliases")
		}
	}
	return nil, nil // one among other items is refused where it is bound
}

// selectGenerated plans a select list that is one generator.
func (c *clause) selectGenerated(call *syntax.Call, item syntax.SelectItem) ([]field, error) {
	c.name = "the select list"
	if item.Alias != "" {
		item.Columns = []string{item.Alias}
	}
	return c.generate(call, item.Columns, false)
}

// generate adds the rows of a generator to the plan, and returns their columns, under the given names if there are any.
func (c *clause) generate(call *syntax.Call, names []string, outer bool) ([]field, error) {
	args, err := tryEach(call.Args, c.value)
	if err != nil {
		return nil, err
	}
	value, err := derive(func(args []expr.Expr) (expr.Expr, error) {
		return (&expr.Binder{Options: c.binder.opts}).Generator(call, args)
	}, args...)
	if err != nil {
		return nil, err
	}
	value.source = call
	var columns []*Column
	switch call.Name {
	case "explode":
		columns = c.unnest(value, outer, "col", "value")[1:]
	case "posexplode":
		columns = c.unnest(value, outer, "val", "val")
	default:
		if value.Type().Kind == types.Array {
			value = Ref(c.unnest(value, outer, "row", "")[1])
		}
		if columns, err = c.spread(value); err != nil {
			return nil, err
		}
	}
	if names != nil && len(names) != len(columns) {
		usual := strings.Join(each(columns, func(c *Column) string { return c.Name }), ", ")
		return nil, syntax.Errorf(call.Pos, "%s gives %d column(s) here (%s), but AS names %d",
			call.Name, len(columns), usual, len(names)).WithCode(syntax.CodeAliasCount)
	}
	for i, name := range names {
		columns[i].Name = name
	}
	return each(columns, func(c *Column) field { return field{name: c.Name, column: c} }), c.spend(len(columns), call.Pos)
}

// unnest returns the columns for the position and the parts, given the names of an array's element and a map's value.
func (c *clause) unnest(value *Scalar, outer bool, elementName, valueName string) []*Column {
	op := &Unnest{Value: value, Outer: outer, Position: &Column{Name: "pos", Type: types.Of(types.Int)}}
	names := []string{elementName}
	if value.Type().Kind == types.Map {
		names = []string{"key", valueName}
	}
	for i, part := range value.Type().Fields {
		op.Parts = append(op.Parts, &Column{Name: names[i], Type: part.Type})
	}
	c.node = over(c.node, op)
	return op.defines()
}

// spread makes a column of each field of a struct, which it computes once.
func (c *clause) spread(value *Scalar) ([]*Column, error) {
	whole, parts := &Compute{}, &Compute{}
	row := Ref(whole.add("row", value))
	columns, err := tryEach(row.Type().Fields, func(f types.Field) (*Column, error) {
		member, err := c.member(row, f.Name)
		if err != nil {
			return nil, err
		}
		return parts.add(f.Name, member), nil
	})
	c.node = computed(computed(c.node, whole), parts)
	return columns, err
}
