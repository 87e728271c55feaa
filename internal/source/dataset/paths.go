package dataset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// This file finds the parts of nested columns that flags and expressions name.

// chooseParts hands the choices of --type for the fields of an output down to its parts.
func (p *Plan) chooseParts(o *output) error {
	for _, choice := range o.choices {
		part, rest := o.partAt(choice.column)
		switch {
		case part == nil:
			hint := suggest.Hint(SnakeCase(choice.column), namesOf(o.parts.outputs))
			return p.unlessUnsettled(fmt.Errorf("--type: %s has no field %s%s", o.path(), cells.Printable(choice.column), hint))
		case rest != "":
			part.choices = append(part.choices, typeChoice{rest, choice.t})
		default:
			part.isMapKey = false
			if err := p.choose(part, choice.t); err != nil {
				return err
			}
		}
	}
	return nil
}

// partAt returns the part that a path begins with, or nil, and the rest of the path.
// The path to a field of the structs in an array or a map need not name the element or the value.
func (o *output) partAt(path string) (part *output, rest string) {
	named := func(name string) *output {
		if i, found, _ := o.parts.names.find(name); found {
			return o.parts.outputs[i]
		}
		return nil
	}
	if !o.parts.names.knows(path) {
		if part, rest := splitPath(path, named); part != nil {
			return part, rest
		}
	}
	if part = named(path); part == nil && o.Type.Kind != types.Struct {
		return o.parts.outputs[len(o.parts.outputs)-1], path
	}
	return part, ""
}

// splitPath cuts a path at the first dot that follows the name of an output.
func splitPath(path string, named func(name string) *output) (first *output, rest string) {
	for at, c := range path {
		if c != '.' || at == len(path)-1 {
			continue
		}
		if first = named(strings.Trim(path[:at], "`")); first != nil {
			return first, path[at+1:]
		}
	}
	return nil, ""
}

// nestedColumnAt returns the nested column that a path such as buyer.zip begins with, or nil, and the rest of the path.
func (p *Plan) nestedColumnAt(path string) (*output, string) {
	if p.names.knows(path) {
		return nil, ""
	}
	return splitPath(path, func(name string) *output {
		out, err := p.findInput(name)
		if err != nil || !out.Type.IsNested() && !slices.ContainsFunc(out.feeds, (*feed).hasParts) {
			return nil
		}
		return out
	})
}

// Resolve gives the columns and fields in an expression the names that they have in the table.
func (p *Plan) Resolve(e syntax.Expr) (err error) {
	syntax.Walk(e, func(e syntax.Expr) bool {
		if ref, ok := e.(*syntax.ColumnRef); ok && err == nil {
			var name string
			if name, err = p.Column(ref.Name); err == nil {
				ref.Name = name
			}
		}
		p.resolveField(e)
		return true
	})
	return err
}

// resolveField lets the user write a field as the files do, as in buyer.zipCode.
func (p *Plan) resolveField(e syntax.Expr) {
	if field, ok := e.(*syntax.Field); ok {
		if out := p.outputOf(field); out != nil {
			field.Name = out.Name
		}
	}
}

// outputOf returns the column or the part that an expression names, or nil.
func (p *Plan) outputOf(e syntax.Expr) *output {
	switch e := e.(type) {
	case *syntax.ColumnRef:
		out, _ := p.findInput(e.Name)
		return out
	case *syntax.Index:
		if out := p.outputOf(e.X); out != nil && out.Type.Kind != types.Struct && len(out.parts.outputs) > 0 {
			return out.parts.outputs[len(out.parts.outputs)-1]
		}
	case *syntax.Field:
		out := p.outputOf(e.X)
		for out != nil && out.Type.Kind == types.Array && len(out.parts.outputs) > 0 {
			out = out.parts.outputs[0]
		}
		if out == nil || out.Type.Kind != types.Struct {
			return nil
		}
		if i, found, _ := out.parts.names.find(e.Name); found {
			return out.parts.outputs[i]
		}
	}
	return nil
}
