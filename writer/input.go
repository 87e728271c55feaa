package writer

import (
	"fmt"
	"slices"
	"sort"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/types"
)

// input checks the caller's batches.
type input struct {
	schema *schema
	// checked has the types of the last batch, since comparing wide structs anew costs more than a small batch does.
	checked []arrow.DataType
	rows    int // of all batches so far
}

// given is one of the caller's batches.
type given struct {
	record     arrow.Record
	keys, data []arrow.Array
	before     int // how many rows the write has had before it

	// mayPin lets blocks point into it, at a cost of pinBytes to the budget.
	mayPin   bool
	pinBytes int
}

func (in *input) check(rec arrow.Record) (_ *given, err error) {
	s := in.schema
	if int(rec.NumCols()) != len(s.fields) {
		return nil, fmt.Errorf("a batch has %d columns, but the schema has %d", rec.NumCols(), len(s.fields))
	}
	for i := range s.fields {
		field, name, dt := &s.fields[i], rec.ColumnName(i), rec.Column(i).DataType()
		if name != field.Name {
			return nil, fmt.Errorf("a batch has column %s where the schema has %s", name, field.Name)
		}
		if dt != in.checked[i] && !arrow.TypeEqual(dt, field.Type) {
			return nil, fmt.Errorf("column %s: a batch has %s where the schema has %s", name, dt, field.Type)
		}
		in.checked[i] = dt
	}
	g := &given{record: rec, data: make([]arrow.Array, len(s.dataIndexes)), before: in.rows}
	for _, index := range s.keyIndexes {
		g.keys = append(g.keys, rec.Column(index))
	}
	for i, index := range s.dataIndexes {
		g.data[i] = rec.Column(index)
		if slices.Contains(s.keyIndexes, index) && s.dataFields[i].Type.IsText() {
			if g.data[i], err = asInLog(g.data[i], s.dataFields[i].Type); err != nil {
				return nil, err
			}
		}
	}
	countNulls(g.keys)
	countNulls(g.data)
	in.rows += int(rec.NumRows())
	return g, nil
}

// countNulls makes arrays safe for several sorters to read. Arrow counts an array's NULLs, and notes
// the result, when it is first asked.
func countNulls(arrays []arrow.Array) {
	for _, arr := range arrays {
		arr.NullN()
		countNulls(column.RawChildren(arr))
	}
}

// asInLog makes a text key in a file agree with what Delta's readers take from the log:
// the empty string is NULL, and a CHAR is padded.
func asInLog(keys arrow.Array, t types.Type) (arrow.Array, error) {
	texts, valid := column.StringsOf(keys), column.NewBitmap(keys.Len())
	for row := range keys.Len() {
		bitutil.SetBitTo(valid, row, len(texts.At(row)) > 0 && keys.IsValid(row))
	}
	stored, err := column.FromStrings(keys.DataType(), texts, valid)
	if err != nil || t.Kind != types.Char {
		return stored, err
	}
	return column.Padded(stored, t.Length)
}

// cut returns the size of the piece that starts at a row. It has at least one row, and is otherwise within the limits.
func (g *given) cut(from, maxRows, maxBytes int) (size amount, err error) {
	bytesOf := func(rows int) (bytes int) {
		for _, arr := range g.data {
			bytes += flat.Size(arr, from, from+rows)
		}
		return bytes
	}
	left := int(g.record.NumRows()) - from
	pieces := (left + maxRows - 1) / maxRows
	size.rows = (left + pieces - 1) / pieces // evenly, since a small remainder would be copied once more
	size.bytes = bytesOf(size.rows)
	if size.bytes > maxBytes {
		size.rows = max(1, sort.Search(size.rows, func(n int) bool { return bytesOf(n+1) > maxBytes }))
		size.bytes = bytesOf(size.rows)
	}
	if size.bytes > maxRowBytes {
		return size, fmt.Errorf("a row has %d bytes, and the limit is 1 GiB", size.bytes)
	}
	return size, nil
}
