package table

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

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
	if set != nil {
		field.Type.Fields = set.pick(field.Type.Fields)
	}
	return field
}

// findPath returns a column, or the fields that lead to the field of a struct. It is nil if there is none.
func (l *layout) findPath(name string) []types.Field {
	if i, ok := l.lookUp(name); ok {
		return l.columns[i : i+1]
	}
	return types.Find(l.columns, name)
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

// dropFields returns structs with only the fields of dt, and any other array as it is. It copies no values.
func dropFields(arr arrow.Array, dt arrow.DataType) arrow.Array {
	whole, isStruct := arr.(*array.Struct)
	if !isStruct || arrow.TypeEqual(arr.DataType(), dt) {
		return arr
	}
	narrow := column.Nested{Len: arr.Len(), Valid: column.Validity(arr)}
	for _, field := range column.ChildFields(dt) {
		i, _ := arr.DataType().(*arrow.StructType).FieldIdx(field.Name)
		narrow.Children = append(narrow.Children, dropFields(whole.Field(i), field.Type))
	}
	arr, _ = narrow.Pack(dt) // only a map can be refused
	return arr
}
