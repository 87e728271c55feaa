package table

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/iceberg"
	"github.com/skeplake/skep/internal/storage/icebergdir"
	"github.com/skeplake/skep/manifest"
)

// rowIDField is the id that Iceberg reserves for a row's id. The one below it is for the row's commit version.
const rowIDField = math.MaxInt32 - 107

// fieldIDs is the table's register of field ids, as a transaction has added to it.
type fieldIDs struct {
	mu  sync.Mutex // writes run outside the transaction's lock
	ids *iceberg.IDs
}

// assignIDs is [icebergdir.Identify] with the transaction's register.
func (tx *Tx) assignIDs(schema manifest.Schema) (columns []types.Field, tag string) {
	tx.fields.mu.Lock()
	defer tx.fields.mu.Unlock()
	if tx.fields.ids == nil {
		tx.fields.ids = iceberg.ParseIDs(tx.baseProperties()[manifest.PropertyFieldIDs])
	}
	return icebergdir.Identify(tx.fields.ids, schema)
}

func (tx *Tx) baseProperties() map[string]string {
	if tx.base == nil {
		return nil
	}
	return tx.base.state.Properties()
}

// addsIDs reports whether files that the transaction has written are fit for Iceberg only if it is committed.
func (tx *Tx) addsIDs() bool {
	tx.fields.mu.Lock()
	defer tx.fields.mu.Unlock()
	return tx.fields.ids != nil && tx.fields.ids.IsChanged()
}

// writeFiles is [Table.writeFiles] for the table's data files, which get field ids if it has Iceberg metadata.
func (tx *Tx) writeFiles(ctx context.Context, l *layout, rows array.RecordReader, opts WriteOptions) ([]*manifest.File, error) {
	l, tag := tx.identified(l)
	files, err := tx.table.writeFiles(ctx, l, rows, opts)
	if manifest.HasIceberg(l.properties) {
		for _, file := range files {
			file.SetIcebergTag(tag)
		}
	}
	return files, err
}

// identified returns l with the field ids that its files get, and the tag that says so.
func (tx *Tx) identified(l *layout) (_ *layout, tag string) {
	if !manifest.HasIceberg(l.properties) {
		return l, ""
	}
	schema := l.stored
	schema.Columns = schema.Columns[:len(schema.Columns)-len(l.rowIDs)]
	columns, tag := tx.assignIDs(schema)
	for i, name := range l.rowIDs { // pyiceberg refuses a file in which any column lacks an id
		columns = append(columns, types.Field{Name: name, ID: rowIDField - int32(i)})
	}
	identified := *l
	identified.columns = withIDsOf(columns, l.columns)
	identified.spec = identified.columns[l.dataColumns():]
	return &identified, tag
}

// withIDsOf returns some of a table's fields, which may lack parts, with the ids that they have among all.
func withIDsOf(all, some []types.Field) []types.Field {
	some = slices.Clone(some)
	for i, field := range some {
		known := all[indexOfField(all, field.Name, i)]
		some[i].ID, some[i].Type.Fields = known.ID, withIDsOf(known.Type.Fields, field.Type.Fields)
	}
	return some
}

// withMapping turns column mapping on. If the files have field ids, the columns keep them.
func (tx *Tx) withMapping(schema manifest.Schema, mode manifest.Mapping) (manifest.Schema, error) {
	mapped, err := schema.WithMapping(mode)
	if err != nil || mode == schema.Mapping || tx.baseProperties()[manifest.PropertyFieldIDs] == "" && !tx.addsIDs() {
		return mapped, err
	}
	identified, _ := tx.assignIDs(schema)
	return mapped.WithIDs(identified)
}

// completeIceberg refuses a change that would keep the table from having the Iceberg metadata that it asks for,
// and adds the ids of new fields to it. What another engine has done does not stop skep's writes.
func (tx *Tx) completeIceberg(change *manifest.Change) error {
	before, schema := tx.baseProperties(), change.Schema
	if !manifest.HasIceberg(before) && !manifest.HasIceberg(change.Set) && !tx.addsIDs() {
		return nil
	}
	after := map[string]string{}
	maps.Copy(after, before)
	for _, name := range change.Unset {
		delete(after, name)
	}
	maps.Copy(after, change.Set)
	if schema == nil {
		schema = &tx.base.state.Schema
	}
	if manifest.HasIceberg(after) {
		wasStuck := manifest.HasIceberg(before) && icebergdir.Check(before, tx.base.state.Schema) != nil
		if err := icebergdir.Check(after, *schema); err != nil && !wasStuck {
			return err
		}
		tx.assignIDs(*schema)
	}
	if tx.addsIDs() {
		change.Set[manifest.PropertyFieldIDs] = tx.fields.ids.String()
	}
	return nil
}
