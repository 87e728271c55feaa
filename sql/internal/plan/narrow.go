package plan

import (
	"slices"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr"
)

// narrow takes the fields that nothing uses out of the structs that a trimmed plan scans, at any depth.
func narrow(root *Node, result []*Column) {
	needed := neededParts{}
	for _, c := range result {
		needed.add(c, nil)
	}
	nodes := slices.Collect(root.all())
	for _, n := range nodes {
		needed.noteUses(n.Op)
	}
	for _, n := range slices.Backward(nodes) {
		needed.retype(n.Op)
	}
}

// neededParts lists the parts of each nested column that the nodes above it use.
type neededParts map[*Column][]expr.Path

func (needed neededParts) add(c *Column, part expr.Path) {
	if c.Type.IsNested() && !slices.ContainsFunc(needed[c], func(other expr.Path) bool { return slices.Equal(part, other) }) {
		needed[c] = append(needed[c], part)
	}
}

// of returns the needed parts of a column, or else any one, since even an unused element makes a row.
func (needed neededParts) of(c *Column) []expr.Path {
	if parts := needed[c]; parts != nil {
		return parts
	}
	return []expr.Path{expr.AnyPart(c.Type)}
}

func (needed neededParts) noteUses(op Operator) {
	switch op := op.(type) {
	case *Compute:
		for _, a := range op.Assignments {
			needed.noteReads(a.Value, needed.of(a.Column)...)
		}
	case *Unnest:
		needed.noteReads(op.Value, needed.of(op.Parts[len(op.Parts)-1])...)
	default:
		for _, s := range op.uses() {
			needed.noteReads(s, nil)
		}
	}
}

// noteReads adds what it takes to compute some parts of s.
func (needed neededParts) noteReads(s *Scalar, parts ...expr.Path) {
	columns := slices.Collect(s.Columns())
	if !slices.ContainsFunc(columns, func(c *Column) bool { return c.Type.IsNested() }) {
		return
	}
	compiled, err := s.Compile(IndexOf(columns))
	if err != nil { // running the plan reports it
		return
	}
	for _, part := range parts {
		expr.Reads(compiled, part, func(column int, part expr.Path) { needed.add(columns[column], part) })
	}
}

// retype gives the columns that op defines their narrower types, once those of its input have theirs.
func (needed neededParts) retype(op Operator) {
	switch op := op.(type) {
	case *Scan:
		for _, c := range op.Columns {
			c.Type = onlyParts(c.Type, needed.of(c))
		}
	case *Compute:
		for _, a := range op.Assignments {
			a.Column.Type = a.Value.retype()
		}
	case *Unnest:
		for i, part := range op.Value.retype().Fields {
			op.Parts[i].Type = part.Type
		}
	}
}

// retype works out the type of s anew from those of its columns.
func (s *Scalar) retype() types.Type {
	if s.Type().IsNested() {
		if compiled, err := s.Compile(nil); err == nil {
			s.sample = compiled
		}
	}
	return s.Type()
}

// onlyParts returns t without the fields of structs that are in none of some parts.
func onlyParts(t types.Type, parts []expr.Path) types.Type {
	if slices.ContainsFunc(parts, func(part expr.Path) bool { return len(part) == 0 }) {
		return t
	}
	if t.Kind != types.Struct {
		t.Fields = slices.Clone(t.Fields)
		last := &t.Fields[len(t.Fields)-1]
		last.Type = onlyParts(last.Type, parts)
		return t
	}
	below := map[string][]expr.Path{}
	for _, part := range parts {
		below[part[0]] = append(below[part[0]], part[1:])
	}
	var kept []types.Field
	for _, field := range t.Fields {
		if below[field.Name] != nil {
			field.Type = onlyParts(field.Type, below[field.Name])
			kept = append(kept, field)
		}
	}
	return types.StructOf(kept...)
}
