package column

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/types"
)

// A batch's schema carries the schema tree. What an Arrow field has no place for goes into its metadata,
// under the names that Spark and Arrow's Parquet library use.
const (
	CommentKey      = "comment"
	VarcharKey      = "__CHAR_VARCHAR_TYPE_STRING"
	SourceNameKey   = "skep.sourceName"
	GuessKey        = "skep.type"
	idKey           = "PARQUET:field_id"
	physicalNameKey = "delta.columnMapping.physicalName"
)

// Field returns a nullable Arrow field for a column of a query or a file.
func Field(name string, t types.Type) arrow.Field {
	return ArrowField(types.Field{Name: name, Type: t, Nullable: true})
}

// ArrowField returns the canonical Arrow form of a field.
func ArrowField(f types.Field) arrow.Field {
	var keys, values []string
	note := func(key, value string) {
		if value != "" {
			keys, values = append(keys, key), append(values, value)
		}
	}
	note(CommentKey, f.Comment)
	note(SourceNameKey, f.SourceName)
	note(GuessKey, f.Guess)
	note(physicalNameKey, f.PhysicalName)
	if f.ID != 0 {
		note(idKey, strconv.Itoa(int(f.ID)))
	}
	if f.Type.Kind == types.Varchar || f.Type.Kind == types.Char {
		note(VarcharKey, f.Type.String())
	}
	field := arrow.Field{Name: f.Name, Type: ArrowType(f.Type), Nullable: f.Nullable}
	if keys != nil {
		field.Metadata = arrow.NewMetadata(keys, values)
	}
	return field
}

// ArrowFields is [ArrowField] for each of some fields.
func ArrowFields(fields []types.Field) []arrow.Field {
	converted := make([]arrow.Field, len(fields))
	for i, f := range fields {
		converted[i] = ArrowField(f)
	}
	return converted
}

// ArrowSchema returns the schema of batches that have some columns.
func ArrowSchema(columns []types.Field) *arrow.Schema {
	return arrow.NewSchema(ArrowFields(columns), nil)
}

// FieldsOf returns the fields that hold every value of some Arrow fields, and refuses by name a type that has none.
func FieldsOf(fields []arrow.Field) (converted []types.Field, err error) {
	var walk typeWalk
	converted = make([]types.Field, len(fields))
	for i, field := range fields {
		if converted[i], err = walk.field(field, 0); err != nil {
			return nil, fmt.Errorf("column %s: %w", field.Name, err)
		}
	}
	return converted, types.CheckColumns(converted)
}

// typeWalk converts Arrow types, and stops as soon as they pass a limit.
type typeWalk struct{ leaves int }

// field converts a field that lies in depth others.
func (w *typeWalk) field(field arrow.Field, depth int) (f types.Field, err error) {
	text := func(key string) string {
		value, _ := field.Metadata.GetValue(key)
		return value
	}
	f = types.Field{
		Name: field.Name, Nullable: field.Nullable,
		Comment: text(CommentKey), SourceName: text(SourceNameKey), Guess: text(GuessKey), PhysicalName: text(physicalNameKey),
	}
	if text := text(idKey); text != "" {
		id, _ := strconv.ParseUint(text, 10, 31) // pyarrow writes -1 for none
		f.ID = int32(id)
	}
	f.Type, err = w.convert(valueType(field.Type), depth)
	f.Type = f.Type.Declared(text(VarcharKey))
	return f, err
}

func (w *typeWalk) convert(dt arrow.DataType, depth int) (t types.Type, err error) {
	children := ChildFields(dt)
	if len(children) == 0 && depth > 0 {
		w.leaves++
	}
	switch {
	case depth > types.MaxDepth:
		return t, types.ErrTooDeep
	case w.leaves > types.MaxLeaves:
		return t, types.ErrTooManyLeaves
	case !IsNested(dt):
		return flatType(dt)
	case dt.ID() == arrow.STRUCT:
		t.Kind = types.Struct
	case dt.ID() == arrow.MAP:
		t.Kind = types.Map
	default:
		t.Kind = types.Array
	}
	t.Fields = make([]types.Field, len(children))
	for i, child := range children {
		if t.Fields[i], err = w.field(child, depth+1); errors.Is(err, types.ErrTooDeep) {
			return t, err // without a path of a hundred names
		} else if err != nil {
			return t, InField(err, child.Name)
		}
	}
	return t, nil
}

// TypeOf returns the type of an Arrow field that has one.
func TypeOf(field arrow.Field) types.Type {
	t, _ := TypeFor(field.Type)
	declared, _ := field.Metadata.GetValue(VarcharKey)
	return t.Declared(declared)
}
