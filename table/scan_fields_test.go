package table_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/memstore"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

func TestScanReadsSomeFieldsOfAStruct(t *testing.T) {
	const columns = "n int, s struct<a:int,l:array<int>,t:struct<b:string,c:int>>"
	store := memstore.New()
	f := fixture{tt.Create(t, store, columns), t, store}
	rows := tt.Rows(t, columns, `1|{"a": 2, "l": [3], "t": {"b": "x", "c": 4}}`, `5|\N`, `6|{"a": 7}`)
	tt.Must(f.Append(t.Context(), rows, table.WriteOptions{}))(t)
	f.alter(func(tx *table.Tx) error { return tx.AddColumns(tt.Schema(t, "s struct<added:int>").Field(0)) })

	for _, c := range []struct {
		columns string
		where   table.Predicate
		want    string
	}{
		{"s.a", table.Predicate{}, "struct<a:int> {2} NULL {7}"},
		{"S.T.c n s.l", table.Predicate{}, "struct<l:array<int>,t:struct<c:int>> {[3] {4}} NULL {NULL NULL}; int 1 5 6"},
		{"s.t.b s.t", table.Predicate{}, "struct<t:struct<b:string,c:int>> {{x 4}} NULL {NULL}"},
		{"s.added", table.Predicate{}, "struct<added:int> {NULL} NULL {NULL}"},
		{"s.a", table.Not(table.IsNull("s")), "struct<a:int> {2} {7}"},
		{"s.a", table.Compare("S.t.c", "=", 4), "struct<a:int> {2}"},
		{"n", table.IsNull("s.t.b"), "int 5 6"},
	} {
		opts := table.ScanOptions{Columns: strings.Fields(c.columns), Where: c.where}
		scan := tt.Must(f.snapshot().Scan(t.Context(), opts))(t)
		var got []string
		for scan.Next() {
			for _, arr := range scan.Record().Columns() {
				got = append(got, column.TypeOfArray(arr).String()+" "+strings.Join(columntest.Values(arr), " "))
			}
		}
		testenv.Check(t, scan.Err())
		scan.Release()
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s gives %q, want %s", c.columns, got, c.want)
		}
	}
	_, err := f.snapshot().Scan(t.Context(), table.ScanOptions{Columns: []string{"s.nothing"}})
	tt.WantError(t, err, "the table has no column s.nothing")
}

func TestAFieldOfAStructSkipsRowGroups(t *testing.T) {
	type (
		inner struct{ N int32 }
		row   struct{ S *inner }
	)
	var file bytes.Buffer
	rows := []row{{&inner{10}}, {}, {&inner{20}}, {&inner{21}}}
	testenv.Check(t, parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(2)))
	// The first row group is damaged, so a scan that works has not read it.
	clear(file.Bytes()[len("PAR1"):][:8])
	f := adopt(t, memstore.New(), "s struct<n:int>, k string")
	testenv.Check(t, f.store.Put(t.Context(), "k=a/0", file.Bytes()))
	opts := table.ScanOptions{Columns: []string{table.PositionColumn}, Where: table.Compare("s.n", ">", 20)}
	if got := tt.Must(tt.Scan(t, f.snapshot(), opts))(t); strings.Join(got, " ") != "3" {
		t.Errorf("got %q", got)
	}
	opts.Where = table.IsNull("s.n")
	if _, err := tt.Scan(t, f.snapshot(), opts); err == nil {
		t.Error("the row group with a NULL struct was skipped")
	}
}
