// Package structs moves rows between Go structs and Arrow batches.
//
// Reflection runs once, to find where each field lies. After that, values are
// read and written at their offsets, a column at a time.
package structs

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// Layout describes the columns of T, a struct or a pointer to one. It is safe for concurrent use.
type Layout[T any] struct {
	row      reflect.Type
	indirect bool // T is a pointer
	fields   []*field
	schema   *arrow.Schema
}

// field is one column, or a part of a nested one. It lies at an offset in its holder: a row, a struct,
// or an element, key or value, which is its own holder.
type field struct {
	name    string
	path    string // in Go, for messages
	typ     types.Type
	notNull bool
	asJSON  bool
	codec   codec

	offset      uintptr
	pointee     reflect.Type // set if the field is a pointer
	validOffset uintptr      // of Valid in a sql.Null, else 0
	nilIsNull   bool         // the field is a slice, a map or an interface
}

// LayoutOf reads the fields and tags of T.
func LayoutOf[T any]() (*Layout[T], error) {
	l := &Layout[T]{row: reflect.TypeFor[T]()}
	if l.indirect = l.row.Kind() == reflect.Pointer; l.indirect {
		l.row = l.row.Elem()
	}
	if l.row.Kind() != reflect.Struct {
		return nil, fmt.Errorf("a row must be a struct or a pointer to one, not %s", reflect.TypeFor[T]())
	}
	var err error
	if l.fields, err = (&typeWalk{enclosing: []reflect.Type{l.row}}).members(l.row, l.row.Name()); err != nil {
		return nil, err
	}
	columns := nestedType(types.Struct, l.fields, columnType).Fields
	l.schema = column.ArrowSchema(columns)
	return l, types.CheckColumns(columns)
}

func columnType(f *field) types.Type { return f.typ }

// Schema returns the canonical columns of T.
func (l *Layout[T]) Schema() *arrow.Schema { return l.schema }

// typeWalk describes the fields of a row, at any depth.
type typeWalk struct {
	enclosing []reflect.Type // the row, and the nested types down to the field at hand
	leaves    int
}

// members describes the fields of a struct.
func (w *typeWalk) members(t reflect.Type, path string) ([]*field, error) {
	fields, err := w.fieldsOf(t, 0, path)
	if err != nil {
		return nil, err
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("%s has no exported fields to make columns of", t)
	}
	seen := map[string]string{}
	for _, f := range fields {
		if other, taken := seen[strings.ToLower(f.name)]; taken {
			return nil, fmt.Errorf("the fields %s and %s are both the column %s", other, f.path, f.name)
		}
		seen[strings.ToLower(f.name)] = f.path
	}
	return fields, nil
}

func (w *typeWalk) fieldsOf(row reflect.Type, base uintptr, path string) ([]*field, error) {
	var fields []*field
	for member := range row.Fields() {
		tag := member.Tag.Get("skep")
		path := strings.TrimPrefix(path+"."+member.Name, ".")
		switch t, embedded := member.Type, member.Anonymous && tag == ""; {
		case tag == "-":
		case embedded && t.Kind() == reflect.Pointer && isRecord(t.Elem()):
			return nil, fmt.Errorf("field %s is an embedded pointer; embed the struct itself, or give it a name in a tag", path)
		case embedded && isRecord(t):
			inner, err := w.fieldsOf(t, base+member.Offset, path)
			if err != nil {
				return nil, err
			}
			fields = append(fields, inner...)
		case member.IsExported() || member.Anonymous && member.Type.Kind() == reflect.Pointer:
			f := &field{name: snakeCase(member.Name), path: path, offset: base + member.Offset}
			err := f.parseTag(tag)
			if err == nil {
				err = w.describe(f, t)
			}
			if _, named := errors.AsType[*fieldError](err); named {
				return nil, err
			} else if err != nil {
				return nil, &fieldError{path, err}
			}
			fields = append(fields, f)
		case tag != "":
			return nil, fmt.Errorf("field %s has a tag but is not exported", path)
		}
	}
	return fields, nil
}

// fieldError names the innermost field that cannot be stored.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return fmt.Sprintf("field %s: %v", e.path, e.err) }
func (e *fieldError) Unwrap() error { return e.err }

