package writer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/parquet/encode"
)

// schema divides the input's columns into the partition columns and the data columns, which go into the files.
type schema struct {
	fields                  []arrow.Field
	keyIndexes, dataIndexes []int // in fields
	keyFields, dataFields   []types.Field

	leaves []types.Leaf // of the data columns
	format *encode.Schema

	// Rows are sorted and joined as vectors. Leaf i has those from firstVector[i] up to firstVector[i+1].
	widths      []int
	firstVector []int
	columnOf    []int  // by vector: its data column
	repeated    []bool // by vector: its leaf lies in a list or a map
}

func newSchema(arrowSchema *arrow.Schema, opts Options) (*schema, error) {
	s := &schema{fields: arrowSchema.Fields()}
	columns, err := canonicalColumns(s.fields)
	if err != nil {
		return nil, err
	}
	for _, name := range opts.PartitionBy {
		if err := s.addKey(columns, name); err != nil {
			return nil, err
		}
	}
	for i, field := range columns {
		if opts.KeysInFiles || !slices.Contains(s.keyIndexes, i) {
			s.dataIndexes, s.dataFields = append(s.dataIndexes, i), append(s.dataFields, field)
		}
	}
	if len(s.dataFields) == 0 {
		return nil, errors.New("at least one column must not be a partition column")
	}
	s.addLeaves()
	pages := encode.Options{Compression: opts.Compression, V2Encodings: opts.V2Encodings}
	if pages.SortedBy, err = s.sortingColumns(opts); err != nil {
		return nil, err
	}
	s.format, err = encode.NewSchema(s.dataFields, s.leaves, pages)
	return s, err
}

func canonicalColumns(fields []arrow.Field) ([]types.Field, error) {
	columns, err := column.FieldsOf(fields)
	if err != nil {
		return nil, err
	}
	for i, field := range fields {
		if want := column.ArrowField(columns[i]).Type; !arrow.TypeEqual(field.Type, want) {
			return nil, fmt.Errorf("column %s has the type %s; convert it to %s", field.Name, field.Type, want)
		}
	}
	return columns, checkTree(columns, "")
}

// checkTree refuses what a Parquet schema cannot say, or its readers could not tell apart.
func checkTree(fields []types.Field, prefix string) error {
	names, storedNames := map[string]bool{}, map[string]bool{}
	for _, field := range fields {
		path, t := prefix+field.Name, field.Type
		switch {
		case names[field.Name]:
			return fmt.Errorf("two columns are named %s", path)
		case storedNames[field.StoredName()]:
			return fmt.Errorf("two columns are stored as %s", prefix+field.StoredName())
		case t.Kind == types.Struct && len(t.Fields) == 0:
			return fmt.Errorf("column %s: Parquet cannot store a struct without fields", path)
		case t.Kind == types.Map && t.Fields[0].Type.Kind == types.Null:
			return fmt.Errorf("column %s: a map's keys cannot have the null type", path)
		}
		names[field.Name], storedNames[field.StoredName()] = true, true
		if err := checkTree(t.Fields, path+"."); err != nil {
			return err
		}
	}
	return nil
}

func indexOf(columns []types.Field, name string) int {
	return slices.IndexFunc(columns, func(f types.Field) bool { return f.Name == name })
}

func (s *schema) addKey(columns []types.Field, name string) error {
	index := indexOf(columns, name)
	switch {
	case index < 0:
		return fmt.Errorf("partition column %s is not in the schema", name)
	case slices.Contains(s.keyIndexes, index):
		return fmt.Errorf("partition column %s is named twice", name)
	case columns[index].Type.Kind == types.Binary || columns[index].Type.IsNested():
		return fmt.Errorf("partition column %s cannot be %s", name, columns[index].Type)
	}
	s.keyIndexes, s.keyFields = append(s.keyIndexes, index), append(s.keyFields, columns[index])
	return nil
}

func (s *schema) addLeaves() {
	s.leaves, s.firstVector = types.Leaves(s.dataFields), []int{0}
	for i := range s.leaves {
		widths := flat.Widths(&s.leaves[i])
		s.widths = append(s.widths, widths...)
		s.repeated = append(s.repeated, slices.Repeat([]bool{s.leaves[i].MaxRepetition > 0}, len(widths))...)
		s.columnOf = append(s.columnOf, slices.Repeat([]int{s.leaves[i].Column}, len(widths))...)
		s.firstVector = append(s.firstVector, len(s.widths))
	}
}

// sortingColumns leaves out the partition columns, which are constant in a file.
func (s *schema) sortingColumns(opts Options) (order []format.SortingColumn, err error) {
	for _, by := range opts.SortedBy {
		index := indexOf(s.dataFields, by.Name)
		switch {
		case slices.Contains(opts.PartitionBy, by.Name):
			continue
		case index < 0:
			return nil, fmt.Errorf("sort column %s is not in the schema", by.Name)
		case s.dataFields[index].Type.IsNested():
			return nil, fmt.Errorf("sort column %s cannot be %s", by.Name, s.dataFields[index].Type)
		}
		leaf := slices.IndexFunc(s.leaves, func(l types.Leaf) bool { return l.Column == index })
		order = append(order, format.SortingColumn{
			ColumnIdx: int32(leaf), Descending: by.Descending, NullsFirst: by.NullsFirst,
		})
	}
	return order, nil
}
