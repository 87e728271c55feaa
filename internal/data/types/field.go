package types

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"
)

// Field is a node of the schema tree: a column, or a part of a nested type.
type Field struct {
	Name     string
	Type     Type
	Nullable bool
	Comment  string
	// ID identifies the field in data files, whatever its name. It is 0 if there is none.
	ID int32
	// PhysicalName is its name in data files, if that is not Name.
	PhysicalName string
	// SourceName is the name that it had in the file that it was first loaded from.
	SourceName string
	// Guess is [Guessed] or [Waiting] if nobody declared the type.
	Guess string
	// Extra holds what else a Delta schema says of the field, so that it is written back.
	Extra map[string]json.RawMessage
}

// The values of [Field.Guess].
const (
	// Guessed marks a type that was inferred from text.
	Guessed = "guessed"
	// Waiting marks a STRING that has had no value to infer a type from.
	Waiting = "waiting"
)

// The names of the fields of an ARRAY and of a MAP.
const (
	ElementName = "element"
	KeyName     = "key"
	ValueName   = "value"
)

// StoredName is the field's name in data files.
func (f Field) StoredName() string { return cmp.Or(f.PhysicalName, f.Name) }

// MayBeNull also holds for a field of the null type, whatever it declares.
func (f *Field) MayBeNull() bool { return f.Nullable || f.Type.Kind == Null }

// Index finds a field by name, ignoring letter case, or returns -1.
func Index(fields []Field, name string) int {
	return slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// SameFields reports whether two lists have the same names and types, in the same order.
func SameFields(a, b []Field) bool {
	return slices.EqualFunc(a, b, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// All yields some fields and all that are below them, each before its parts.
func All(fields []Field) iter.Seq[Field] {
	return func(yield func(Field) bool) { walk(fields, yield) }
}

func walk(fields []Field, yield func(Field) bool) bool {
	for _, field := range fields {
		if !yield(field) || !walk(field.Type.Fields, yield) {
			return false
		}
	}
	return true
}

// Find returns the fields along a path through structs, such as buyer.country, or nil if there is none.
// It ignores letter case. A name may have dots of its own, and then it wins over a path.
func Find(fields []Field, path string) []Field { return find(fields, path, false) }

// FindPart is [Find] for a path that may also lead through arrays and maps, such as items.element.price.
func FindPart(fields []Field, path string) []Field { return find(fields, path, true) }

func find(fields []Field, path string, repeated bool) []Field {
	if i := Index(fields, path); i >= 0 {
		return []Field{fields[i]}
	}
	for _, field := range fields {
		n := len(field.Name)
		if (repeated || field.Type.Kind == Struct) && n < len(path) && path[n] == '.' && strings.EqualFold(field.Name, path[:n]) {
			if below := find(field.Type.Fields, path[n+1:], repeated); below != nil {
				return append([]Field{field}, below...)
			}
		}
	}
	return nil
}

// Leaf is a field of a flat type, with its place in the tree. Parquet stores a column of values for each.
type Leaf struct {
	Field
	// Column is the index of the top-level field that it is, or lies below.
	Column int
	// Path has the stored names from that field down, with the repeated group that Parquet puts into a list or map.
	Path []string
	// Names has the names of the fields from that one down.
	Names []string
	// MaxDefinition counts the fields on the path that can be NULL or empty, and MaxRepetition the lists and maps.
	MaxDefinition, MaxRepetition int
}

// RepeatedName is the name of the group that Parquet repeats for each entry of an ARRAY or a MAP, and otherwise "".
func (t Type) RepeatedName() string {
	switch t.Kind {
	case Array:
		return "list"
	case Map:
		return "key_value"
	default:
		return ""
	}
}

// Leaves lists the leaves below some columns, depth first. A flat column is its own leaf.
func Leaves(columns []Field) []Leaf {
	leaves := make([]Leaf, 0, len(columns))
	for i, field := range columns {
		leaves = appendLeaves(leaves, Leaf{Column: i}, field)
	}
	return leaves
}

func appendLeaves(leaves []Leaf, at Leaf, field Field) []Leaf {
	at.Field = field
	at.Path = append(slices.Clip(at.Path), field.StoredName())
	at.Names = append(slices.Clip(at.Names), field.Name)
	if field.MayBeNull() {
		at.MaxDefinition++
	}
	if !field.Type.IsNested() {
		return append(leaves, at)
	}
	if group := field.Type.RepeatedName(); group != "" {
		at.Path = append(at.Path, group)
		at.MaxDefinition++
		at.MaxRepetition++
	}
	for _, child := range field.Type.Fields {
		leaves = appendLeaves(leaves, at, child)
	}
	return leaves
}
