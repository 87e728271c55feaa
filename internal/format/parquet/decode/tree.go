package decode

import (
	"encoding/base64"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/arrowipc"
	"github.com/skeplake/skep/internal/format/columnar"
)

// field is a column of the file, or a part of a nested one, and how it is stored.
type field struct {
	columnar.Field
	*element
	place
	parts []*field // for each of its Children

	Type     types.Type // of a leaf, in a new table
	legacy   *legacy    // nil unless its dates or times need correcting
	unusual  bool       // it has a form of list or map that not every reader knows
	isRecast bool       // Arrow's readers take it for a type that its writer declared, not the one that it has
}

// place is where a field lies in the tree. A leaf has a definition level for each of its values, which counts the
// optional and repeated fields above it that are not NULL or empty. Each limit here is at most 2*MaxDepth+1.
type place struct {
	parent *field
	depth  int
	leaf   int // the index of its first chunk in a row group

	lists   byte // how many lists and maps enclose it, which is its highest repetition level
	present byte // from this definition level on, it has a slot in Arrow: the innermost of those has an entry
	defined byte // from this one on, it is not NULL
}

// column returns the top-level field that f is, or lies below.
func (f *field) column() *field {
	for f.parent != nil {
		f = f.parent
	}
	return f
}

// inColumn makes the error of a field into that of its column.
func (f *field) inColumn(err error) error {
	for ; f.parent != nil && !errors.Is(err, types.ErrTooDeep); f = f.parent {
		err = column.InField(err, f.Name)
	}
	return err
}

// link gives each element of a schema, which lists them depth first, those below it.
func link(elements []element) error {
	var trees []*element // the last first
	for i := len(elements) - 1; i >= 0; i-- {
		e := &elements[i]
		if e.children > len(trees) || i == 0 && e.children != len(trees) {
			return errors.New("its schema is not a tree")
		}
		if e.logical == 0 {
			e.adoptConvertedType()
		}
		if i > 0 && !e.isGroup() {
			e.leaves = 1
		}
		for _, child := range slices.Backward(trees[len(trees)-e.children:]) {
			e.below = append(e.below, child)
			e.leaves += child.leaves
		}
		trees = append(trees[:len(trees)-e.children], e)
	}
	return nil
}

// findFields reads the linked schema, and what the footer's keys add to it.
func (f *File) findFields() {
	var at place
	for _, e := range f.elements[0].below {
		f.fields = append(f.fields, f.newField(e, at))
		at.leaf += e.leaves
	}
	if f.arrowSchema == nil {
		return
	}
	message, _ := base64.StdEncoding.AppendDecode(nil, f.arrowSchema) // a damaged one declares nothing
	declared := map[string][]*columnar.Field{}
	for _, c := range arrowipc.DeclaredColumns(message) {
		declared[c.Name] = append(declared[c.Name], c)
	}
	for _, field := range f.fields {
		if namesakes := declared[field.Name]; len(namesakes) > 0 {
			field.adopt(namesakes[0])
			declared[field.Name] = namesakes[1:]
		}
	}
}

// adopt takes from the type that one of Arrow's writers declared what Parquet has no annotation for.
func (f *field) adopt(declared *columnar.Field) {
	if len(f.parts) == len(declared.Children) {
		for i, part := range f.parts {
			part.adopt(declared.Children[i])
		}
	}
	switch {
	case f.Stored == nil:
	case declared.Stored == nil, declared.Stored.ID() == arrow.DATE64:
		f.isRecast = true
	case declared.Stored.ID() == arrow.DURATION && f.Stored.ID() == arrow.INT64:
		f.Stored, f.Type = declared.Stored, types.Of(types.String)
	case declared.IsUUID && f.isSixteenBytes() && f.logical == 0:
		f.Stored, f.Type, f.IsUUID = uuidType, types.Of(types.String), true
	}
}