// isRecord reports a struct that is stored field by field.
func isRecord(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !isSQLNull(t) && !isText(t) && t != decimalType
}

// isSQLNull recognises sql.Null[T], sql.NullString and their kin.
func isSQLNull(t reflect.Type) bool {
	return t.PkgPath() == "database/sql" && t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(1).Name == "Valid"
}

// describe completes a field of the Go type t. Until then its type is that of its tag, if any.
func (w *typeWalk) describe(f *field, t reflect.Type) (err error) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		t, f.pointee = t.Elem(), t.Elem()
	case isSQLNull(t):
		t, f.validOffset = t.Field(0).Type, t.Field(1).Offset
	default:
		f.nilIsNull = kind == reflect.Slice || kind == reflect.Map && !isText(t) || kind == reflect.Interface
	}
	switch {
	case f.asJSON:
		f.codec = jsonCodec(t)
	case isNested(t):
		f.codec, err = w.nested(f, t)
	default:
		f.codec, err = codecFor(t, f.typ)
	}
	switch {
	case err != nil:
		return err
	case f.typ.Kind != types.Null:
		return f.codec.checkConverts(t, f.typ)
	case f.codec.typ.IsNested():
		f.typ = nestedType(f.codec.typ.Kind, f.codec.parts, columnType)
	default:
		f.typ = f.codec.typ
	}
	return nil
}

func isNested(t reflect.Type) bool {
	isList := (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() != reflect.Uint8
	return isRecord(t) || (isList || t.Kind() == reflect.Map) && !isText(t)
}

// nested returns the codec of a field that is a struct, a slice, an array or a map.
func (w *typeWalk) nested(f *field, t reflect.Type) (c codec, err error) {
	switch {
	case slices.Contains(w.enclosing, t):
		return c, fmt.Errorf("%s contains itself, and a column's type cannot; store it as text with `skep:\",json\"`", t)
	case w.leaves > types.MaxLeaves:
		return c, types.ErrTooManyLeaves
	}
	w.enclosing = append(w.enclosing, t)
	defer func() { w.enclosing = w.enclosing[:len(w.enclosing)-1] }()
	var parts []*field
	switch t.Kind() {
	case reflect.Struct:
		parts, err = w.members(t, f.path)
		c = structCodec(parts)
	case reflect.Map:
		parts = []*field{f.part(types.KeyName), f.part(types.ValueName)}
		key := parts[0]
		key.notNull = true
		if err = cmp.Or(w.describe(key, t.Key()), w.describe(parts[1], t.Elem())); err == nil && key.holdsNull() {
			err = fmt.Errorf("a map's key cannot be NULL, and so cannot be a %s", t.Key())
		}
		c = mapCodec(t, key, parts[1])
	default:
		parts = []*field{f.part(types.ElementName)}
		err = w.describe(parts[0], t.Elem())
		c = listCodec(t, parts[0])
	}
	for _, part := range parts {
		if !part.typ.IsNested() {
			w.leaves++
		}
	}
	return c, err
}

// part starts the element, key or value of f, with the type that the tag of f gives it.
func (f *field) part(name string) *field {
	part := &field{name: name, path: f.path + "[]"}
	for _, tagged := range f.typ.Fields {
		if tagged.Name == name {
			part.typ = tagged.Type
		}
	}
	return part
}

func (f *field) holdsNull() bool { return f.pointee != nil || f.validOffset != 0 || f.nilIsNull }

// value returns the address of the field's value in its holder, or nil for NULL.
func (f *field) value(holder unsafe.Pointer) unsafe.Pointer {
	p := unsafe.Add(holder, f.offset)
	switch {
	case f.pointee != nil:
		return *(*unsafe.Pointer)(p)
	case f.validOffset != 0 && !*(*bool)(unsafe.Add(p, f.validOffset)), f.nilIsNull && *(*unsafe.Pointer)(p) == nil:
		return nil
	default:
		return p
	}
}

// address returns where the struct of a row lies, or nil if the row is a nil pointer.
func (l *Layout[T]) address(row *T) unsafe.Pointer {
	if l.indirect {
		return *(*unsafe.Pointer)(unsafe.Pointer(row))
	}
	return unsafe.Pointer(row)
}
