package source_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/source"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/sourcetest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func readForTable(t *testing.T, content, storedAs string, lenient bool) (string, error) {
	t.Helper()
	schema := arrow.NewSchema([]arrow.Field{column.Field("name", types.Of(types.String)), column.Field("id", types.Of(types.TinyInt))}, nil)
	inputs, err := source.Expand(t.Context(), []string{"-"}, strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := source.ReadForTable(t.Context(), inputs, map[string]string{"skep.storedAs": storedAs}, schema, lenient)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Release()
	lines, err := columntest.Lines(rows, " ")
	return strings.Join(lines, " "), err
}

func TestLoadDataReadsTextByPositionAndParquetByName(t *testing.T) {
	type id struct{ ID int64 }
	type extra struct{ ID, Other int64 }
	for _, c := range []struct {
		content, storedAs string
		lenient           bool
		want, refusal     string
	}{
		{content: "PAR1 club\x011\n", want: "PAR1 club 1"},
		{content: sourcetest.Parquet(t, id{1}), want: "NULL 1"},
		{content: sourcetest.Parquet(t, id{1}, id{300}), refusal: "standard input: row 2, column id"},
		{content: sourcetest.Parquet(t, id{1}, id{300}), lenient: true, want: "NULL 1 NULL NULL"},
		{content: sourcetest.Parquet(t, extra{1, 2}), refusal: "no data column Other"},
		{content: sourcetest.Parquet(t, extra{1, 2}), lenient: true, want: "NULL 1"},
		{content: sourcetest.Parquet(t, struct{ Other int64 }{2}), lenient: true, refusal: "standard input: the file has none of the table's columns"},
		{content: sourcetest.Parquet(t, id{1}), storedAs: "textfile", refusal: "STORED AS TEXTFILE"},
		{content: "ORC\x11\x00\x00", refusal: "ORC, which skep does not read"},
		{content: "a\x011\n", storedAs: "parquet", refusal: "STORED AS PARQUET"},
	} {
		got, err := readForTable(t, c.content, c.storedAs, c.lenient)
		if got != c.want || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("got %q, %v; want %q or an error with %q", got, err, c.want, c.refusal)
		}
	}
}

func TestLoadDataNamesAFileThatChangedAfterItWasListed(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{column.Field("id", types.Of(types.BigInt))}, nil)
	for _, content := range []string{"5\n", sourcetest.Parquet(t, struct{ ID int64 }{5})} {
		testenv.Check(t, bucket.Put(t.Context(), "moving", []byte(content)))
		inputs, err := source.Expand(t.Context(), []string{"test://bucket/moving"}, nil)
		testenv.Check(t, errors.Join(err, bucket.Put(t.Context(), "moving", []byte("5999\n"))))
		rows, err := source.ReadForTable(t.Context(), inputs, nil, schema, true)
		testenv.Check(t, err)
		if _, err := columntest.Lines(rows, " "); err == nil || !strings.HasPrefix(err.Error(), "test://bucket/moving: the file changed") {
			t.Errorf("got %v", err)
		}
		rows.Release()
	}
}
