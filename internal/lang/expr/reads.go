package expr

import (
	"slices"

	"github.com/skeplake/skep/internal/data/types"
)

// Path names a part of a value by the fields of structs that lead to it. It passes through arrays, and
// through maps to their values, with no name. An empty Path is the whole value.
type Path = []string

// Reads calls read for each part of an input column that is needed to compute one part of e.
func Reads(e Expr, part Path, read func(column int, part Path)) {
	n := nodeOf(e)
	if n.isColumn {
		read(n.input.column, part)
	}
	for i, arg := range n.args {
		if i == 0 && n.reads != nil {
			Reads(arg, n.reads(part), read)
		} else {
			Reads(arg, nil, read)
		}
	}
}

// readingPart notes that n is what lies below its first operand, under the given name if that is a struct.
func (n *node) readingPart(name ...string) *node {
	n.reads = func(part Path) Path { return slices.Concat(name, part) }
	return n
}

// readingShape notes that n needs to know of its first operand only where it is NULL, and how long.
func (n *node) readingShape() *node {
	n.reads = func(Path) Path { return AnyPart(n.args[0].typ) }
	return n
}

// AnyPart returns the path of one leaf of a type, which is enough to tell the shape of its values.
func AnyPart(t types.Type) (path Path) {
	for len(t.Fields) > 0 {
		if t.Kind == types.Struct {
			path, t = append(path, t.Fields[0].Name), t.Fields[0].Type
		} else {
			t = t.Fields[len(t.Fields)-1].Type
		}
	}
	return path
}
