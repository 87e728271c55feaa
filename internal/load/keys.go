package load

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/internal/source/dataset"
)

// key is a partition key: a column, or a new one that is derived by expr.
type key struct {
	name string
	expr syntax.Expr
}

// parseKeys reads the values of --partition-by.
func parseKeys(lists []string) ([]key, error) {
	var texts []string
	for _, list := range lists {
		texts = append(texts, splitList(list)...)
	}
	keys, err := storedKeys(texts)
	if err != nil {
		return nil, fmt.Errorf("--partition-by: %w", err)
	}
	for _, k := range keys {
		if k.expr == nil && isCall(k.name) {
			return nil, fmt.Errorf("--partition-by: a derived key needs a name, as in name=%s", k.name)
		}
	}
	return keys, nil
}

// isCall tells year(day) from a header such as Price (EUR) or Weight(kg).
func isCall(text string) bool {
	name, _, found := strings.Cut(text, "(")
	return found && slices.ContainsFunc(expr.Functions(), func(f expr.Function) bool { return f.Name == name })
}

// storedKeys reads keys as a table's definition has them.
func storedKeys(texts []string) ([]key, error) {
	keys := make([]key, len(texts))
	for i, text := range texts {
		name, expression, derived := strings.Cut(text, "=")
		if keys[i].name = strings.Trim(name, " \t`"); keys[i].name == "" {
			return nil, fmt.Errorf("the key %q has no name", text)
		}
		if derived {
			var err error
			if keys[i].expr, err = syntax.ParseExpr(expression); err != nil {
				return nil, fmt.Errorf("the key %q: %w", text, err)
			}
		}
	}
	return keys, nil
}

// splitList cuts at commas, but not at those in the parentheses and quotes of an expression.
func splitList(list string) []string {
	var items []string
	start, depth, quote, derived := 0, 0, byte(0), false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '`', derived && (c == '\'' || c == '"'):
			quote = c
		case c == '=':
			derived = true
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth <= 0:
			items, start, derived = append(items, list[start:i]), i+1, false
		}
	}
	return append(items, list[start:])
}

// columns lists what the key is made from.
func (k key) columns() []string {
	if k.expr == nil {
		return []string{k.name}
	}
	return syntax.ColumnNames(k.expr)
}

// formatKeys writes keys for a table's definition, with each column under its name in the plan.
func formatKeys(keys []key, plan *dataset.Plan) (texts []string, err error) {
	texts = make([]string, len(keys))
	for i, k := range keys {
		if k.expr == nil {
			if texts[i], err = plan.Column(k.name); err != nil {
				return nil, err
			}
			continue
		}
		if err := plan.Resolve(k.expr); err != nil {
			return nil, err
		}
		texts[i] = dataset.SnakeCase(k.name) + "=" + syntax.Format(k.expr)
	}
	return texts, nil
}
