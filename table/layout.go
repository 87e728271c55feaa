package table

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/manifest"
)

// layout is a table's definition: its properties, and its columns in the order of its batches, the data columns and then the keys.
type layout struct {
	stored     manifest.Schema
	properties map[string]string
	columns    []types.Field
	schema     *arrow.Schema // of columns, as users see them
	spec       partition.Spec
	derived    map[string]string // expressions by key name
	indexes    map[string]int    // by lower-case name
	rowIDs     []string          // the last data columns, if they are those of [layout.withRowIDs]
}

func layoutOf(stored manifest.Schema, properties map[string]string) (*layout, error) {
	l := &layout{stored: stored, properties: properties, spec: stored.PartitionBy, indexes: make(map[string]int, len(stored.Columns))}
	keys := l.spec.Names()
	l.columns = slices.DeleteFunc(slices.Clone(stored.Columns), func(col types.Field) bool { return slices.Contains(keys, col.Name) })
	l.columns = append(l.columns, l.spec...)
	l.schema = l.publicSchema(l.columns)
	for i, col := range l.columns {
		if name := strings.ToLower(col.Name); name == FileColumn || name == PositionColumn {
			return nil, fmt.Errorf("the column name %s is not supported: scans keep it for themselves", col.Name)
		}
		l.indexes[strings.ToLower(col.Name)] = i
	}
	if text, ok := properties[manifest.PropertyDerivedKeys]; ok {
		if err := json.Unmarshal([]byte(text), &l.derived); err != nil {
			return nil, fmt.Errorf("%w: the property %s does not parse: %w", manifest.ErrDamaged, manifest.PropertyDerivedKeys, err)
		}
	}
	return l, nil
}

// writtenWith returns l with another value of a property that only says how files are written.
func (l *layout) writtenWith(name, value string) *layout {
	changed := *l
	changed.properties = map[string]string{}
	maps.Copy(changed.properties, l.properties)
	changed.properties[name] = value
	return &changed
}

func (l *layout) isMapped() bool { return l.stored.Mapping != manifest.Unmapped }

// publicSchema leaves out ids and physical names, or a file that is made of a scan's rows would be written with them.
func (l *layout) publicSchema(columns []types.Field) *arrow.Schema {
	if l.isMapped() {
		columns = types.StructOf(columns...).WithFields(func(f *types.Field, _ types.Kind) { f.ID, f.PhysicalName = 0, "" }).Fields
	}
	return column.ArrowSchema(columns)
}

// dataColumns is the number of columns that are stored in files.
func (l *layout) dataColumns() int { return l.schema.NumFields() - len(l.spec) }

// fileColumns are the data columns but for void ones, which only other writers make and no file holds.
func (l *layout) fileColumns() []types.Field {
	return slices.DeleteFunc(slices.Clone(l.columns[:l.dataColumns()]), func(col types.Field) bool { return col.Type.Kind == types.Null })
}

// dataIndexes numbers the data columns.
func (l *layout) dataIndexes() []int {
	indexes := make([]int, l.dataColumns())
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

func (l *layout) dataFields() []arrow.Field { return l.schema.Fields()[:l.dataColumns()] }

func (l *layout) dataNames() []string { return column.Names(l.schema)[:l.dataColumns()] }
func (l *layout) keyNames() []string  { return l.spec.Names() }

// lookUp finds a column by name, ignoring letter case.
func (l *layout) lookUp(name string) (int, bool) {
	i, ok := l.indexes[strings.ToLower(name)]
	return i, ok
}

func (l *layout) has(name string) bool {
	_, ok := l.lookUp(name)
	return ok
}

// index is lookUp for a column that has to be there.
func (l *layout) index(name string) (int, error) {
	i, ok := l.lookUp(name)
	if !ok {
		return 0, fmt.Errorf("the table has no column %s%s", name, suggest.Hint(name, column.Names(l.schema)))
	}
	return i, nil
}

// inputs returns the columns that expressions of derived keys may use: all the others.
func (l *layout) inputs() (schema *arrow.Schema, indexes []int) {
	var fields []arrow.Field
	for i, field := range l.schema.Fields() {
		if _, isDerived := l.derived[field.Name]; !isDerived || i < l.dataColumns() {
			fields, indexes = append(fields, field), append(indexes, i)
		}
	}
	return arrow.NewSchema(fields, nil), indexes
}

// compileKeys returns the expressions of the derived keys over [layout.inputs], by column index.
func (l *layout) compileKeys() (map[int]expr.Expr, error) {
	compiled := map[int]expr.Expr{}
	inputs, _ := l.inputs()
	for i, key := range l.spec {
		text, isDerived := l.derived[key.Name]
		if !isDerived {
			continue
		}
		e, err := expr.Compile(text, inputs)
		if err != nil {
			if _, ownErr := expr.Compile(text, l.schema); ownErr == nil {
				return nil, fmt.Errorf("partition key %s=%s: a derived key is computed from other columns, so give it a new name", key.Name, text)
			}
			return nil, fmt.Errorf("partition key %s=%s: %w", key.Name, text, err)
		}
		compiled[l.dataColumns()+i] = e
	}
	return compiled, nil
}

// canonicalKey checks a caller's key and returns it as canonical text.
func (l *layout) canonicalKey(key Key) (Key, error) {
	if len(key) != len(l.spec) || len(key) == 0 {
		return nil, fmt.Errorf("the partition has %d values, and the table has %d partition columns", len(key), len(l.spec))
	}
	canonical := make(Key, len(key))
	for i := range key {
		value, err := l.keyValue(l.dataColumns()+i, key[i])
		if err != nil {
			return nil, err
		}
		canonical[i] = column.KeyText(value, 0)
	}
	_, err := l.spec.Dir(canonical)
	return canonical, err
}

// keyValue reads text as the one value of an array that fits the key at index.
func (l *layout) keyValue(index int, text string) (value arrow.Array, err error) {
	key := conform.Column{Field: l.columns[index], IsKey: true}
	if text, err = partition.Exact(key.Type, text); err == nil {
		value, err = column.FromKeys(key.Type, []string{text})
	}
	if err == nil {
		value, err = key.Fit(value, cast.Exact)
	}
	if err != nil {
		return nil, fmt.Errorf("partition column %s: %w", key.Name, err)
	}
	return value, nil
}
