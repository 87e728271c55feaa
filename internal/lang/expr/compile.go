package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// Compile binds the expression of a derived key to the columns of a canonical schema,
// ignoring their letter case. It must depend on nothing but the row. Text that a date
// function cannot read is an error here, so that no row slips into the null partition.
func Compile(text string, schema *arrow.Schema) (Expr, error) {
	e, err := syntax.ParseExpr(text)
	if err != nil {
		return nil, err
	}
	b := Binder{Options: Options{derivedKey: true}, Resolve: func(e syntax.Expr) (Expr, error) {
		ref, ok := e.(*syntax.ColumnRef)
		if !ok {
			return nil, nil
		}
		found, err := columnNamed(schema, ref.Name)
		if err != nil {
			return nil, syntax.Errorf(ref.Pos, "%w", err).WithCode(syntax.CodeInvalidColumn)
		}
		return found, nil
	}}
	return b.Bind(e)
}

// columnNamed ignores letter case.
func columnNamed(schema *arrow.Schema, name string) (*node, error) {
	names := column.Names(schema)
	i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
	if i < 0 {
		return nil, fmt.Errorf("there is no column %s%s", name, suggest.Hint(name, names))
	}
	return nodeOf(Column(i, column.TypeOf(schema.Field(i)))), nil
}

// situational marks a function whose value depends on more than its arguments.
func situational(build builder) builder {
	return func(s *site) (*node, error) {
		if s.derivedKey {
			return nil, s.errorf(0, "%s is not deterministic, so a key cannot be derived from it", s.name)
		}
		return build(s)
	}
}
