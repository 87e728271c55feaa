package conform_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// fitted spells the values of a column named c, or its error.
func fitted(t *testing.T, arr arrow.Array, to string, policy cast.Policy) string {
	t.Helper()
	typ, err := types.Parse(to)
	testenv.Check(t, err)
	if arr, err = conform.Values(arr, typ, policy); err != nil {
		return conform.Locate(err, "c", 0).Error()
	}
	if !arrow.TypeEqual(arr.DataType(), column.ArrowType(typ)) {
		t.Errorf("got the Arrow type %s for %s", arr.DataType(), to)
	}
	return strings.Join(columntest.Values(arr), ", ")
}

func TestNestedValuesAreFitted(t *testing.T) {
	manyKeys := `{"key": 0}`
	for _, key := range strings.Fields("9 8 7 6 5 4 3 2 1 19 18 17 16 15 14 13 7") {
		manyKeys += `, {"key": ` + key + `}`
	}
	for _, test := range []struct {
		from, values, to string
		policy           cast.Policy
		want             string
	}{
		{"array<int>", `[[1, null], [], null]`, "array<string>", cast.Exact, "[1 NULL], [], NULL"},
		{"array<void>", `[[null], []]`, "array<struct<a:int>>", cast.Exact, "[NULL], []"},
		{"struct<B:int,a:int>", `[{"a": 1, "B": 2}, null]`, "struct<a:bigint,n:array<int>,b:int>", cast.Exact, "{1 NULL 2}, NULL"},
		{"struct<col1:int,col2:int>", `[{"col1": 1, "col2": 2}]`, "struct<a:int,b:string>", cast.Strict, "{1 2}"},
		{"struct<col1:int>", `[]`, "struct<a:int>", cast.Exact, "column c: the struct has no field col1"},
		{"struct<b:int,x:int>", `[]`, "struct<a:int,b:int>", cast.Strict, "column c: the struct has no field x"},
		{"struct<A:int,a:int>", `[]`, "struct<a:int>", cast.Exact, "column c: the struct has two fields named a"},
		{"struct<a:int>", `[]`, "struct<a:int,b:int not null>", cast.Exact, "column c.b: it is missing, and the field is NOT NULL"},
		{"array<array<int>>", `[]`, "array<int>", cast.Strict, "column c.element: cannot convert array<int> to int"},
		{"array<struct<n:int>>", `[[{"n": 1}, {"n": 2}], [], [{"n": 300}]]`, "array<struct<n:tinyint>>", cast.Exact,
			"row 3, column c.element.n: 300 does not fit tinyint"},
		{"array<int>", `[[1, 300]]`, "array<tinyint>", cast.Try, "[1 NULL]"},
		{"array<varchar(2)>", `[["abc"]]`, "array<varchar(2)>", cast.Exact, `row 1, column c.element: "abc" is too long for varchar(2)`},
		{"array<int>", `[[1], null, [2, null]]`, "array<int not null>", cast.Exact, "row 3, column c.element: it is NULL, and the field is NOT NULL"},
		{"struct<a:int>", `[null, {"a": 1}]`, "struct<a:int not null>", cast.Exact, "NULL, {1}"},
		{"map<string,int>", `[[{"key": "a"}], [{"key": "a"}, {"key": "a"}]]`, "map<string,int>", cast.Exact, `row 2, column c: a map has the key "a" twice`},
		{"map<int,int>", `[[` + manyKeys + `]]`, "map<int,int>", cast.Exact, "row 1, column c: a map has the key 7 twice"},
		{"map<string,int>", `[[{"key": "1"}, {"key": "01"}]]`, "map<int,int>", cast.Strict, "row 1, column c: a map has the key 1 twice"},
		{"map<string,int>", `[[], [{"key": "x"}]]`, "map<int,int>", cast.Try, "row 2, column c: a map has a NULL key"},
	} {
		if got := fitted(t, columntest.FromJSON(t, test.from, test.values), test.to, test.policy); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s %s as %s gives\n%s; want\n%s", test.from, test.values, test.to, got, test.want)
		}
	}
}

func TestValuesHiddenBelowANullAreNeverAtFault(t *testing.T) {
	for _, test := range []struct{ from, values, to, want string }{
		{"struct<s:struct<n:int>>", `[{"s": {"n": 300}}, {"s": {"n": 1}}]`, "struct<s:struct<n:tinyint>>", "NULL, {{1}}"},
		{"array<int>", `[[300, null], [1]]`, "array<tinyint not null>", "NULL, [1]"},
		{"map<string,int>", `[[{"key": "x"}, {"key": "x"}], [{"key": "1"}]]`, "map<int,int>", "NULL, [{1 NULL}]"},
	} {
		arr := columntest.FromJSON(t, test.from, test.values)
		parts := column.Unpack(arr)
		parts.Valid = []byte{0b10}
		hiding, err := parts.Pack(arr.DataType())
		testenv.Check(t, err)
		if got := fitted(t, hiding, test.to, cast.Exact); got != test.want {
			t.Errorf("%s as %s gives %s; want %s", test.from, test.to, got, test.want)
		}
	}
}
