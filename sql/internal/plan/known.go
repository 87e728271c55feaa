package plan

import "github.com/skeplake/skep/internal/lang/syntax"

// knownValues are the expressions whose values the plan already has.
type knownValues struct {
	columns map[*Column]*Column
	others  map[string][]knownValue // by outline
}

func newKnownValues() knownValues {
	return knownValues{columns: map[*Column]*Column{}, others: map[string][]knownValue{}}
}

type knownValue struct {
	expr  syntax.Expr
	value *Scalar
}

// remember makes later mentions of e read value.
func (c *clause) remember(e syntax.Expr, value *Scalar) {
	if _, constant := e.(*syntax.Literal); constant { // which stays one, as some functions need
		return
	}
	if input := c.inputColumn(e); input != nil {
		c.known.columns[input] = value.Column
		return
	}
	key := c.outline(e)
	c.known.others[key] = append(c.known.others[key], knownValue{expr: e, value: value})
}

func (c *clause) recall(e syntax.Expr) *Scalar {
	if len(c.known.others) == 0 {
		return nil
	}
	for _, known := range c.known.others[c.outline(e)] {
		if c.same(e, known.expr) {
			return known.value
		}
	}
	return nil
}

// same reports whether two expressions differ only in how they spell their columns.
func (c *clause) same(a, b syntax.Expr) bool { return syntax.Equal(a, b, c.inputColumn) }

// outline is equal for expressions that are the same, and seldom for others.
// It reads only the first nodes, since it is asked at every level of a tree.
func (c *clause) outline(e syntax.Expr) string {
	var text []byte
	budget := 32
	syntax.Walk(e, func(e syntax.Expr) bool {
		if budget--; budget < 0 {
			return false
		}
		if input := c.inputColumn(e); input != nil {
			text = append(text, input.Name...)
			return false
		}
		switch e := e.(type) {
		case *syntax.Literal:
			text = append(text, e.Text[:min(len(e.Text), 64)]...)
		case *syntax.Field:
			text = append(text, e.Name...)
		}
		text = append(text, ' ')
		return true
	})
	return string(text)
}
