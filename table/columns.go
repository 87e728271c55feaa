package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/manifest"
)

const maxColumns = 10_000

// withColumns returns schema with more columns.
func withColumns(schema manifest.Schema, fields []arrow.Field) (manifest.Schema, error) {
	given, err := column.FieldsOf(fields)
	if err != nil {
		return schema, err
	}
	if schema.Columns, err = withFields(schema.Columns, given, ""); err != nil {
		return schema, err
	}
	return schema, checkLimits(schema)
}

// withFields appends a caller's fields to the columns of a table, or to the fields of the type at a path.
// How the caller's own files stored them does not carry over.
func withFields(have, given []types.Field, prefix string) (_ []types.Field, err error) {
	taken := map[string]bool{}
	for _, field := range have {
		taken[strings.ToLower(field.Name)] = true
	}
	have = slices.Clip(have)
	for _, field := range given {
		path := prefix + field.Name
		switch err := CheckColumnName(field.Name); {
		case err != nil && prefix != "":
			return nil, fmt.Errorf("column %s: %w", strings.TrimSuffix(prefix, "."), err)
		case err != nil:
			return nil, err
		case taken[strings.ToLower(field.Name)]:
			return nil, nameTaken(path)
		case field.Type.Kind == types.Struct && len(field.Type.Fields) == 0:
			return nil, fmt.Errorf("column %s is a struct without fields, which Parquet cannot store", path)
		}
		taken[strings.ToLower(field.Name)] = true
		field.ID, field.PhysicalName = 0, ""
		if field.Type.Kind == types.Null { // no value tells its type, and text can take any that comes
			field.Type, field.Nullable, field.Guess = types.Of(types.String), true, types.Waiting
		}
		if field.Type.Fields, err = withFields(nil, field.Type.Fields, path+"."); err != nil {
			return nil, err
		}
		if field.Type.Kind == types.Map {
			field.Type.Fields[0].Nullable = false
		}
		have = append(have, field)
	}
	return have, nil
}

func nameTaken(path string) error {
	return fmt.Errorf("there is already a column %s; names ignore letter case", path)
}

// growth adds to a table's columns what given ones have besides, at any depth. All of that is nullable.
type growth struct {
	added []string // the paths of the new columns and fields
}

func (g *growth) fields(have, given []types.Field, prefix string) (_ []types.Field, err error) {
	indexes := make(map[string]int, len(have))
	for i, field := range have {
		indexes[strings.ToLower(field.Name)] = i
	}
	have = slices.Clone(have)
	var missing []types.Field
	for _, field := range given {
		switch i, known := indexes[strings.ToLower(field.Name)]; {
		case !known:
			field.Nullable = true
			missing, g.added = append(missing, field), append(g.added, prefix+field.Name)
		case field.Type.IsNested() && field.Type.Kind == have[i].Type.Kind:
			if have[i].Type.Fields, err = g.fields(have[i].Type.Fields, field.Type.Fields, prefix+have[i].Name+"."); err != nil {
				return nil, err
			}
		}
	}
	return withFields(have, missing, prefix)
}

// lacks returns the path of a column or field of some rows that the table does not have, or "".
func (l *layout) lacks(schema *arrow.Schema) (string, error) {
	given, err := column.FieldsOf(schema.Fields())
	if err != nil {
		return "", err
	}
	var g growth
	if _, err = g.fields(l.columns, given, ""); len(g.added) > 0 { // whether a table could have it is beside the point
		return g.added[0], nil
	}
	return "", err
}

// AddColumns appends columns, which are NULL in existing rows and so always nullable.
//
// Given a nested column that the table has, it appends the fields that its structs lack, also inside
// lists and maps: struct<zip:string> adds zip to an address, and array<struct<note:string>> a note to each item.
func (tx *Tx) AddColumns(fields ...arrow.Field) error {
	return tx.alter("ADD COLUMNS", func() error {
		for _, field := range fields {
			if !tx.layout.has(field.Name) {
				continue
			}
			switch path, err := tx.layout.lacks(arrow.NewSchema([]arrow.Field{field}, nil)); {
			case err != nil:
				return err
			case path == "":
				return nameTaken(field.Name)
			}
		}
		return tx.addMissing(fields)
	})
}

// addMissing adds those of some columns, and of the fields in them, that the table lacks.
func (tx *Tx) addMissing(fields []arrow.Field) error {
	given, err := column.FieldsOf(fields)
	if err != nil {
		return err
	}
	var g growth
	schema := tx.layout.stored
	if schema.Columns, err = g.fields(schema.Columns, given, ""); err != nil || len(g.added) == 0 {
		return err
	}
	if err := checkLimits(schema); err != nil {
		return err
	}
	grown, err := layoutOf(schema, tx.layout.properties)
	if err == nil {
		tx.layout, tx.change.Schema = grown, &schema
	}
	return err
}

func checkLimits(schema manifest.Schema) error {
	if count := len(schema.Columns); count > maxColumns {
		return fmt.Errorf("the table would have %d columns, and the limit is %d", count, maxColumns)
	}
	return types.CheckColumns(schema.Columns)
}
