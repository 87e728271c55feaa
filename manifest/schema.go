package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/types"
)

type (
	// Field is a column of a table, or a part of a nested one.
	Field = types.Field
	// Type is the type of a [Field].
	Type = types.Type
	// Spec lists a table's partition columns, outermost first.
	Spec = partition.Spec
	// Key identifies a partition: for each column of the [Spec] its value as text, or "" for NULL.
	Key = partition.Key
)

// Schema is a table's columns, in the log's order, and how it is partitioned.
type Schema struct {
	Columns     []Field
	PartitionBy Spec
	Mapping     Mapping

	lastID int32 // the highest that any column has had
}

// Index finds a column by name, ignoring letter case, or returns -1.
func (s Schema) Index(name string) int { return types.Index(s.Columns, name) }

func (s Schema) dataColumns() []Field {
	keys := s.PartitionBy.Names()
	return slices.DeleteFunc(slices.Clone(s.Columns), func(col Field) bool { return slices.Contains(keys, col.Name) })
}

type fieldJSON struct {
	Name     string                     `json:"name"`
	Type     json.RawMessage            `json:"type"` // a name, or an object for a nested type
	Nullable bool                       `json:"nullable"`
	Metadata map[string]json.RawMessage `json:"metadata"`
}

func parseSchema(m *metadata, p *protocol) (Schema, error) {
	var parsed nestedJSON
	if err := json.Unmarshal([]byte(m.SchemaString), &parsed); err != nil {
		return Schema{}, damaged("its schema does not parse: %w", err)
	}
	var schema Schema
	for _, stored := range parsed.Fields {
		field, err := stored.field(0)
		if err != nil {
			return Schema{}, unsupported("column %s: %v", stored.Name, err)
		}
		schema.Columns = append(schema.Columns, field)
	}
	if err := types.CheckColumns(schema.Columns); err != nil {
		return Schema{}, unsupported("%v", err)
	}
	if err := cmp.Or(schema.readMapping(m.Configuration, p), checkTypeChanges(schema.Columns)); err != nil {
		return Schema{}, err
	}
	for _, name := range m.PartitionColumns {
		i := schema.Index(name)
		if i < 0 {
			return Schema{}, damaged("the partition column %s is not in the schema", name)
		}
		if schema.Columns[i].Type.Kind == types.Binary {
			return Schema{}, unsupported("the BINARY partition column %s is not supported, because writers disagree on its encoding", name)
		}
		if schema.Columns[i].Type.IsNested() {
			return Schema{}, damaged("the partition column %s is nested", name)
		}
		schema.PartitionBy = append(schema.PartitionBy, schema.Columns[i])
	}
	return schema, nil
}

// textMetadata lists the metadata that has a place in f. declared is the name of a VARCHAR or CHAR, which Delta lacks.
func textMetadata(f *Field, declared *string) map[string]*string {
	return map[string]*string{
		column.CommentKey: &f.Comment, column.SourceNameKey: &f.SourceName, column.GuessKey: &f.Guess, column.VarcharKey: declared,
	}
}

// field reads a field that lies in depth others.
func (stored fieldJSON) field(depth int) (Field, error) {
	t, err := parseType(stored.Type, depth)
	if err != nil {
		return Field{}, err
	}
	f := Field{Name: stored.Name, Type: t, Nullable: stored.Nullable}
	if len(stored.Metadata) == 0 {
		return f, nil
	}
	var declared string
	for key, text := range textMetadata(&f, &declared) {
		if json.Unmarshal(stored.Metadata[key], text) == nil && *text != "" {
			delete(stored.Metadata, key)
		}
	}
	f.Type, f.Extra = t.Declared(declared), stored.Metadata
	return f, nil
}

func storedField(f Field) fieldJSON {
	stored := fieldJSON{Name: f.Name, Type: storedType(f.Type), Nullable: f.Nullable, Metadata: map[string]json.RawMessage{}}
	maps.Copy(stored.Metadata, f.Extra)
	if f.PhysicalName != "" {
		stored.Metadata[idKey] = strconv.AppendInt(nil, int64(f.ID), 10)
		stored.Metadata[physicalNameKey] = column.AppendJSONString(nil, f.PhysicalName)
	}
	var declared string
	if f.Type.HasLength() {
		declared = f.Type.String()
	}
	for key, text := range textMetadata(&f, &declared) {
		if *text != "" {
			stored.Metadata[key], _ = json.Marshal(*text) // a string always encodes
		}
	}
	return stored
}

// store writes s into m.
func (s Schema) store(m *metadata) {
	m.SchemaString, m.PartitionColumns = string(storedType(types.StructOf(s.Columns...))), s.PartitionBy.Names()
	s.storeMapping(m)
}

// keyOf types a file's partition values.
func (s Schema) keyOf(values pairs) (Key, error) {
	key := make(Key, len(s.PartitionBy))
	for i, col := range s.PartitionBy {
		var err error
		if key[i], err = partition.Canonical(col.Type, values.get(col.StoredName())); err != nil {
			return nil, fmt.Errorf("partition column %s: %w", col.Name, err)
		}
	}
	return key, nil
}
