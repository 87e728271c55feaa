package conform_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/testkit/columntest"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
)

func columnsOf(t *testing.T, columns string) []conform.Column {
	return conform.Columns(tt.Must(column.FieldsOf(tt.Schema(t, columns).Fields()))(t))
}

// run returns the conformed rows, with commas between them.
func run(t *testing.T, rows array.RecordReader, columns []conform.Column, opts conform.Options) (string, error) {
	defer rows.Release()
	c, err := conform.New(rows.Schema(), columns, opts)
	if err != nil {
		return "", err
	}
	conformed := c.Stream(t.Context(), rows)
	defer conformed.Release()
	lines, err := columntest.Lines(conformed, "|")
	return strings.Join(lines, ","), err
}

func TestColumnsAreMatchedByName(t *testing.T) {
	drop := func(string) error { return nil }
	for _, c := range []struct {
		given, row string
		opts       conform.Options
		want       string
	}{
		{given: "NOTE string, id string", row: "a|1", want: "1|a"},
		{given: "id int", row: "1", want: "1|NULL"},
		{given: "a string, b int", row: "a|1", opts: conform.Options{Names: []string{"note", "id"}}, want: "1|a"},
		{given: "other int, id int", row: "0|1", opts: conform.Options{Unknown: drop}, want: "1|NULL"},
		{given: "id int, nota string", row: "1|a", want: "the table has no column nota; did you mean note?"},
		{given: "id int, ID int", row: "1|2", want: "the rows have two columns named ID"},
		{given: "note string", row: "a", want: "the rows lack the column id, which is NOT NULL"},
	} {
		got, err := run(t, tt.Rows(t, c.given, c.row), columnsOf(t, "id int!, note string"), c.opts)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %s; want %s", c.given, got, c.want)
		}
	}
}

func TestCheckedValuesAreTrustedOnlyForTheirOwnType(t *testing.T) {
	for _, c := range []struct {
		given, value, target string
		checked              bool
		want                 string
	}{
		{"v varchar(2)", "abc", "v varchar(2)", true, "abc <nil>"}, // not looked at again
		{"v varchar(2)", "abc", "v varchar(2)", false, "too long"},
		{"v varchar(3)", "abc", "v varchar(2)", true, "too long"},
		{"v int", tt.Null, "v int!", true, "NOT NULL"},
	} {
		got, err := run(t, tt.Rows(t, c.given, c.value), columnsOf(t, c.target), conform.Options{Checked: c.checked})
		if !strings.Contains(fmt.Sprint(got, " ", err), c.want) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestLenientPolicyPutsNoNullInANotNullColumn(t *testing.T) {
	_, err := run(t, tt.Rows(t, "v string", "1", "x"), columnsOf(t, "v int!"), conform.Options{Policy: cast.Lenient})
	tt.WantError(t, err, "row 2, column v", "NOT NULL")
}

func TestAStreamCountsRowsAcrossBatchesAndReleasesThem(t *testing.T) {
	for _, zone := range []string{"UTC", "+01:00"} { // only the second is converted
		dt := &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: zone}
		pool := memory.NewCheckedAllocator(memory.DefaultAllocator)
		schema := arrow.NewSchema([]arrow.Field{{Name: "at", Type: dt}}, nil)
		builder := array.NewRecordBuilder(pool, schema)
		var batches []arrow.Record
		for _, last := range []arrow.Timestamp{1, 2, types.MaxTimestamp + 1, 3} {
			builder.Field(0).(*array.TimestampBuilder).AppendValues([]arrow.Timestamp{0, last}, nil)
			batches = append(batches, builder.NewRecord())
		}
		builder.Release()
		rows := tt.Must(array.NewRecordReader(schema, batches))(t)
		for _, rec := range batches {
			rec.Release()
		}

		_, err := run(t, rows, columnsOf(t, "at timestamp"), conform.Options{})
		if refused, ok := errors.AsType[*conform.Error](err); !ok || refused.Row != 5 || refused.Column != "at" {
			t.Errorf("%s: got %v; want a refusal of the sixth row", dt, err)
		}
		pool.AssertSize(t, 0)
	}
}
