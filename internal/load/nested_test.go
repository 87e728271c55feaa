package load_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

// row keeps a single object from being taken for an envelope.
func row(opts load.Options) load.Options {
	opts.RowsAt = "."
	return opts
}

func (f fixture) reports(result load.Result, added, changed string, rewritten int) {
	f.Helper()
	if fmt.Sprint(result.ColumnsAdded) != added || fmt.Sprint(result.ColumnsChanged) != changed || result.FilesRemoved != rewritten {
		f.Errorf("added %v, changed %v and rewrote %d files", result.ColumnsAdded, result.ColumnsChanged, result.FilesRemoved)
	}
}

func TestFieldsAreAddedAndWidenedAtAnyDepth(t *testing.T) {
	f := newFixture(t)
	f.load(`{"l":[{"+1":1,"-1":2}],"m":{"7":{"n":1}}}`, row(load.Options{}))
	const more = `{"l":[{"-1":3,"newKey":true}],"m":{"8":{"s":"x"}}}`
	f.refuses(more, row(load.Options{}), "line 1, column l.element.newKey", "--add-columns")
	f.reports(f.load(more, row(load.Options{Write: table.WriteOptions{AddColumns: true}})), "[l.element.new_key m.value.s]", "[]", 0)

	const wider = `{"l":[{"-1":0.5,"+1":"many"}]}`
	f.refuses(wider, row(load.Options{}), "line 1, column l.element.+1", "--widen")
	f.reports(f.load(wider, row(widen)), "[]", "[{l.element.1 bigint string} {l.element.1_2 bigint double}]", 2)
	f.load(`{"l":[{"-1":4}]}`, row(load.Options{}))
	f.holds(4, "l:array<struct<1:string,1_2:double,new_key:boolean>> m:map<string,struct<n:bigint,s:string>>",
		`[{"1":"1","1_2":2.0,"new_key":null}] {"7":{"n":1,"s":null}}`, `[{"1":"many","1_2":0.5,"new_key":null}] NULL`,
		`[{"1":null,"1_2":3.0,"new_key":true}] {"8":{"n":null,"s":"x"}}`, `[{"1":null,"1_2":4.0,"new_key":null}] NULL`)
}

func TestNestedFieldWaitsForItsType(t *testing.T) {
	f := newFixture(t)
	const empty = `{"p":{"id":1,"n":null,"l":[],"o":{}},"top":null}`
	f.load(empty, row(load.Options{}))
	f.reports(f.load(empty, row(load.Options{})), "[]", "[]", 0)
	f.reports(f.load(`{"p":{"n":[1]},"top":{"a":1}}`, row(load.Options{})), "[]", "[{p.n string array<bigint>} {top string struct<a:bigint>}]", 0)
	f.load(`{"p":{"l":[{"a":null}],"o":{"b":true}}}`, row(load.Options{}))
	f.load(`{"p":{"l":[{"a":2}]}}`, row(load.Options{}))
	f.holds(5, "p:struct<id:bigint,n:array<bigint>,l:array<struct<a:bigint>>,o:struct<b:boolean>> top:struct<a:bigint>",
		`{"id":1,"n":null,"l":[],"o":{"b":null}} NULL`,
		`{"id":null,"n":[1],"l":null,"o":null} {"a":1}`, `{"id":null,"n":null,"l":[{"a":2}],"o":null} NULL`,
		`{"id":null,"n":null,"l":[{"a":null}],"o":{"b":true}} NULL`)
}

func TestWaitingFieldThatOthersHaveWrittenTo(t *testing.T) {
	type parts struct {
		L, Free []string
		M       map[string]string
	}
	f := newFixture(t)
	f.load(`{"p":{"l":[],"free":[],"m":{}}}`, row(load.Options{}))
	tbl, err := f.w.Table(t.Context(), name)
	testenv.Check(t, err)
	_, err = table.AppendRows(t.Context(), tbl.Table, []struct{ P parts }{{parts{L: list("x"), M: map[string]string{"k": "v"}}}}, table.WriteOptions{})
	testenv.Check(t, err)
	f.load(`{"p":{"l":[1],"free":[1],"m":{"a":1}}}`, row(load.Options{}))
	f.holds(3, "p:struct<l:array<string>,free:array<bigint>,m:map<string,string>>",
		`{"l":["1"],"free":[1],"m":{"a":"1"}}`, `{"l":["x"],"free":null,"m":{"k":"v"}}`, `{"l":[],"free":[],"m":{}}`)
}

