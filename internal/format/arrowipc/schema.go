package arrowipc

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/columnar"
)

// field is a column, or a part of a nested one.
type field struct {
	columnar.Field
	values     encoding
	indexes    *encoding // nil unless the values are in a dictionary
	dictionary int
	children   []*field // those of a map are its key and value, without the struct that holds them
}

// encoding is the form of the field's own buffers.
func (f *field) encoding() encoding {
	if f.indexes != nil {
		return *f.indexes
	}
	return f.values
}

type schema struct {
	columns      []*field
	described    []*columnar.Field // the same columns
	dictionaries map[int]bool      // the ids in use
}

var errSchema = corruptf("its schema is malformed")

func parseSchema(o object) (schema, error) {
	if o.number(0, 2, 0) != 0 {
		return schema{}, errors.New("big-endian Arrow data is not supported")
	}
	p := schemaParser{schema: schema{dictionaries: map[int]bool{}}, budget: 4*len(o.data) + 1<<20}
	for i := range len(o.vector(1, 4)) / 4 {
		f, err := p.parseField(o.element(1, i), 0)
		if err != nil {
			return schema{}, fmt.Errorf("column %s: %w", f.Name, err)
		}
		p.columns = append(p.columns, f)
		p.described = append(p.described, &f.Field)
	}
	switch {
	case o.broken:
		return schema{}, errSchema
	case len(p.columns) == 0:
		return schema{}, corruptf("it has no columns")
	}
	return p.schema, nil
}

// DeclaredColumns reads a schema message, such as Arrow's writers keep in a Parquet footer. A damaged one has none.
func DeclaredColumns(message []byte) []*columnar.Field {
	in := &input{all: region{file: bytes.NewReader(message), size: len(message)}, pool: new(column.Pool)}
	start, size, err := in.metadataAt(0, len(message))
	if err != nil {
		return nil
	}
	m, err := in.message(start, size, 0)
	if err != nil || m.kind != schemaMessage {
		return nil
	}
	declared, _ := parseSchema(m.header)
	return declared.described
}

type schemaParser struct {
	schema
	// Fields may share their names and children, so a small schema could unfold without end.
	budget int
}

// fieldCost is what a field takes of the budget, besides its name.
const fieldCost = 64

// parseField reads a field that lies in depth others. It fails only if the field's buffers cannot be passed over.
func (p *schemaParser) parseField(o object, depth int) (f *field, err error) {
	f = &field{Field: columnar.Field{Name: string(o.vector(0, 1))}}
	if err := p.spend(o, len(f.Name)); err != nil {
		return f, err
	}
	if depth > types.MaxDepth {
		return f, types.ErrTooDeep
	}
	kind := o.number(2, 1, 0)
	if f.values, f.Err = parseType(kind, o.child(3)); f.Err != nil && f.values.layout != unreadable {
		return f, f.Err
	}
	f.Stored = f.values.stored
	if f.Stored != nil && f.Stored.ID() == arrow.FIXED_SIZE_BINARY && f.values.width == 16 {
		if f.IsUUID, err = p.isUUID(o); err != nil {
			return f, err
		}
	}
	if dictionary := o.child(4); dictionary.exists() {
		indexes := fixed(arrow.PrimitiveTypes.Int32)
		if t := dictionary.child(1); t.exists() {
			if indexes, err = parseInteger(t); err != nil {
				return f, err
			}
		}
		f.indexes, f.dictionary = &indexes, dictionary.number(0, 8, 0)
		p.dictionaries[f.dictionary] = true
	}
	if f.Stored != nil {
		return f, nil
	}
	return f, p.parseChildren(f, kind, o, depth)
}

func (p *schemaParser) spend(o object, nameSize int) error {
	if p.budget -= fieldCost + nameSize; p.budget < 0 || o.broken {
		return errSchema
	}
	return nil
}

// isUUID looks for the canonical extension type in a field's metadata.
func (p *schemaParser) isUUID(o object) (bool, error) {
	for i := range len(o.vector(6, 4)) / 4 {
		if err := p.spend(o, 0); err != nil {
			return false, err
		}
		if pair := o.element(6, i); string(pair.vector(0, 1)) == "ARROW:extension:name" {
			return string(pair.vector(1, 1)) == "arrow.uuid", nil
		}
	}
	return false, nil
}

func (p *schemaParser) parseChildren(f *field, kind int, o object, depth int) error {
	count := func() int { return len(o.vector(5, 4)) / 4 }
	var names []string // that skep gives the children
	switch {
	case f.values.layout == unreadable:
	case kind == typeStruct:
		if f.Nesting = types.Struct; count() == 0 {
			f.Err = columnar.Unsupported("STRUCT with no fields")
		}
	case count() != 1:
		return errType
	case kind == typeMap:
		if o = o.element(5, 0); o.number(2, 1, 0) != typeStruct || count() != 2 {
			return errType
		}
		f.Nesting, names = types.Map, []string{types.KeyName, types.ValueName}
	default:
		f.Nesting, names = types.Array, []string{types.ElementName}
	}
	for i := range count() {
		child, err := p.parseField(o.element(5, i), depth+1)
		if err != nil {
			return err
		}
		if names != nil {
			child.Name = names[i]
		}
		f.children = append(f.children, child)
		f.Children = append(f.Children, &child.Field)
	}
	return nil
}
