package table

import "github.com/skeplake/skep/internal/data/types"

// fieldSet names some columns, or some fields of a struct, each with those of its own. Nil is all of them.
type fieldSet map[string]fieldSet

// add includes the last field of a path with all that is below it.
func (set fieldSet) add(path []types.Field) {
	name := path[0].Name
	below, known := set[name]
	switch {
	case len(path) == 1:
		set[name] = nil
	case !known:
		set[name] = fieldSet{}
		set[name].add(path[1:])
	case below != nil:
		below.add(path[1:])
	}
}

// pick returns those of some fields that are in the set, in the same order.
func (set fieldSet) pick(fields []types.Field) (picked []types.Field) {
	for _, field := range fields {
		if below, named := set[field.Name]; named {
			picked = append(picked, below.narrow(field))
		}
	}
	return picked
}

// narrow leaves a struct with the fields that are in the set.
func (set fieldSet) narrow(field types.Field) types.Field {
	switch parts := field.Type.Fields; {
	case set == nil:
	case field.Type.Kind == types.Map: // which needs its keys and some of its values
		field.Type.Fields = []types.Field{parts[0], set[types.ValueName].narrow(parts[1])}
	default:
		field.Type.Fields = set.pick(parts)
	}
	return field
}

// findPath returns a column, or the fields that lead to the field of a struct. It is nil if there is none.
func (l *layout) findPath(name string) []types.Field {
	if i, ok := l.lookUp(name); ok {
		return l.columns[i : i+1]
	}
	return types.FindPart(l.columns, name)
}

// fieldSet holds those of some columns and paths that the table has.
func (l *layout) fieldSet(names []string) fieldSet {
	set := fieldSet{}
	for _, name := range names {
		if path := l.findPath(name); path != nil {
			set.add(path)
		}
	}
	return set
}
