package table_test

import (
	"errors"
	"reflect"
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
	f.want(
		`{"a":1,"b":null,"c":null}|[{"a":2,"b":null},null]|{3:{"a":4,"b":null}}|\N`,
		`{"a":5,"b":null,"c":null}|[{"a":null,"b":6}]|{7:{"a":null,"b":[8]}}|9`,
	)
}

const events = "n int, buyer struct<id:int,country:string>, tags array<string>"

func newEvents(t *testing.T, properties map[string]string) fixture {
	t.Helper()
	store := memstore.New()
	f := fixture{table.New(store), t, store}
	def := table.Definition{Schema: tt.Schema(t, events), PartitionBy: []string{"k=buyer.country"}, Properties: properties}
	tt.Must(tt.Must(f.BeginCreate(t.Context(), def))(t).Commit(t.Context()))(t)
	return f
}

func (f fixture) appendEvents(rows ...string) {
	f.t.Helper()
	tt.Must(f.Append(f.t.Context(), tt.Rows(f.t, events, rows...), table.WriteOptions{}))(f.t)
}

func TestNestedRowsSurviveSortingStagingStreamsAndOptimize(t *testing.T) {
	f := newEvents(t, map[string]string{"skep.sortBy": "n desc"})
	f.appendEvents(`1|{"id": 7, "country": "nz"}|["a", null]`, `2|\N|[]`)
	fragment := tt.Must(f.Stage(t.Context(), tt.Rows(t, events, `3|{"country": "nz"}|\N`), table.WriteOptions{}))(t)
	tt.Must(f.CommitFragments(t.Context(), []*table.Fragment{fragment}, table.Append))(t)

	type buyer struct{ Country string }
	type event struct {
		N     int32
		Buyer *buyer
		Tags  []*string
	}
	stream := tt.Must(table.NewStream[event](t.Context(), f.Table, table.StreamOptions{}))(t)
	tt.Must(stream.Write(t.Context(), event{4, &buyer{"nz"}, []*string{new("b")}}))(t)
	testenv.Check(t, stream.Close(t.Context()))
	tt.Must(f.Optimize(t.Context(), table.OptimizeOptions{}))(t)

	f.want(`1|{"id":7,"country":"nz"}|["a",null]|nz`, `2|\N|[]|\N`, `3|{"id":null,"country":"nz"}|\N|nz`, `4|{"id":null,"country":"nz"}|["b"]|nz`)
	got := tt.Must(table.Collect(table.ScanRows[event](t.Context(), f.snapshot(), table.ScanOptions{Partitions: only("nz")})))(t)
	want := []event{{4, &buyer{"nz"}, []*string{new("b")}}, {3, &buyer{"nz"}, nil}, {1, &buyer{"nz"}, []*string{new("a"), nil}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAFieldOfAStructSkipsFiles(t *testing.T) {
	f := newEvents(t, nil)
	f.appendEvents(`1|{"id": 1, "country": "nz"}|[]`, `2|{"id": 5, "country": "nz"}|[]`)
	f.appendEvents(`3|{"id": 8, "country": "nz"}|\N`)
	f.appendEvents(`4|\N|[]`)
	for _, c := range []struct {
		where table.Predicate
		rows  string
		files int
	}{
		{table.Compare("Buyer.ID", ">", 5), "3", 1},
		{table.In("buyer.id", 3), "", 1},
		{table.IsNull("buyer.id"), "4", 1},
		{table.Not(table.IsNull("buyer.country")), "1 2 3", 2},
		{table.IsNull("buyer"), "4", 3},
		{table.IsNull("tags"), "3", 3},
	} {
		rows := tt.Must(tt.Scan(t, f.snapshot(), table.ScanOptions{Columns: []string{"n"}, Where: c.where}))(t)
		files := tt.Must(f.snapshot().FilesWhere(c.where))(t)
		if got := strings.Join(rows, " "); got != c.rows || len(files) != c.files {
			t.Errorf("%s: got %q from %d files; want %q from %d", c.where.Column, got, len(files), c.rows, c.files)
		}
	}
}

func TestABadNestedValueIsNamedByItsRowAndPath(t *testing.T) {
	tbl := tt.Create(t, memstore.New(), "l array<struct<n:tinyint>>")
	_, err := tbl.Append(t.Context(), tt.Rows(t, "l array<struct<n:int>>", `[{"n": 1}, {"n": 2}]`, `[{"n": 300}]`), table.WriteOptions{})
	if refused, ok := errors.AsType[*table.ValueError](err); !ok || refused.Row != 1 || refused.Column != "l.element.n" {
		t.Errorf("got %v", err)
	}
}

func TestConvertTakesNestedFilesAndLosesNoField(t *testing.T) {
	adopted := func(declared string) fixture {
		store := memstore.New()
		testenv.Check(t, store.Put(t.Context(), "part-0", parquetOf(t, "s struct<a:int,b:array<int>>, n int", `{"a": 1, "b": [2]}|3`, `{}|4`)))
		return fixture{table.Adopt(store, table.Definition{Schema: tt.Schema(t, declared)}), t, store}
	}
	for declared, files := range map[string]int{"s struct<a:int,b:array<int>>!, n int!": 1, "s struct<a:bigint,b:array<int>>, n int": 2} {
		f := adopted(declared)
		tt.Must(f.Convert(t.Context()))(t)
		f.want(`{"a":1,"b":[2]}|3`, `{"a":null,"b":null}|4`)
		if got := len(tt.Keys(t, f.store, ".parquet")) + 1; got != files {
			t.Errorf("%s: there are %d data files; want %d", declared, got, files)
		}
		if skipped := tt.Must(f.snapshot().FilesWhere(table.Compare("s.a", ">", 1)))(t); len(skipped) > 0 {
			t.Errorf("%s: the log has no bounds of s.a", declared)
		}
	}
	_, err := adopted("s struct<a:bigint>, n int").Convert(t.Context())
	tt.WantError(t, err, "would lose its column s.b")
}
