package table_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/testkit/memstore"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

// createdEntry creates a table with some rows, and returns its first log entry.
func createdEntry(t *testing.T, columns string, properties map[string]string, rows ...string) string {
	t.Helper()
	store := memstore.New()
	tx := tt.Must(table.New(store).BeginCreate(t.Context(), table.Definition{Schema: tt.Schema(t, columns), Properties: properties}))(t)
	testenv.Check(t, tx.Write(t.Context(), tt.Rows(t, columns, rows...), table.WriteOptions{}))
	tt.Must(tx.Commit(t.Context()))(t)
	if got, want := tt.Must(table.New(store).Snapshot(t.Context()))(t).Schema(), tt.Schema(t, columns); !got.Equal(want) {
		t.Errorf("the log gives %s; want %s", got, want)
	}
	return string(tt.Must(store.Get(t.Context(), "_delta_log/00000000000000000000.json"))(t))
}

func TestLogSpellsNestedTypesAsDeltaDoes(t *testing.T) {
	entry := createdEntry(t, "m map<int,array<struct<at:timestamp_ntz>>>, codes array<char(2)>", nil)
	for _, want := range []string{
		`{"type":"map","keyType":"integer","valueType":{"type":"array","elementType":{"type":"struct","fields":[` +
			`{"name":"at","type":"timestamp_ntz","nullable":true,"metadata":{}}]},"containsNull":true},"valueContainsNull":true}`,
		`"elementType":"string"`, `"readerFeatures":["timestampNtz"]`,
	} {
		if !strings.Contains(strings.ReplaceAll(entry, `\"`, `"`), want) {
			t.Errorf("the entry lacks %s:\n%s", want, entry)
		}
	}
}

func TestLogHasStatisticsOfTheFieldsOfStructs(t *testing.T) {
	const columns = "tags array<int>, s struct<a:int,l:array<int>,t:struct<b:string,none:int>>, u struct<c:int>, n int"
	rows := []string{`[1]|{"a": 2, "l": [9], "t": {"b": "x"}}|{"c": 3}|4`, `[]|\N|{"c": 5}|6`}
	for _, c := range []struct{ property, value, want string }{
		{"other", "", `"minValues":{"s":{"a":2,"t":{"b":"x"}},"u":{"c":3},"n":4},"maxValues":{"s":{"a":2,"t":{"b":"x"}},"u":{"c":5},"n":6},` +
			`"nullCount":{"s":{"a":1,"t":{"b":1,"none":2}},"u":{"c":0},"n":0}`},
		{"delta.dataSkippingStatsColumns", "S.`t`.b, u", `"minValues":{"s":{"t":{"b":"x"}},"u":{"c":3}},` +
			`"maxValues":{"s":{"t":{"b":"x"}},"u":{"c":5}},"nullCount":{"s":{"t":{"b":1}},"u":{"c":0}}`},
		{"delta.dataSkippingNumIndexedCols", "1", `"minValues":{"s":{"a":2}},"maxValues":{"s":{"a":2}},"nullCount":{"s":{"a":1}}`},
	} {
		entry := createdEntry(t, columns, map[string]string{c.property: c.value}, rows...)
		if want := strconv.Quote(`{"numRecords":2,` + c.want + `}`); !strings.Contains(entry, want) {
			t.Errorf("%s=%s: the entry lacks %s:\n%s", c.property, c.value, want, entry)
		}
	}
}

func TestBadNestedDefinitionsAreRefused(t *testing.T) {
	shaped := tt.Schema(t, "n int, s struct<a:int>")
	for want, def := range map[string]table.Definition{
		"cannot partition by s, which is struct<a:int>; derive a key from a part of it, as in k=s.a": {Schema: shaped, PartitionBy: []string{"s"}},
		"only a flat column can order a file":                                                        {Schema: shaped, Properties: map[string]string{"skep.sortBy": "s"}},
		"the table has no column s.b":                                                                {Schema: shaped, Properties: map[string]string{"delta.dataSkippingStatsColumns": "s.b"}},
		"there is already a column l.element.A":                                                      {Schema: tt.Schema(t, "l array<struct<a:int,A:int>>")},
		`column s: the column name "a;b"`:                                                            {Schema: tt.Schema(t, "s struct<`a;b`:int>")},
	} {
		_, err := table.New(memstore.New()).BeginCreate(t.Context(), def)
		tt.WantError(t, err, want)
	}
}

func TestAddColumnsReachesIntoStructs(t *testing.T) {
	const before = "s struct<a:int>, l array<struct<a:int>>, m map<int,struct<a:int>>"
	const given = "S struct<b:void,A:tinyint>, l array<struct<b:int>>, m map<int,struct<b:array<int>>>, n int"
	store := memstore.New()
	f := fixture{tt.Create(t, store, before), t, store}
	tt.Must(f.Append(t.Context(), tt.Rows(t, before, `{"a": 1}|[{"a": 2}, null]|[{"key": 3, "value": {"a": 4}}]`), table.WriteOptions{}))(t)
	rows := []string{`{"A": 5}|[{"b": 6}]|[{"key": 7, "value": {"b": [8]}}]|9`}
	_, err := f.Append(t.Context(), tt.Rows(t, "s struct<b:int>", `{}`), table.WriteOptions{})
	tt.WantError(t, err, "column s: the struct has no field b")

	tt.Must(f.Append(t.Context(), tt.Rows(t, given, rows...), table.WriteOptions{AddColumns: true}))(t)
	f.alter(func(tx *table.Tx) error { return tx.AddColumns(tt.Schema(t, "s struct<c:date>").Field(0)) })
	tt.WantError(t, f.begin().AddColumns(tt.Schema(t, "s struct<c:int>").Field(0)), "already a column s")
	var got []string
	for _, field := range f.snapshot().Schema().Fields() {
		got = append(got, column.TypeOf(field).String())
	}
	want := "struct<a:int,b:string,c:date> array<struct<a:int,b:int>> map<int,struct<a:int,b:array<int>>> int"
	if strings.Join(got, " ") != want {
		t.Errorf("the columns are %s", got)
	}
}