func TestNestedColumnBecomesTextOnRequest(t *testing.T) {
	f := newFixture(t)
	f.load(`{"p":{"a":[1]}}`, row(load.Options{}))
	f.refuses(`{"p":{"a":2}}`, row(widen), "line 1, column p.a", "--type p.a=string")
	f.load(`{"p":{"a":2}}`, row(load.Options{Widen: true, Reading: load.Reading{Types: list("p.a=string")}}))
	f.holds(2, "p:struct<a:string>", `{"a":"2"}`, `{"a":"[1]"}`)
}

func TestStoredStructsKeepTheirKeysAsTextOrAsMaps(t *testing.T) {
	f := newFixture(t)
	f.load(`{"p":{"userId":1,"l":[{"theKey":"a"}]},"l":[{"@types/node":1,"Go":2},{},null,{"Go":3}],"m":{"A":{"x":1}}}
		{"m":{"b":{"y":2}}}`, load.Options{})
	change := func(types ...string) load.Options {
		return row(load.Options{Widen: true, Reading: load.Reading{Types: types}})
	}
	f.refuses(`{"l":[]}`, change("l.element=map<string,array<int>>"), "types_node")
	f.load(`{"p":{"userId":2},"l":[{"Go":0.5}],"m":{}}`,
		change("p=string", "l.element=map<string,double>", "m=map<string,struct<x:int,y:int>>"))
	f.holds(3, "p:string l:array<map<string,double>> m:map<string,struct<x:int,y:int>>",
		`NULL NULL {"b":{"x":null,"y":2}}`,
		`{"userId":1,"l":[{"theKey":"a"}]} [{"@types/node":1.0,"Go":2.0},{},null,{"Go":3.0}] {"A":{"x":1,"y":null}}`,
		`{"userId":2} [{"Go":0.5}] {}`)
}

func TestFieldsInKeysExpressionsAndRejects(t *testing.T) {
	f := newFixture(t)
	f.refuses(`{"p":{"net":"a"}}`, by("p.net"), "net=p.net")
	f.refuses(`{"p":{"secret":1}}`, reading(load.Reading{Exclude: list("p.secret")}), "whole columns")
	f.refuses(`{"p":{"secret":1}}`, reading(load.Reading{Set: list("p.secret=NULL")}), "whole columns")
	opts := row(by("net=p.netType"))
	opts.Set, opts.Where = list("first=p.Items[0].unitPrice"), list("size(p.items) > 0")
	f.load(`{"p":{"netType":"a","items":[{"unitPrice":1}]}} {"p":{"items":[]}}`, opts)

	opts.Rejects, opts.MaxErrors = filepath.Join(t.TempDir(), "bad.jsonl"), 1
	f.load("{\"p\":{\"items\":[7]}}\n{\"p\":{\"netType\":\"b\",\"items\":[{}]}}\n", opts)
	f.holds(2, "p:struct<net_type:string,items:array<struct<unit_price:bigint>>> first:bigint net:string",
		`{"net_type":"a","items":[{"unit_price":1}]} 1 a`, `{"net_type":"b","items":[{"unit_price":null}]} NULL b`)
	if bad, err := os.ReadFile(opts.Rejects); err != nil || !strings.Contains(string(bad), `"line":1,"column":"p.items.element"`) {
		t.Errorf("set aside %s, %v", bad, err)
	}
}

func TestChosenTypeReachesAKeyAndAColumnThatTheInputLacks(t *testing.T) {
	f := newFixture(t)
	f.load(`{"p":{"net":1},"l":[1]}`, by("k=p.net"))
	f.load(`{"p":{"net":"x"}}`, load.Options{Widen: true, Reading: load.Reading{Types: list("k=string", "l=string")}})
	f.holds(2, "p:struct<net:string> l:string k:string", `{"net":"1"} [1] 1`, `{"net":"x"} NULL x`)
}
