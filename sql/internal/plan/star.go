package plan

import (
	"strings"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// expandStar lists the columns of * or table.*, or else the fields of struct.*.
func (c *clause) expandStar(star *syntax.Star) ([]selected, error) {
	name, isShort := dotted(star.Of)
	isMeant := func(f field) bool {
		if star.Of == nil {
			return !f.merged
		}
		return isShort && name.database == "" && name.name == f.table && (name.table == "" || name.table == f.database)
	}
	var items []selected
	for _, f := range c.scope.fields {
		if !f.virtual && isMeant(f) {
			items = append(items, selected{name: f.name, expr: c.scope.pin(f, star.Pos)})
		}
	}
	switch {
	case len(items) > 0:
		return items, nil
	case star.Of == nil:
		return nil, syntax.Errorf(star.Pos, "SELECT * needs a FROM clause")
	case isShort && name.table == "" && !c.scope.has(name):
		return nil, c.scope.unknownTable(name.name, star.Pos)
	}
	members, err := c.membersOf(star.Of)
	return each(members, func(member types.Field) selected {
		name := strings.ToLower(member.Name)
		return selected{name: name, expr: &syntax.Field{Pos: star.Pos, X: star.Of, Name: name}}
	}), err
}

// membersOf returns the fields of the struct that a name with dots leads to.
func (c *clause) membersOf(e syntax.Expr) ([]types.Field, error) {
	var t types.Type
	if ref, ok := c.columnName(e); ok {
		column, _, err := c.scope.resolve(ref)
		if err != nil {
			return nil, err
		}
		t = column.Type
	} else if field, ok := e.(*syntax.Field); ok {
		members, err := c.membersOf(field.X)
		if err != nil {
			return nil, err
		}
		i := types.Index(members, field.Name)
		if i < 0 {
			return nil, syntax.Errorf(field.Pos, "%s has no field %s", syntax.Format(field.X), field.Name)
		}
		t = members[i].Type
	}
	if t.Kind != types.Struct {
		return nil, syntax.Errorf(e.Position(), ".* takes a table or a struct, and %s is %s", syntax.Format(e), t)
	}
	return t.Fields, nil
}
