// Package columntest spells rows as text, for tests to compare.
package columntest

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// Lines reads rows up to their end or their error, and spells them as [BatchLines] does.
func Lines(rows array.RecordReader, separator string) (lines []string, err error) {
	for rows.Next() {
		lines = append(lines, BatchLines(rows.Record(), separator)...)
	}
	return lines, rows.Err()
}

// BatchLines returns a line for each row: its values as Hive prints them, with separator between.
func BatchLines(rec arrow.Record, separator string) []string {
	lines, cells := make([]string, rec.NumRows()), make([]string, rec.NumCols())
	for row := range lines {
		for i, values := range rec.Columns() {
			cells[i] = string(column.AppendText(nil, values, row))
		}
		lines[row] = strings.Join(cells, separator)
	}
	return lines
}

// FromJSON makes an array of a type, such as array<int>, from a JSON list of its values.
// A map is written as [{"key": k, "value": v}].
func FromJSON(t testing.TB, typ, values string) arrow.Array {
	t.Helper()
	parsed, err := types.Parse(typ)
	testenv.Check(t, err)
	arr, _, err := array.FromJSON(memory.DefaultAllocator, column.ArrowType(parsed), strings.NewReader(values))
	testenv.Check(t, err)
	return arr
}

// Values spells each value of any array through Arrow's own accessors, as in [1 NULL] and {k v}.
func Values(arr arrow.Array) []string {
	values := make([]string, arr.Len())
	for row := range values {
		values[row] = value(arr, row)
	}
	return values
}

func value(arr arrow.Array, row int) string {
	if column.IsNull(arr, row) {
		return "NULL"
	}
	var parts []string
	switch arr := arr.(type) {
	case array.ListLike:
		for slot, end := arr.ValueOffsets(row); slot < end; slot++ {
			parts = append(parts, value(arr.ListValues(), int(slot)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case *array.Struct:
		for i := range arr.NumField() {
			parts = append(parts, value(arr.Field(i), row))
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return strings.Clone(arr.ValueStr(row)) // a text lies in the array, whose memory may be used again
}
