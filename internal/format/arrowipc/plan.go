package arrowipc

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/columnar"
)

// plan is what to read of each batch.
type plan struct {
	schema  *arrow.Schema
	columns []*wanted
	indexes []int // of each of columns among those that are stored
	options columnar.Options

	fields       []*wanted         // the columns and all their parts
	byDictionary map[int][]*wanted // those that use each dictionary
}

// wanted is a field and the canonical type in which it is read.
type wanted struct {
	*field
	dt         arrow.DataType
	parts      []*wanted // for each child
	columnName string
}

func newPlan(stored schema, columns []columnar.Wanted, opts columnar.Options) (plan, error) {
	selected, err := columnar.Select(stored.described, columns)
	if err != nil {
		return plan{}, err
	}
	p := plan{schema: column.ArrowSchema(selected), options: opts, byDictionary: map[int][]*wanted{}}
	for i, c := range columns {
		p.columns = append(p.columns, p.add(stored.columns[c.Index], p.schema.Field(i).Type, selected[i].Name))
		p.indexes = append(p.indexes, c.Index)
	}
	return p, nil
}

func (p *plan) add(f *field, dt arrow.DataType, columnName string) *wanted {
	w := &wanted{field: f, dt: dt, columnName: columnName}
	for i, part := range column.ChildFields(dt) {
		w.parts = append(w.parts, p.add(f.children[i], part.Type, columnName))
	}
	p.fields = append(p.fields, w)
	if f.indexes != nil {
		p.byDictionary[f.dictionary] = append(p.byDictionary[f.dictionary], w)
	}
	return w
}

// valuesPlan returns how to read the dictionary of w: as a batch with one column, which it also returns.
func (w *wanted) valuesPlan(opts columnar.Options) ([]*field, plan) {
	stored, values := *w.field, *w
	stored.indexes, values.field = nil, &stored
	columns := []*wanted{&values}
	return []*field{&stored}, plan{columns: columns, fields: columns, indexes: []int{0}, options: opts}
}