// newField reads an element with its repetition.
func (f *File) newField(e *element, at place) *field {
	switch e.repetition {
	case format.Repeated: // with no LIST above it, it is a list of itself
		list := &field{Field: columnar.Field{Name: e.name, ID: e.id, Nesting: types.Array}, element: e, place: at}
		list.unusual = true
		list.add(f.newValue(e, list.inside()), types.ElementName)
		list.parts[0].ID = 0
		return list
	case format.Optional:
		at.defined++
	}
	return f.newValue(e, at)
}

// newValue reads an element whose repetition is already counted in its place.
func (f *File) newValue(e *element, at place) *field {
	v := &field{Field: columnar.Field{Name: e.name, ID: e.id}, element: e, place: at}
	hasEntries := len(e.below) == 1 && e.below[0].repetition == format.Repeated
	switch {
	case at.depth > types.MaxDepth:
		v.Err = types.ErrTooDeep
	case !e.isGroup():
		f.addLeaf(v)
	case e.logical == logicalVariant:
		v.Err = columnar.Unsupported("VARIANT")
	case e.leaves == 0:
		v.Err = columnar.Unsupported("STRUCT with no fields")
	case e.logical == logicalList && hasEntries:
		f.addElement(v, e.below[0])
	case e.logical == logicalMap && hasEntries:
		f.addEntries(v, e.below[0])
	case e.logical == logicalList, e.logical == logicalMap && e.converted != deprecated.MapKeyValue:
		v.Err = errType
	default:
		v.Nesting = types.Struct
		at := v.inside()
		for _, member := range e.below {
			v.add(f.newField(member, at), member.name)
			at.leaf += member.leaves
		}
	}
	return v
}

func (f *File) addLeaf(leaf *field) {
	f.leaves = append(f.leaves, leaf)
	if leaf.Stored, leaf.Err = leaf.arrowType(); leaf.Err != nil {
		return
	}
	leaf.IsUUID, leaf.ZoneUnstated = leaf.logical == logicalUUID, leaf.physical == format.Int96
	leaf.Type, leaf.Err = leaf.TypeFor(types.Type{})
	leaf.legacy = legacyOf(leaf, f.calendarKeys)
	if leaf.ZoneUnstated && leaf.isByHive() { // it is read as the clocks of Hive's zone showed it
		leaf.Type = types.Of(types.TimestampNTZ)
		leaf.Stored = column.ArrowType(leaf.Type)
	}
}

// addElement follows the backward-compatibility rules for lists in Parquet's LogicalTypes.md.
// In the old forms the repeated field is the element itself, and not a group around it.
func (f *File) addElement(list *field, repeated *element) {
	list.Nesting = types.Array
	list.unusual = len(repeated.below) != 1 || repeated.below[0].repetition == format.Repeated ||
		repeated.name == "array" || repeated.name == list.name+"_tuple"
	if list.unusual {
		list.add(f.newValue(repeated, list.inside()), types.ElementName)
	} else {
		list.add(f.newField(repeated.below[0], list.inside()), types.ElementName)
	}
}

// addEntries reads a map by position, since old writers name its parts in many ways.
func (f *File) addEntries(m *field, entries *element) {
	switch len(entries.below) {
	case 1: // a map without values is the list of its keys, as Arrow's readers have it
		m.Nesting, m.unusual = types.Array, true
		m.add(f.newField(entries.below[0], m.inside()), types.ElementName)
	case 2:
		key, value := entries.below[0], entries.below[1]
		m.Nesting, m.unusual = types.Map, key.repetition != format.Required
		at := m.inside()
		m.add(f.newField(key, at), types.KeyName)
		at.leaf += key.leaves
		m.add(f.newField(value, at), types.ValueName)
	default:
		m.Err = errType
	}
}

// inside returns the place of the field's first part, before that part's own repetition is counted.
func (f *field) inside() place {
	at := f.place
	at.parent = f
	at.depth++
	if f.Nesting != types.Struct {
		at.lists++
		at.defined++
		at.present = at.defined
	}
	return at
}

func (f *field) add(part *field, name string) {
	part.Name = name
	f.parts = append(f.parts, part)
	f.Children = append(f.Children, &part.Field)
}
